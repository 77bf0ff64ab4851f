import type { Command } from "commander";
import { counted } from "../../core/base/display.js";
import { withDatabase, withSnapshot } from "../../server/operator/access.js";
import { checkStore, withFaults } from "../../server/operator/check.js";
import { checkAnchors } from "../../server/operator/check-anchors.js";
import { exitsWith, withJson } from "../flags.js";
import { linesOfCheck, operatorSettings } from "../operator.js";
import { EXIT, type Exit, type JsonOption, report, withProgress } from "../output.js";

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
  const { checked = 0, unchecked = 0, whyUnchecked } = blocks ?? {};
  report(
    flags,
    { ...result, blocks: blocks && { checked, unchecked, why_unchecked: whyUnchecked } },
    ...linesOfCheck(result),
    blocks
      ? `Compared ${counted(checked, "block")} with the Bitcoin source.`
      : "The anchors were not compared with the chain as it is today; --online does that.",
    unchecked > 0 && `${counted(unchecked, "block")} could not be compared: ${whyUnchecked}`,
  );
  return result.fault_count > 0 ? EXIT.failed : unchecked > 0 ? EXIT.unchecked : EXIT.ok;
}
