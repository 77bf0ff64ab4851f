// The tables, in the groups in which they are used.

import { Anchoring, BlockHeaders } from "./anchoring.js";
import { Batches } from "./batches.js";
import { Checkpoints } from "./checkpoints.js";
import { Cosignatures } from "./cosignatures.js";
import { Custody } from "./custody.js";
import { type Database, exclusively, type Sql } from "./database.js";
import { Deliveries } from "./deliveries.js";
import { Erasures } from "./erasures.js";
import { Feeds } from "./feeds.js";
import { Filings } from "./filings.js";
import { Health } from "./health.js";
import { LogKeys } from "./keys.js";
import { Log } from "./log.js";
import { NewFilings } from "./new-filings.js";
import { Parking } from "./parking.js";
import { Pins, PinWriter } from "./pins.js";
import { SealWatch } from "./seal-watch.js";
import { Subscriptions } from "./subscriptions.js";
import { Tokens } from "./tokens.js";
import { Walks } from "./walks.js";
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

/** What can also be read inside one snapshot. */
export const historyOn = (sql: Sql) => ({
  filings: new Filings(sql),
  pins: new Pins(sql),
  erasures: new Erasures(sql),
  ...logHistoryOn(sql),
});
export type History = ReturnType<typeof historyOn>;

export const storeOn = (database: Database) => ({
  ...historyOn(database.sql),
  ...logWritersOn(database),
  feeds: new Feeds(database.sql),
  newFilings: new NewFilings(database.sql),
  pinWriter: new PinWriter(database.sql),
  subscriptions: new Subscriptions(database.sql),
  deliveries: new Deliveries(database.sql),
  tokens: new Tokens(database.sql),
  parking: new Parking(database.sql),
  walks: new Walks(database.sql),
  health: new Health(database.sql),
});
export type Store = ReturnType<typeof storeOn>;
