import { existsSync } from "node:fs";
import { resolve, sep } from "node:path";
import { counted } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";
import { LastCheckpointFile } from "../server/jobs/last-checkpoint-file.js";
import { checkStore } from "../server/operator/check.js";
import { exportAllRecords, exportStore } from "../server/operator/export.js";
import { readSettings, type Settings } from "../server/settings.js";
import type { Database } from "../server/store/database.js";
import { embeddedFolder, openDatabase } from "../server/store/open.js";
import { inSnapshot } from "../server/store/scan.js";
import { historyOn } from "../server/store/store.js";
import { EXIT, type Exit, type JsonOption, progressBar, report } from "./output.js";

async function withDatabase<T>(work: (database: Database, settings: Settings) => Promise<T>): Promise<T> {
  const settings = readSettings(process.env);
  // A wrong setting must not come out as a clean check of nothing.
  const noLog = new InputError(
    "bad_setting",
    `There is no log in ${settings.databaseUrl ? "that database" : settings.dataDir}. Set DATA_DIR and DATABASE_URL as the service has them.`,
  );
  if (!settings.databaseUrl && !existsSync(embeddedFolder(settings.dataDir))) throw noLog;
  const database = await openDatabase(settings, { patient: true });
  try {
    if (!(await historyOn(database.sql).log.key())) throw noLog;
    return await work(database, settings);
  } finally {
    await database.close();
  }
}

export async function check(flags: JsonOption): Promise<Exit> {
  const bar = progressBar("rows");
  const result = await withDatabase((database, { dataDir }) =>
    checkStore(database, new LastCheckpointFile(dataDir), bar.update),
  ).finally(bar.end);
  report(
    flags,
    result,
    ...result.faults.map(({ row, why }) => `${row}: ${why}`),
    `Checked ${counted(result.filings, "filing")}, ${counted(result.entries, "log entry", "log entries")} and ${counted(result.batches, "batch", "batches")} (${result.anchored_batches} anchored): ${counted(result.fault_count, "fault")}.`,
  );
  return result.fault_count === 0 ? EXIT.ok : EXIT.failed;
}

export async function exportTo(folder: string, flags: JsonOption & { allRecords?: string }): Promise<Exit> {
  const { allRecords } = flags;
  if (allRecords && (resolve(allRecords) + sep).startsWith(resolve(folder) + sep))
    throw new InputError(
      "bad_option",
      `--all-records includes private records, so it must lie outside ${folder}, which is for publishing.`,
    );
  const bar = progressBar("entries");
  const result = await withDatabase((database) =>
    inSnapshot(database, async (sql) => ({
      ...(await exportStore(sql, folder, bar.update)),
      all_records: allRecords ? await exportAllRecords(sql, allRecords) : null,
    })),
  ).finally(bar.end);
  const { unanchored_batches: unanchored, unsealed_records: unsealed } = result;
  report(
    flags,
    result,
    `Wrote a log of ${counted(result.log_size, "entry", "entries")} and ${counted(result.records, "public record")} to ${folder}.`,
    ...(result.all_records === null
      ? []
      : [`Wrote all ${counted(result.all_records, "record")} to ${allRecords}. Do not publish that folder.`]),
    ...(unanchored + unsealed > 0
      ? [
          `Still to come: ${counted(unanchored, "batch", "batches")} with no block, ${counted(unsealed, "public record")} not sealed. Export again later.`,
        ]
      : []),
  );
  return EXIT.ok;
}
