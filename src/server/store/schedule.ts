// A scheduled row holds its next turn and when that was set. If it was set in the future, the clock has
// gone back since, and the row is due at once.
import type { Fragment, Sql } from "./database.js";

/** The assignments that put a row's next turn this far ahead. A null wait means never. */
export const dueIn = (sql: Sql, column: string, waitSeconds: number | null | Fragment): Fragment =>
  sql`scheduled_at = now(), ${sql(column)} = now() + make_interval(secs => ${waitSeconds})`;

const hasCome = (sql: Sql, column: string) => sql`${sql(column)} <= now()`;
const wasSetInFuture = (sql: Sql, column: string) => sql`${sql(column)} is not null and scheduled_at > now()`;

export const isDue = (sql: Sql, column: string): Fragment =>
  sql`(${hasCome(sql, column)} or ${wasSetInFuture(sql, column)})`;

/** Two selects, so that each has an index to use. */
export const dueRows = (sql: Sql, rows: Fragment, column: string, limit: number): Fragment => sql`(
  (select * from ${rows} where ${hasCome(sql, column)} order by ${sql(column)} limit ${limit}) union all
  (select * from ${rows} where ${wasSetInFuture(sql, column)} order by scheduled_at limit ${limit}))`;
