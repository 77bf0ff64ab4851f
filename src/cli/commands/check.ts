import type { Command } from "commander";
import { counted } from "../../core/base/display.js";
import { withDatabase, withSnapshot } from "../../server/operator/access.js";
import { checkStore, withFaults } from "../../server/operator/check.js";
import { checkAnchors } from "../../server/operator/check-anchors.js";
import { exitsWith, withJson } from "../flags.js";
import { linesOfCheck, operatorSettings, withProgress } from "../operator.js";
import { EXIT, type Exit, type JsonOption, report } from "../output.js";

export function define(command: Command): void {
  withJson(command)
    .option(
      "--online",
      "also compare every anchor with the Bitcoin source, and withdraw any whose block was replaced",
    )
    .action(exitsWith(check));
}

async function check(flags: JsonOption & { online?: boolean }): Promise<Exit> {
  const settings = operatorSettings();
  const stored = await withProgress("rows", (onProgress) =>
    checkStore((read) => withSnapshot(settings, read), settings.dataDir, onProgress),
  );
  const blocks = flags.online
    ? await withProgress("blocks", (onProgress) =>
        withDatabase(settings, (database) => checkAnchors(database, settings, onProgress), {
          mayMigrate: false,
          accepts: "any",
        }),
      )
    : undefined;
  const result = withFaults(stored, blocks?.faults ?? []);
  report(
    flags,
    {
      ...result,
      blocks: blocks && {
        checked: blocks.checked,
        unchecked: blocks.unchecked,
        why_unchecked: blocks.whyUnchecked,
      },
    },
    ...linesOfCheck(result),
    blocks
      ? `Compared ${counted(blocks.checked, "block")} with the Bitcoin source.`
      : "The anchors were not compared with the chain as it is today; --online does that.",
    ...(blocks?.unchecked
      ? [`${counted(blocks.unchecked, "block")} could not be compared: ${blocks.whyUnchecked}`]
      : []),
  );
  return result.fault_count > 0 ? EXIT.failed : blocks?.unchecked ? EXIT.unchecked : EXIT.ok;
}
