import { readdir, readFile } from "node:fs/promises";
import { InputError } from "../../core/base/errors.js";
import { packageFile } from "../../disk/package-files.js";
import { type Database, exclusively } from "./database.js";

/** Applies what is new in sql/, all or nothing, while other processes wait. */
export async function migrate(database: Database): Promise<void> {
  const names = (await readdir(packageFile("sql"))).filter((name) => name.endsWith(".sql")).sort();
  await exclusively(database.sql, "migrate", async (sql) => {
    await sql`create table if not exists migrations (name text primary key, applied_at timestamptz not null default now())`;
    const applied = (await sql<{ name: string }[]>`select name from migrations`).map(({ name }) => name);
    const unknown = applied.find((name) => !names.includes(name));
    if (unknown)
      throw new InputError(
        "wrong_version",
        `The database was migrated by a newer release (${unknown}); run that one.`,
      );
    for (const name of names.filter((each) => !applied.includes(each))) {
      await sql.unsafe(await readFile(packageFile(`sql/${name}`), "utf8")).simple();
      await sql`insert into migrations (name) values (${name})`;
    }
  });
}
