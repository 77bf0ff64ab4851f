import { existsSync } from "node:fs";
import type { Command } from "commander";
import { counted } from "../../core/base/display.js";
import { restore } from "../../server/operator/restore.js";
import { exitsWith, withJson } from "../flags.js";
import { linesOfCheck, operatorSettings } from "../operator.js";
import { EXIT, type Exit, type JsonOption, progressBar, report } from "../output.js";

export function define(command: Command): void {
  withJson(command).argument("<file>").action(exitsWith(restoreFrom));
}

async function restoreFrom(file: string, flags: JsonOption): Promise<Exit> {
  const settings = operatorSettings();
  let bar: ReturnType<typeof progressBar> | undefined;
  const result = await restore(settings, file, (step) => {
    bar?.end();
    bar = progressBar(step);
    return bar.update;
  }).finally(() => bar?.end());
  const again = [
    result.erased_again > 0 && counted(result.erased_again, "erasure"),
    result.revoked_again > 0 && counted(result.revoked_again, "revocation"),
    result.keys_changed_again > 0 && counted(result.keys_changed_again, "change of key", "changes of key"),
  ].filter(Boolean);
  report(
    flags,
    result,
    `Restored the backup of ${result.made_at}.`,
    again.length > 0 && `Applied again from the journal: ${again.join(", ")}.`,
    result.unknown_since &&
      `There was no journal.jsonl in ${settings.dataDir}, so erasures, revocations and changes of key since ${result.unknown_since} are unknown. Put your copy of journal.jsonl there, or repeat them by hand.`,
    result.retired && `Retired the embedded database ${result.retired}. You may remove it.`,
    ...linesOfCheck(result),
    !result.halt && "The log was handed over, and goes on when you start the service.",
    !existsSync(settings.logKeyFile) && `Put the log key at ${settings.logKeyFile}.`,
  );
  return result.fault_count === 0 ? EXIT.ok : EXIT.failed;
}
