import { Anchoring } from "./anchoring.js";
import { Batches } from "./batches.js";
import { type Database, exclusively, type Sql } from "./database.js";
import { Log } from "./log.js";

/** The log's tables that can also be read inside one snapshot. */
export const logHistoryOn = (sql: Sql) => ({ log: new Log(sql), batches: new Batches(sql) });

export const logWritersOn = ({ sql }: Database) => ({
  anchoring: new Anchoring(sql),
  /** One transaction, in which no other process can add to the log. */
  asOnlySealer: <T>(work: (log: Log) => Promise<T>) =>
    exclusively(sql, "seal", (locked) => work(new Log(locked))),
});
