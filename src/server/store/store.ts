import { Anchoring, BlockHeaders } from "./anchoring.js";
import { Batches } from "./batches.js";
import { Checkpoints, Cosignatures } from "./checkpoints.js";
import { Custody } from "./custody.js";
import { type Database, exclusively, inTransaction, type Sql } from "./database.js";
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
import { Tokens } from "./tokens.js";
import { Walks } from "./walks.js";
import { Deliveries, Subscriptions } from "./webhooks.js";
import { Witnesses } from "./witnesses.js";

/** The tables that can also be used inside a transaction or a snapshot. */
export const tablesOn = (sql: Sql) => ({
  sql,
  filings: new Filings(sql),
  pins: new Pins(sql),
  erasures: new Erasures(sql),
  tokens: new Tokens(sql),
  log: new Log(sql),
  checkpoints: new Checkpoints(sql),
  batches: new Batches(sql),
  cosignatures: new Cosignatures(sql),
  witnesses: new Witnesses(sql),
  custody: new Custody(sql),
  keys: new LogKeys(sql),
});
export type Tables = ReturnType<typeof tablesOn>;

export const storeOn = ({ sql }: Database) => ({
  ...tablesOn(sql),
  sql,
  anchoring: new Anchoring(sql),
  blockHeaders: new BlockHeaders(sql),
  seals: new SealWatch(sql),
  feeds: new Feeds(sql),
  newFilings: new NewFilings(sql),
  pinWriter: new PinWriter(sql),
  subscriptions: new Subscriptions(sql),
  deliveries: new Deliveries(sql),
  parking: new Parking(sql),
  walks: new Walks(sql),
  health: new Health(sql),
  transaction: <T>(work: (tables: Tables) => Promise<T>) => inTransaction(sql, (own) => work(tablesOn(own))),
  /** One transaction, in which no other process can add to the log. */
  asOnlySealer: <T>(work: (tables: Tables) => Promise<T>) =>
    exclusively(sql, "seal", (locked) => work(tablesOn(locked))),
});
export type Store = ReturnType<typeof storeOn>;
