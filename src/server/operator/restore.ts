import { existsSync } from "node:fs";
import { counted } from "../../core/base/display.js";
import { hasCode, InputError } from "../../core/base/errors.js";
import { Guard } from "../custody/guard.js";
import { Journal } from "../custody/journal.js";
import { WitnessPanel } from "../jobs/witness-panel.js";
import type { Settings } from "../settings.js";
import type { Halt } from "../store/custody.js";
import { exclusively, type Sql } from "../store/database.js";
import { countRows, describeLog, withoutTriggers, writeCounters, writeRows } from "../store/dump.js";
import {
  appliedMigrations,
  applyMigrations,
  finishMigrating,
  migrate,
  migrationsAfter,
  tablesOf,
} from "../store/migrate.js";
import { embedded, embeddedFolder, using } from "../store/open.js";
import { countLacking, holdsLog, inSnapshot } from "../store/scan.js";
import { type Store, storeOn, type Tables, tablesOn } from "../store/store.js";
import { type OnProgress, openUnmigrated } from "./access.js";
import { type Header, readHeader, readPages } from "./backup-file.js";
import { checkStore } from "./check.js";
import { askWitnesses } from "./log.js";

type Step = "verifying bytes" | "loading bytes" | "checking rows";

/** The restored store stays halted, unless the log was handed over to it. */
export async function restore(
  settings: Settings,
  path: string,
  progressOf: (step: Step) => OnProgress = () => () => {},
) {
  const header = await verifyBackup(path, progressOf("verifying bytes"));
  // A mistake in the policy is reported before anything is changed.
  await WitnessPanel.open(settings.witnessPolicyFile);
  const journal = new Journal(settings.dataDir);
  const hadJournal = await journal.exists();

  return withSource(settings, async (source) =>
    using(await openUnmigrated(settings), async (database) => {
      const store = storeOn(database);
      const { applied, followsSource } = await exclusively(store.sql, "migrate", async (sql) => {
        const restored = tablesOn(sql);
        await load(restored, path, header, progressOf("loading bytes"));
        if (source) await requireSameLog(source, sql);
        const applied = await journal.applyIn(restored);
        return { applied, followsSource: source !== undefined && (await isSuccessor(source, restored)) };
      });
      // A crash from here on leaves at most one of the two stores able to sign.
      if (source) await retire(source, store);
      const guard = new Guard(store, settings);
      await guard.check();
      await askWitnesses(store, guard, settings);
      // Any evidence that was just recorded still halts it.
      if (followsSource || (header.is_move && applied.key === 0)) await store.custody.take();
      const onChecked = progressOf("checking rows");
      return {
        made_at: header.made_at,
        erased_again: applied.erasure,
        revoked_again: applied.revocation,
        keys_changed_again: applied.key,
        /** With no journal, nothing is known of erasures, revocations and changes of key after this time. */
        unknown_since: hadJournal || followsSource || header.is_move ? null : header.made_at,
        /** The embedded database that this restore retired. */
        retired: source?.folder ?? null,
        ...(await checkStore((read) => inSnapshot(database, read), settings.dataDir, onChecked)),
      };
    }),
  );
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

/** Makes the tables as they were, fills them and migrates them. It runs in one transaction, so a failure leaves nothing. */
async function load({ sql, custody }: Tables, path: string, header: Header, onProgress: OnProgress) {
  const { migrations, counters } = header;
  const applied = await appliedMigrations(sql);
  const hasRows = (await countRows(sql, await tablesOf(applied))) > 0;
  const why = hasRows ? "is not empty" : "has the tables of a newer release than the backup's";
  if (hasRows || applied.some((name) => !migrations.includes(name)))
    throw new InputError(
      "already_exists",
      `The store ${why}, so nothing was loaded. Set DATABASE_URL to a new database, or DATA_DIR to a folder with no database in it, and restore before the service first starts there.`,
    );
  const pending = migrations.filter((name) => !applied.includes(name));
  await applyMigrations(sql, pending);
  const tables = await tablesOf(migrations);
  await withoutTriggers(sql, tables, async () => {
    for await (const { table, rows } of readPages(path, onProgress)) await writeRows(sql, table, rows);
  });
  await writeCounters(sql, tables, counters);
  await finishMigrating(sql);
  await custody.markRestored();
  await custody.lift("moving");
}

/** The embedded database that lies in DATA_DIR while a backup is restored to PostgreSQL. */
interface Source {
  folder: string;
  store: Store;
  halt: Halt | undefined;
}

/** Keeps it locked throughout. `work` gets none if there is none, or it holds no log, or it is retired already. */
async function withSource<T>(settings: Settings, work: (source?: Source) => Promise<T>): Promise<T> {
  const folder = embeddedFolder(settings.dataDir);
  if (!settings.databaseUrl || !existsSync(folder)) return work();
  const database = await (await embedded()).openEmbedded(folder).catch((error) => {
    throw hasCode(error, "locked")
      ? cannotRetire(folder, "is in use. Stop the service, back up again and restore that")
      : error;
  });
  return using(database, async () => {
    if (!(await holdsLog(database.sql))) return work();
    await migrate(database);
    const store = storeOn(database);
    const halt = await new Guard(store, settings).check();
    return work(halt?.cause === "retired" ? undefined : { folder, store, halt });
  });
}

const cannotRetire = (folder: string, why: string) =>
  new InputError(
    "mismatch",
    `Nothing was loaded. This restore would retire the embedded database ${folder}, which ${why}. To rehearse a restore, use an empty DATA_DIR.`,
  );

async function requireSameLog({ folder, store }: Source, restored: Sql): Promise<void> {
  const [own, other] = [await describeLog(store.sql), await describeLog(restored)];
  if (own.first_key !== other.first_key) throw cannotRetire(folder, `holds another log, ${own.first_key}`);
}

/** Whether the restored store is just what a sound source holds. It throws if retiring the source would lose anything. */
async function isSuccessor({ folder, store, halt }: Source, restored: Tables): Promise<boolean> {
  const refusal = (what: string) => cannotRetire(folder, `${what}. Back it up again, and restore that`);
  const lacking = await countLacking(store.sql, restored.sql);
  if (lacking.filings > 0) throw refusal(`holds ${counted(lacking.filings, "filing")} that the backup lacks`);
  if (lacking.others > 0) throw refusal("holds pinned files or parked records that the backup lacks");
  if (halt) return false;
  if ((await store.keys.current()).text !== (await restored.keys.current()).text) return false;
  const [own, other] = [await store.checkpoints.latest(), await restored.checkpoints.latest()];
  if (own?.text === other?.text) return true;
  if ((own?.size ?? 0) >= (other?.size ?? 0))
    throw refusal("has signed a checkpoint since the backup was made");
  return false;
}

function retire({ store }: Source, { sql: { options } }: Store): Promise<void> {
  const target = `the PostgreSQL database ${options.database} on ${options.host.join()}`;
  const why = `This database was retired on ${new Date().toISOString()}, when its log moved to ${target}.`;
  return store.transaction(({ custody }) => custody.handOver("retired", why));
}
