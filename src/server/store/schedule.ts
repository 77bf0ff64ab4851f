import type { Fragment, Sql } from "./database.js";

/** The assignments that put a row's next turn this far ahead. A null wait means never. */
export const dueIn = (sql: Sql, column: string, waitSeconds: number | null): Fragment =>
  sql`scheduled_at = now(), ${sql(column)} = now() + make_interval(secs => ${waitSeconds})`;

/** A row that was scheduled in the future is due at once: the clock has been set back since. */
export const isDue = (sql: Sql, column: string): Fragment =>
  sql`(${sql(column)} <= now() or (${sql(column)} is not null and scheduled_at > now()))`;
