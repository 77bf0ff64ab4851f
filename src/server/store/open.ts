// Opens the database, and brings its tables up to date.

import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "../../core/base/errors.js";
import { packageFile } from "../../disk/package-files.js";
import { retrying } from "../../net/retry.js";
import { causeOf } from "../../net/unreachable.js";
import {
  connectPostgres,
  type Database,
  exclusively,
  isDirectConnection,
  isUnavailable,
  type Sql,
} from "./database.js";

export interface DatabaseSettings {
  databaseUrl: string | undefined;
  dataDir: string;
}

export const embeddedFolder = (dataDir: string): string => join(dataDir, "database");

/** Loaded only when it is used, since the engine is large. */
export const embedded = () => import("./embedded.js");

const START_WAIT_SECONDS = 30;

/** Runs `work` and closes the database, whatever happens. */
export const using = <T>(database: Database, work: (database: Database) => Promise<T>): Promise<T> =>
  work(database).finally(() => database.close());

/** Opens and migrates the service's database. */
export async function openDatabase({ databaseUrl, dataDir }: DatabaseSettings): Promise<Database> {
  if (databaseUrl)
    return waitingForServer(async () => {
      const isDirect = await isDirectUrl(databaseUrl);
      await using(connectPostgres(databaseUrl, { timeoutSeconds: 0 }), migrate);
      return connectPostgres(databaseUrl, { isDirect });
    });
  const database = await (await embedded()).openEmbedded(embeddedFolder(dataDir));
  await migrate(database).catch(async (error) => {
    await database.close();
    throw error;
  });
  return database;
}

/** Connects for one of the operator's commands, and changes nothing. */
export const connectForCommand = (url: string): Promise<Database> =>
  waitingForServer(async () => connectPostgres(url, { timeoutSeconds: 0, isDirect: await isDirectUrl(url) }));

const isDirectUrl = (url: string) => using(connectPostgres(url), ({ sql }) => isDirectConnection(sql));

/** The server may still be starting. */
const waitingForServer = (connect: () => Promise<Database>): Promise<Database> =>
  retrying(connect, { patienceSeconds: START_WAIT_SECONDS, maxSeconds: 1, shouldRetry: isUnavailable }).catch(
    (error) => {
      throw error instanceof InputError
        ? error
        : new InputError("bad_setting", `DATABASE_URL cannot be used: ${causeOf(error)}`);
    },
  );

const textOf = (name: string) => readFile(packageFile(`sql/${name}`), "utf8");

/** The files in sql/, in the order in which they apply. */
export const allMigrations = async (): Promise<string[]> =>
  (await readdir(packageFile("sql"))).filter((name) => name.endsWith(".sql")).sort();

/** The tables that these migrations make, each after those that it refers to. A database may hold others too. */
export async function tablesOf(migrations: string[]): Promise<string[]> {
  const text = (await Promise.all(migrations.map(textOf))).join("\n");
  return text.match(/(?<=^create table )\w+/gm) ?? [];
}

export async function appliedMigrations(sql: Sql): Promise<string[]> {
  const [{ exists }] = await sql<
    [{ exists: boolean }]
  >`select to_regclass('migrations') is not null as exists`;
  const rows = exists ? await sql<{ name: string }[]>`select name from migrations order by name` : [];
  return rows.map(({ name }) => name);
}

/** What is left to apply after these. It refuses what a newer release wrote. */
export async function migrationsAfter(applied: string[], what = "The database"): Promise<string[]> {
  const all = await allMigrations();
  const unknown = applied.find((name) => !all.includes(name));
  if (unknown)
    throw new InputError(
      "wrong_version",
      `${what} was migrated by a newer release (${unknown}); run that one.`,
    );
  return all.filter((name) => !applied.includes(name));
}

export const pendingMigrations = async (sql: Sql): Promise<string[]> =>
  migrationsAfter(await appliedMigrations(sql));

/** Applies what is new in sql/, all or nothing, while other processes wait. */
export async function migrate({ sql: pool }: Database): Promise<void> {
  if ((await pendingMigrations(pool)).length > 0) await exclusively(pool, "migrate", finishMigrating);
}

export async function applyMigrations(sql: Sql, names: string[]): Promise<void> {
  // While a migration waits for a table, so does every request behind it.
  await sql`set local lock_timeout = '3s'`;
  await sql`set local synchronous_commit = on`;
  await requireCreate(sql);
  await sql`create table if not exists migrations (name text primary key, applied_at timestamptz not null default now())`;
  for (const name of names) {
    await sql.unsafe(await textOf(name)).simple();
    await sql`insert into migrations (name) values (${name})`;
  }
}

/** Since PostgreSQL 15, only the database's owner may make tables in the schema public, unless it is granted. */
async function requireCreate(sql: Sql): Promise<void> {
  const [lack] = await sql<{ grant: string; database: string }[]>`
    select format('GRANT USAGE, CREATE ON SCHEMA %I TO %I;', name, current_user) as grant, current_database() as database
    from coalesce(current_schema(), 'public') as name where not has_schema_privilege(name, 'create')`;
  if (lack)
    throw new InputError(
      "bad_setting",
      `The user in DATABASE_URL may not create tables. Connect to the database ${lack.database} as its owner or a superuser, and run: ${lack.grant}`,
    );
}

/** Applies the pending migrations, and gives every table the trigger that makes its commits durable. */
export async function finishMigrating(sql: Sql): Promise<void> {
  await applyMigrations(sql, await pendingMigrations(sql));
  for (const table of await tablesOf(await allMigrations()))
    await sql`
      create or replace trigger durable_commit before insert or update or delete on ${sql(table)}
      when (current_setting('synchronous_commit') not in ('on', 'remote_apply')) execute function commit_durably()`;
}
