// How the operator's commands reach the database, whether or not the service is running.
import { existsSync } from "node:fs";
import { InputError } from "../../core/base/errors.js";
import type { Database, Sql } from "../store/database.js";
import { migrate, pendingMigrations } from "../store/migrate.js";
import { connectForCommand, type DatabaseSettings, embedded, embeddedFolder, using } from "../store/open.js";
import { holdsLog, inSnapshot } from "../store/scan.js";

/** For messages, which must not hold the URL's password. */
export const placeOf = ({ databaseUrl, dataDir }: DatabaseSettings): string =>
  databaseUrl ? "that database" : dataDir;

/** A wrong setting must not come out as a clean check of nothing. */
const noLog = (settings: DatabaseSettings) =>
  new InputError(
    "bad_setting",
    `There is no log in ${placeOf(settings)}. Set DATA_DIR and DATABASE_URL as the service has them.`,
  );

function requireFolder(settings: DatabaseSettings): void {
  if (!settings.databaseUrl && !existsSync(embeddedFolder(settings.dataDir))) throw noLog(settings);
}

async function requireMigrated({ sql }: Database): Promise<void> {
  if ((await pendingMigrations(sql)).length > 0)
    throw new InputError(
      "wrong_version",
      "An older release wrote this database, and this command does not migrate it. Start chirograph serve once to migrate it, or use the older release for this command.",
    );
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
  work: (database: Database) => Promise<T>,
  { mayBeNew = false, mayMigrate = true } = {},
): Promise<T> {
  if (!mayBeNew) requireFolder(settings);
  return using(await openUnmigrated(settings), async (database) => {
    if (!mayBeNew && !(await holdsLog(database.sql))) throw noLog(settings);
    await (mayMigrate ? migrate : requireMigrated)(database);
    return work(database);
  });
}

/**
 * For a command that only reads: one moment of the database, which is neither migrated nor written to.
 * With `anyVersion`, it may still have the tables of an older release.
 */
export async function withSnapshot<T>(
  settings: DatabaseSettings,
  read: (sql: Sql) => Promise<T>,
  { anyVersion = false } = {},
): Promise<T> {
  requireFolder(settings);
  const { databaseUrl, dataDir } = settings;
  const opened = databaseUrl
    ? await connectForCommand(databaseUrl)
    : await (await embedded()).openCopyOfEmbedded(embeddedFolder(dataDir));
  return using(opened, async (database) => {
    if (!(await holdsLog(database.sql))) throw noLog(settings);
    // It is only a copy.
    if (!databaseUrl) await migrate(database);
    if (!anyVersion) await requireMigrated(database);
    return inSnapshot(database, read);
  });
}
