import type { Database, Sql } from "./database.js";
import { Deliveries } from "./deliveries.js";
import { Erasures } from "./erasures.js";
import { Feeds } from "./feeds.js";
import { Filings } from "./filings.js";
import { Health } from "./health.js";
import { logHistoryOn, logWritersOn } from "./log-store.js";
import { NewFilings } from "./new-filings.js";
import { Parking } from "./parking.js";
import { Pins, PinWriter } from "./pins.js";
import { Subscriptions } from "./subscriptions.js";
import { Tokens } from "./tokens.js";
import { Walks } from "./walks.js";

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
