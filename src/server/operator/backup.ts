import { stat } from "node:fs/promises";
import { InputError } from "../../core/base/errors.js";
import { type Output, writeOutput } from "../../disk/output.js";
import { ForkGuard } from "../jobs/fork-guard.js";
import { LastCheckpointFile } from "../jobs/last-checkpoint-file.js";
import { WitnessPanel } from "../jobs/witness-panel.js";
import { type Database, exclusively, type Sql } from "../store/database.js";
import { logHistoryOn } from "../store/log-store.js";
import {
  appliedMigrations,
  applyMigrations,
  finishMigrating,
  migrationsAfter,
  tablesOf,
} from "../store/migrate.js";
import {
  countRows,
  readCounters,
  readTable,
  withoutTriggers,
  writeCounters,
  writeRows,
} from "../store/tables.js";
import { encodeBackup, type Header, type Page, readHeader, readPages } from "./backup-file.js";
import { eraseListed } from "./erase.js";

type OnProgress = (done: number, total: number) => void;

export interface BackupResult {
  made_at: string;
  filings: number;
  rows: number;
  bytes: number;
}

export const BACKUP_FILE: Output = {
  replaces: { what: "a backup", recognises: (_, path) => readHeader(path).then(Boolean, () => false) },
  // It holds private records and the secrets of webhooks.
  mode: 0o600,
};

/** `sql` is one snapshot, of this release's tables or an older one's. */
export async function writeBackup(sql: Sql, path: string, onProgress: OnProgress): Promise<BackupResult> {
  const migrations = await appliedMigrations(sql);
  const tables = await tablesOf(migrations);
  const header = { made_at: new Date().toISOString(), migrations, counters: await readCounters(sql, tables) };
  const [filings, total] = [await countRows(sql, ["filings"]), await countRows(sql, tables)];

  async function* pages(): AsyncGenerator<Page> {
    let done = 0;
    for (const table of tables)
      for await (const rows of readTable(sql, table)) {
        yield { table, rows: `[${rows.join()}]` };
        done += rows.length;
        onProgress(done, total);
      }
  }
  await writeOutput(path, encodeBackup(header, pages()), BACKUP_FILE);
  return { made_at: header.made_at, filings, rows: total, bytes: (await stat(path)).size };
}

/** Reads the whole file, so that damage is reported as such, and before any database is touched. */
export async function verifyBackup(path: string, onProgress: OnProgress): Promise<Header> {
  const header = await readHeader(path);
  const tablesNamed = new Set<string>();
  for await (const { table } of readPages(path, onProgress)) tablesNamed.add(table);
  await migrationsAfter(header.migrations, `The database in ${path}`);
  const tables = await tablesOf(header.migrations);
  if (![...tablesNamed].every((table) => tables.includes(table)))
    throw new InputError("malformed", `${path} holds a table that is not one of Chirograph's.`);
  return header;
}

/**
 * One transaction makes the tables as they were, fills them and migrates them, so a failure leaves nothing.
 * It also brings in what `dataDir` knows of later events. Returns how many records it erased again.
 */
export function loadBackup(
  database: Database,
  path: string,
  { migrations, counters }: Header,
  dataDir: string,
  onProgress: OnProgress,
): Promise<number> {
  return exclusively(database.sql, "migrate", async (sql) => {
    const applied = await appliedMigrations(sql);
    const isNewer = applied.some((name) => !migrations.includes(name));
    if (isNewer || (await countRows(sql, await tablesOf(applied))) > 0)
      throw new InputError(
        "already_exists",
        "The store is not empty, so nothing was loaded. Set DATABASE_URL to a new database, or DATA_DIR to a folder with no database in it, and restore before the service first starts there.",
      );
    await applyMigrations(
      sql,
      migrations.filter((name) => !applied.includes(name)),
    );
    const tables = await tablesOf(migrations);
    await withoutTriggers(sql, tables, async () => {
      for await (const { table, rows } of readPages(path, onProgress)) await writeRows(sql, table, rows);
    });
    await writeCounters(sql, tables, counters);
    await finishMigrating(sql);
    // This records a halt if the log has signed more than the backup holds. A worker that lacks the file would seal on.
    const guard = new ForkGuard(new LastCheckpointFile(dataDir), await WitnessPanel.open(undefined));
    await guard.objection(logHistoryOn(sql));
    return eraseListed(sql, dataDir);
  });
}
