import type { Database, Sql } from "./database.js";
import { Filings } from "./filings.js";
import { Health } from "./health.js";
import { logHistoryOn, logWritersOn } from "./log-store.js";
import { Parking } from "./parking.js";

/** What can also be read inside one snapshot. */
export const historyOn = (sql: Sql) => ({
  filings: new Filings(sql),
  ...logHistoryOn(sql),
});
export type History = ReturnType<typeof historyOn>;

export const storeOn = (database: Database) => ({
  ...historyOn(database.sql),
  ...logWritersOn(database),
  parking: new Parking(database.sql),
  health: new Health(database.sql),
});
export type Store = ReturnType<typeof storeOn>;
