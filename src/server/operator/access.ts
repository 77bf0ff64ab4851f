// How the operator's commands reach the database, whether or not the service is running.

import { existsSync } from "node:fs";
import { InputError } from "../../core/base/errors.js";
import { Guard } from "../custody/guard.js";
import { Journal } from "../custody/journal.js";
import { describeHalt, type Halt, isHandedOver } from "../store/custody.js";
import type { Database, Sql } from "../store/database.js";
import { migrate, pendingMigrations } from "../store/migrate.js";
import { connectForCommand, type DatabaseSettings, embedded, embeddedFolder, using } from "../store/open.js";
import { holdsLog, inSnapshot } from "../store/scan.js";
import { type Store, storeOn, tablesOn } from "../store/store.js";

export type OnProgress = (done: number, total: number) => void;

/** What a command that writes has in hand. `halt` is as the command found the store. */
export type Session = Database & Store & { guard: Guard; halt: Halt | undefined };

/** For messages, which must not hold the URL's password. */
export const placeOf = ({ databaseUrl, dataDir }: DatabaseSettings): string =>
  databaseUrl ? "that database" : dataDir;

/** A wrong setting must not come out as a clean check of nothing. */
const noLog = (settings: DatabaseSettings) =>
  new InputError(
    "bad_setting",
    `There is no log in ${placeOf(settings)}. Set DATA_DIR and DATABASE_URL as the service has them.`,
  );

const mayHoldLog = ({ databaseUrl, dataDir }: DatabaseSettings) =>
  Boolean(databaseUrl) || existsSync(embeddedFolder(dataDir));

async function requireMigrated({ sql }: Database): Promise<void> {
  if ((await pendingMigrations(sql)).length > 0)
    throw new InputError(
      "wrong_version",
      "An older release wrote this database, and this command does not migrate it. Start chirograph serve once to migrate it, or use the older release for this command.",
    );
}

/** The stores that a command works on: only the log's newest, a halted one too, or even one that was handed over. */
type Accepts = "sound" | "halted" | "any";

export const haltedError = (halt: Halt) =>
  new InputError("not_ready", `Nothing was done. ${describeHalt(halt)}`);

function requireAccepted(halt: Halt | undefined, accepts: Accepts): void {
  if (halt && accepts !== "any" && (accepts === "sound" || isHandedOver(halt))) throw haltedError(halt);
}

/** The database as it is, for writing. An embedded one is made if it is missing. */
export const openUnmigrated = async ({ databaseUrl, dataDir }: DatabaseSettings): Promise<Database> =>
  databaseUrl
    ? connectForCommand(databaseUrl)
    : (await embedded()).openOrJoinEmbedded(embeddedFolder(dataDir));

/**
 * For a command that writes. An embedded service waits for each of its transactions, so they must be short.
 * With `mayBeNew`, the service need never have run.
 */
export async function withDatabase<T>(
  settings: DatabaseSettings,
  work: (session: Session) => Promise<T>,
  { mayBeNew = false, mayMigrate = true, accepts = "halted" as Accepts } = {},
): Promise<T> {
  if (!mayBeNew && !mayHoldLog(settings)) throw noLog(settings);
  return using(await openUnmigrated(settings), async (database) => {
    const hasLog = await holdsLog(database.sql);
    if (!mayBeNew && !hasLog) throw noLog(settings);
    await (mayMigrate ? migrate : requireMigrated)(database);
    const store = storeOn(database);
    const guard = new Guard(store, settings);
    const halt = hasLog ? await guard.check() : undefined;
    requireAccepted(halt, accepts);
    return work({ ...database, ...store, guard, halt });
  });
}

/** Tokens can be added before the service's first start, so there need be no log yet. Nothing is made or migrated. */
export const withTokens = <T>(
  settings: DatabaseSettings,
  work: (session: Session) => Promise<T>,
): Promise<T> => withDatabase(settings, work, { mayBeNew: mayHoldLog(settings), mayMigrate: false });

/**
 * For a command that only reads: one moment of the database, which is not migrated. Nothing is written to it, except
 * that `appliesJournal` first takes back whatever a restore has revived. With `anyVersion`, it may still have the
 * tables of an older release.
 */
export async function withSnapshot<T>(
  settings: DatabaseSettings,
  read: (sql: Sql) => Promise<T>,
  { anyVersion = false, appliesJournal = false, accepts = "any" as Accepts } = {},
): Promise<T> {
  if (!mayHoldLog(settings)) throw noLog(settings);
  const { databaseUrl, dataDir } = settings;
  const opened = databaseUrl
    ? await connectForCommand(databaseUrl)
    : await (await embedded()).openCopyOfEmbedded(embeddedFolder(dataDir));
  return using(opened, async (database) => {
    if (!(await holdsLog(database.sql))) throw noLog(settings);
    // It is only a copy.
    if (!databaseUrl) await migrate(database);
    if (anyVersion && (await pendingMigrations(database.sql)).length > 0) return inSnapshot(database, read);
    await requireMigrated(database);
    if (appliesJournal) await new Journal(dataDir).apply(storeOn(database));
    return inSnapshot(database, async (sql) => {
      requireAccepted(await tablesOn(sql).custody.halt(), accepts);
      return read(sql);
    });
  });
}
