import { readdir, readFile } from "node:fs/promises";
import { InputError } from "../../core/base/errors.js";
import { packageFile } from "../../disk/package-files.js";
import { type Database, exclusively, type Sql } from "./database.js";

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
