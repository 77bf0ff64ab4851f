import { existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { counted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { parseCheckpoint } from "../../core/log/checkpoint.js";
import { checkOutput, type Output, writeOutput } from "../../disk/output.js";
import { conflictWith } from "../custody/last-checkpoint.js";
import type { Custody } from "../store/custody.js";
import type { Sql } from "../store/database.js";
import { countRows, describeLog, readCounters, readTable } from "../store/dump.js";
import { Log } from "../store/log.js";
import { appliedMigrations, tablesOf } from "../store/migrate.js";
import type { DatabaseSettings } from "../store/open.js";
import { haltedError, type OnProgress, withDatabase, withSnapshot } from "./access.js";
import { encodeBackup, type Header, logIn, type Page, readHeader } from "./backup-file.js";

const BACKUP_FILE: Output = {
  replaces: { what: "a backup", recognises: (_, path) => readHeader(path).then(Boolean, () => false) },
  // It holds private records and the secrets of webhooks.
  mode: 0o600,
};

/** Writes one snapshot, of this release's tables or an older one's. The result's `bytes` is null for a stream. */
export async function backUp(settings: DatabaseSettings, to: string | Writable, onProgress?: OnProgress) {
  if (typeof to === "string") await checkOutput(to, BACKUP_FILE);
  return withSnapshot(settings, (sql) => writeBackup(sql, to, false, onProgress), {
    anyVersion: true,
    appliesJournal: true,
    accepts: "halted",
  });
}

/** Retires the store, and writes the backup from which the log goes on by itself. */
export async function moveOut(settings: DatabaseSettings, path: string, onProgress?: OnProgress) {
  await checkOutput(path, BACKUP_FILE);
  const withCustody = <T>(change: (custody: Custody) => Promise<T>) =>
    withDatabase(settings, ({ transaction }) => transaction(({ custody }) => change(custody)), {
      accepts: "any",
    });
  const when = new Date().toISOString();

  // First, so that the backup holds all that this store ever files or signs.
  const earlierHalt = await withCustody(async (custody) => {
    const found = await custody.halt();
    // A move that was cut short hides any other halt, such as that of a copy. An error here undoes the lifting.
    await custody.lift("moving");
    const halt = await custody.halt();
    if (halt) throw haltedError(halt);
    await custody.handOver(
      "moving",
      `This database is being handed over by chirograph backup --move, since ${when}.`,
    );
    return found;
  });
  const result = await withSnapshot(settings, (sql) => writeBackup(sql, path, true, onProgress)).catch(
    async (error) => {
      // The store may go on only if no backup can.
      const written = await readHeader(path).catch(() => undefined);
      if (earlierHalt?.cause !== "moving" && !(written?.is_move && written.made_at >= when))
        await withCustody((custody) => custody.lift("moving"));
      throw error;
    },
  );
  await withCustody((custody) =>
    custody.handOver(
      "retired",
      `This database was retired on ${when}, when its log moved to the backup ${resolve(path)}.`,
    ),
  );
  return result;
}

async function writeBackup(sql: Sql, to: string | Writable, isMove: boolean, onProgress?: OnProgress) {
  const migrations = await appliedMigrations(sql);
  const tables = await tablesOf(migrations);
  const [log, total] = [await describeLog(sql), await countRows(sql, tables)];
  if (typeof to === "string") await requireSuperseded(to, log, new Log(sql));
  const counters = await readCounters(sql, tables);
  const header: Header = { made_at: new Date().toISOString(), migrations, counters, log, is_move: isMove };

  async function* pages(): AsyncGenerator<Page> {
    let done = 0;
    for (const table of tables)
      for await (const rows of readTable(sql, table)) {
        yield { table, rows: `[${rows.join()}]` };
        done += rows.length;
        onProgress?.(done, total);
      }
  }
  const bytes = encodeBackup(header, pages());
  await (typeof to === "string" ? writeOutput(to, bytes, BACKUP_FILE) : pipeline(bytes, to, { end: false }));
  const size = typeof to === "string" ? (await stat(to)).size : null;
  return { made_at: header.made_at, filings: log.filings, rows: total, bytes: size };
}

/** A backup replaces only one that holds nothing which this store lacks. */
async function requireSuperseded(path: string, own: NonNullable<Header["log"]>, tree: Log): Promise<void> {
  if (!existsSync(path) || (await stat(path)).size === 0) return;
  const { first_key: firstKey, filings, checkpoint } = await logIn(path);
  const why =
    firstKey !== own.first_key
      ? `It is of another log, ${firstKey}.`
      : filings > own.filings
        ? `It holds ${counted(filings, "filing")}, and this database only ${own.filings}.`
        : checkpoint && (await conflictWith(parseCheckpoint(checkpoint), tree));
  if (why)
    throw new InputError(
      "already_exists",
      `${path} is a backup that this one cannot replace, so it was left alone. ${why} Check DATA_DIR and DATABASE_URL, or name another file.`,
    );
}
