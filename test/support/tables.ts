import { withSnapshot } from "../../src/server/operator/access.js";
import { readSettings } from "../../src/server/settings.js";

/** Every row of every table but the list of migrations, in a form that can be compared between stores. */
export const contentOf = (environment) =>
  withSnapshot(readSettings(environment), async (sql) => {
    await sql`set local timezone = 'UTC'`;
    const content = {};
    for (const {
      tablename,
    } of await sql`select tablename from pg_tables where schemaname = 'public' and tablename <> 'migrations'`)
      content[tablename] = (await sql`select to_jsonb(t)::text as row from ${sql(tablename)} t`)
        .map(({ row }) => row)
        .sort();
    return content;
  });
