import { Anchoring } from "./anchoring.js";
import { Batches } from "./batches.js";
import { type Database, exclusively, type Sql } from "./database.js";
import { Filings } from "./filings.js";
import { Health } from "./health.js";
import { Log } from "./log.js";
import { Parking } from "./parking.js";

/** What can also be read inside one snapshot. */
export const historyOn = (sql: Sql) => ({
  filings: new Filings(sql),
  log: new Log(sql),
  batches: new Batches(sql),
});
export type History = ReturnType<typeof historyOn>;

export const storeOn = ({ sql }: Database) => ({
  ...historyOn(sql),
  anchoring: new Anchoring(sql),
  parking: new Parking(sql),
  health: new Health(sql),
  /** One transaction, in which no other process can add to the log. */
  asOnlySealer: <T>(work: (log: Log) => Promise<T>) =>
    exclusively(sql, "seal", (locked) => work(new Log(locked))),
});
export type Store = ReturnType<typeof storeOn>;
