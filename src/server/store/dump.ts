// Whole tables as JSON, for backups. Nothing here knows a column, so a new table needs no code.
import type { Sql } from "./database.js";

/** Each page is copied several times on its way, so one is kept to a few mebibytes. A pinned file can fill that alone. */
export const LARGE_ROWS = "pinned_files";
const rowsPerPage = (table: string) => (table === LARGE_ROWS ? 1 : 32);

export async function countRows(sql: Sql, tables: string[]): Promise<number> {
  let rows = 0;
  for (const table of tables) {
    const [{ count }] = await sql<[{ count: number }]>`select count(*) from only ${sql(table)}`;
    rows += count;
  }
  return rows;
}

/** Which log this is, and how much of it. It reads only what every release has had. */
export async function describeLog(
  sql: Sql,
): Promise<{ first_key: string; filings: number; checkpoint: string | null }> {
  const [{ logKey, filings, checkpoint }] = await sql<
    [{ logKey: string; filings: number; checkpoint: Buffer | null }]
  >`
    select log_key, (select count(*) from filings) as filings,
      (select checkpoint from batches order by size desc limit 1) as checkpoint from log_identity`;
  return { first_key: logKey, filings, checkpoint: checkpoint?.toString() ?? null };
}

/** Each row as the text of a JSON object. Must run in a transaction. */
export async function* readTable(sql: Sql, table: string): AsyncGenerator<string[]> {
  await sql.unsafe(
    `declare whole_table no scroll cursor for select to_jsonb(t)::text as json from only ${table} t`,
  );
  for (;;) {
    const page = await sql.unsafe<{ json: string }[]>(`fetch ${rowsPerPage(table)} from whole_table`);
    if (page.length === 0) break;
    yield page.map(({ json }) => json);
  }
  await sql.unsafe("close whole_table");
}

/** `rows` is the text of a JSON array of what `readTable` gave. */
export async function writeRows(sql: Sql, table: string, rows: string): Promise<void> {
  await sql`
    insert into ${sql(table)} overriding system value
    select * from json_populate_recordset(null::${sql(table)}, ${rows}::text::json)`;
}

/** Rows that are loaded already show what the triggers did when they were first written. */
export async function withoutTriggers(sql: Sql, tables: string[], load: () => Promise<void>): Promise<void> {
  for (const table of tables) await sql`alter table ${sql(table)} disable trigger user`;
  await load();
  for (const table of tables) await sql`alter table ${sql(table)} enable trigger user`;
  for (const table of tables) await sql`analyze ${sql(table)}`;
}

/** The last id that each column has handed out, by "table.column". A deleted row's id is not used again. */
type Counters = Record<string, number>;

const countedColumns = (sql: Sql, tables: string[]) => sql`
  select name || '.' || attname as name, counter::regclass
  from unnest(${tables}::text[]) as name
    join pg_attribute on attrelid = name::regclass and attnum > 0 and not attisdropped,
    pg_get_serial_sequence(name, attname) as counter
  where counter is not null`;

export async function readCounters(sql: Sql, tables: string[]): Promise<Counters> {
  const rows = await sql<{ name: string; last: number | null }[]>`
    select name, pg_sequence_last_value(counter) as last from (${countedColumns(sql, tables)}) as columns`;
  return Object.fromEntries(rows.flatMap(({ name, last }) => (last === null ? [] : [[name, last]])));
}

export async function writeCounters(sql: Sql, tables: string[], counters: Counters): Promise<void> {
  await sql`
    select setval(counter, value::bigint) from (${countedColumns(sql, tables)}) as columns
      join json_each_text(${JSON.stringify(counters)}::text::json) on key = name`;
}
