import type { Command } from "commander";
import { counted } from "../../core/base/display.js";
import { checkOutput } from "../../disk/output.js";
import { withSnapshot } from "../../server/operator/access.js";
import { BACKUP_FILE, writeBackup } from "../../server/operator/backup.js";
import { exitsWith, withJson } from "../flags.js";
import { operatorSettings, withProgress } from "../operator.js";
import { EXIT, type Exit, type JsonOption, report } from "../output.js";

export function define(command: Command): void {
  withJson(command).argument("<file>").action(exitsWith(backup));
}

async function backup(file: string, flags: JsonOption): Promise<Exit> {
  const settings = operatorSettings();
  await checkOutput(file, BACKUP_FILE);
  const result = await withProgress("rows", (onProgress) =>
    withSnapshot(settings, (sql) => writeBackup(sql, file, onProgress), { anyVersion: true }),
  );
  report(
    flags,
    result,
    `Wrote ${counted(result.filings, "filing")} to ${file} (${counted(result.bytes, "byte")}). It holds private records, so keep it safe.`,
    `The log key is not in it. Back up ${settings.logKeyFile} separately.`,
  );
  return EXIT.ok;
}
