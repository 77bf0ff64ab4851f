import { Anchoring, BlockHeaders } from "./anchoring.js";
import { Batches } from "./batches.js";
import { Checkpoints } from "./checkpoints.js";
import { Cosignatures } from "./cosignatures.js";
import { Custody } from "./custody.js";
import { type Database, exclusively, type Sql } from "./database.js";
import { LogKeys } from "./keys.js";
import { Log } from "./log.js";
import { SealWatch } from "./seal-watch.js";
import { Witnesses } from "./witnesses.js";

/** The log's tables, on a pool or inside one transaction. */
export const logHistoryOn = (sql: Sql) => ({
  log: new Log(sql),
  checkpoints: new Checkpoints(sql),
  batches: new Batches(sql),
  cosignatures: new Cosignatures(sql),
  witnesses: new Witnesses(sql),
  custody: new Custody(sql),
  keys: new LogKeys(sql),
});
export type LogHistory = ReturnType<typeof logHistoryOn>;

export const logWritersOn = ({ sql }: Database) => ({
  anchoring: new Anchoring(sql),
  blockHeaders: new BlockHeaders(sql),
  seals: new SealWatch(sql),
  /** One transaction, in which no other process can add to the log. */
  asOnlySealer: <T>(work: (history: LogHistory) => Promise<T>) =>
    exclusively(sql, "seal", (locked) => work(logHistoryOn(locked))),
});
