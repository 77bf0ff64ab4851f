import { existsSync } from "node:fs";
import type { Command } from "commander";
import { counted } from "../../core/base/display.js";
import { openUnmigrated } from "../../server/operator/access.js";
import { loadBackup, verifyBackup } from "../../server/operator/backup.js";
import { checkStore } from "../../server/operator/check.js";
import { erasuresFile } from "../../server/operator/erase.js";
import { embeddedFolder, using } from "../../server/store/open.js";
import { inSnapshot } from "../../server/store/scan.js";
import { exitsWith, withJson } from "../flags.js";
import { linesOfCheck, operatorSettings, withProgress } from "../operator.js";
import { EXIT, type Exit, type JsonOption, report } from "../output.js";

export function define(command: Command): void {
  withJson(command).argument("<file>").action(exitsWith(restore));
}

async function restore(file: string, flags: JsonOption): Promise<Exit> {
  const settings = operatorSettings();
  const { dataDir, logKeyFile } = settings;
  const header = await withProgress("verifying bytes", (onProgress) => verifyBackup(file, onProgress));
  const result = await using(await openUnmigrated(settings), async (database) => {
    const erasedAgain = await withProgress("loading bytes", (onProgress) =>
      loadBackup(database, file, header, dataDir, onProgress),
    );
    const checked = await withProgress("checking rows", (onProgress) =>
      checkStore((read) => inSnapshot(database, read), dataDir, onProgress),
    );
    return { made_at: header.made_at, erased_again: erasedAgain, ...checked };
  });
  report(
    flags,
    result,
    `Restored the backup of ${result.made_at}.`,
    ...(result.erased_again > 0
      ? [`Erased ${counted(result.erased_again, "record")} again, as ${erasuresFile(dataDir)} lists.`]
      : []),
    ...linesOfCheck(result),
    ...(settings.databaseUrl && existsSync(embeddedFolder(dataDir))
      ? [
          `Once the log has moved, remove ${embeddedFolder(dataDir)}: a command run without DATABASE_URL would use it.`,
        ]
      : []),
    ...(existsSync(logKeyFile) ? [] : [`Put the log key at ${logKeyFile} before you start the service.`]),
  );
  return result.fault_count === 0 ? EXIT.ok : EXIT.failed;
}
