// The ledger's tables, and all that one transaction can do with them.
import { retryDelay } from "../../net/retry.js";
import type { Sql } from "./database.js";
import {
  agreementsOf,
  type Charge,
  chargesOf,
  type DealEntry,
  type DealState,
  type OfferEntry,
  type OfferInDeal,
  offersThatAre,
  type StatementEntry,
  stateOf,
} from "./entry.js";

/** Times are in milliseconds since 1970. Amounts are text, since their sums can pass 64 bits. */
export const SCHEMA = [
  // `entry` is the whole deal as JSON. The other columns are derived from it, to search by.
  `create table deals (
     key text primary key, counterparty text not null, state text, dated double precision,
     request text, has_open integer not null, next_end double precision, entry text not null,
     has_waiting integer not null)`,
  "create index deals_by_date on deals (dated)",
  "create index deals_by_state on deals (state, dated)",
  "create index deals_by_counterparty on deals (counterparty, dated)",
  "create index deals_by_request on deals (request) where request is not null",
  "create index deals_by_end on deals (next_end) where next_end is not null",
  "create index deals_with_open on deals (has_open) where has_open = 1",
  "create index deals_with_waiting on deals (dated) where has_waiting = 1",
  // Each id, signing hash and address by which a deal can be named.
  "create table names (name text not null, deal text not null, primary key (name, deal))",
  // The sum of all deals' charges, so that a budget costs the same however many deals there are.
  `create table totals (
     currency text not null, period text not null, units text not null, primary key (period, currency))`,
  // Records whose bundle is not complete yet.
  `create table pending (
     hash text primary key, deal text not null, stage integer not null,
     since double precision not null, tries integer not null, due_at double precision not null)`,
  "create index pending_by_time on pending (stage, due_at)",
  "create table files (sha256 text primary key, content bytea not null)",
];

/** How far a record's saved bundle has come. */
export const STAGES = { unsaved: 0, sealed: 1, stamped: 2 } as const;

export interface Pending {
  /** An agreement's signing hash, or a statement's address. */
  hash: string;
  deal: string;
  stage: number;
  since: number;
  tries: number;
}

export interface Selection {
  state?: DealState;
  counterparty?: string;
  since?: number;
  until?: number;
  limit?: number;
}

/** A restart takes seconds, and a block hours. */
export const FOLLOW_UP_BACKOFF = { firstSeconds: 0.5, maxSeconds: 30 * 60 };

const namesOf = ({ order, agreementId, offers, statements }: DealEntry) =>
  new Set([
    order ?? agreementId,
    agreementId,
    ...offers.flatMap(({ hash, agreementId, filed }) => [hash, agreementId, filed?.address ?? hash]),
    ...statements.map(({ address }) => address),
  ]);

export class Books {
  /** Each deal as this transaction last read or wrote it. */
  readonly #stored = new Map<string, { text: string; names: Set<string>; charges: Charge[] }>();

  constructor(private readonly sql: Sql) {}

  async deal(key: string): Promise<DealEntry | undefined> {
    const row = await this.sql.one<{ entry: string }>("select entry from deals where key = $1", key);
    return row && this.#read(row.entry);
  }

  async requested(request: string): Promise<DealEntry | undefined> {
    const row = await this.sql.one<{ entry: string }>("select entry from deals where request = $1", request);
    return row && this.#read(row.entry);
  }

  async named(name: string): Promise<DealEntry[]> {
    // PostgreSQL refuses this character, and no name holds it.
    if (name.includes("\0")) return [];
    return this.#deals("key in (select deal from names where name = $1)", name);
  }

  /** The agreement or statement that the ledger knows to be filed under this address. */
  async filedAt(address: string): Promise<OfferEntry | StatementEntry | undefined> {
    return (await this.named(address))
      .flatMap(({ offers, statements }) => [...offers, ...statements])
      .find(({ filed }) => filed?.address === address);
  }

  /** Newest first. An agreed deal awaits a decision too, if an amendment of it does. */
  select({ state, counterparty, since = -8.64e15, until = 8.64e15, limit = 2 ** 31 - 1 }: Selection) {
    const parameters: (string | number)[] = [since, until, limit];
    const equals = (column: string, value: string) => `${column} = $${parameters.push(value)}`;
    const conditions = ["dated between $1 and $2"];
    if (state) conditions.push(state === "awaiting_decision" ? "has_waiting = 1" : equals("state", state));
    if (counterparty) conditions.push(equals("counterparty", counterparty));
    const order = "order by dated desc, key limit cast($3 as integer)";
    return this.#deals(`${conditions.join(" and ")} ${order}`, ...parameters);
  }

  /** The deals with an offer that was to be filed before this time, and has not been seen to end. */
  endingBefore(time: number): Promise<DealEntry[]> {
    return this.#deals("next_end < $1", time);
  }

  /** Each offer that this party has signed, and that can still be filed, with its deal. */
  async openOffers(): Promise<OfferInDeal[]> {
    const entries = await this.#deals("has_open = 1");
    return entries.flatMap((entry) => offersThatAre(entry, "open").map((offer) => ({ entry, offer })));
  }

  async counterparties(): Promise<string[]> {
    const rows = await this.sql.all<{ counterparty: string }>("select distinct counterparty from deals");
    return rows.map(({ counterparty }) => counterparty);
  }

  /** Writes a new deal, or one that this transaction read, and keeps its names and the totals in step with it. */
  async save(entry: DealEntry): Promise<void> {
    const before = this.#stored.get(entry.key);
    const text = JSON.stringify(entry);
    if (text === before?.text) return;
    const date = agreementsOf(entry)[0]?.filed?.at ?? entry.offers[0]?.at;
    const ends = offersThatAre(entry, "open", "awaiting_decision").flatMap(({ fileBy }) =>
      fileBy ? Date.parse(fileBy) : [],
    );
    await this.sql.run(
      `insert into deals values ($1, $2, $3, $4, $5, $6, $7, $8, $9) on conflict (key) do update
       set state = $3, dated = $4, request = $5, has_open = $6, next_end = $7, entry = $8, has_waiting = $9`,
      entry.key,
      entry.counterparty,
      date ? stateOf(entry) : null,
      date ? Date.parse(date) : null,
      entry.request ?? null,
      offersThatAre(entry, "open").length > 0 ? 1 : 0,
      ends.length > 0 ? Math.min(...ends) : null,
      text,
      offersThatAre(entry, "awaiting_decision").length > 0 ? 1 : 0,
    );
    await this.charge(this.changeInCharges(entry));
    for (const name of this.#remember(entry, text).names)
      if (!before?.names.has(name))
        await this.sql.run("insert into names values ($1, $2) on conflict do nothing", name, entry.key);
  }

  /** What saving the deal would add to the totals, and take from them. */
  changeInCharges(entry: DealEntry): Charge[] {
    const before = this.#stored.get(entry.key)?.charges ?? [];
    return [...before.map((charge) => ({ ...charge, units: -charge.units })), ...chargesOf(entry)];
  }

  async charge(charges: Charge[]): Promise<void> {
    const sums = new Map<string, Charge>();
    for (const charge of charges) {
      const name = charge.period + charge.currency;
      sums.set(name, { ...charge, units: charge.units + (sums.get(name)?.units ?? 0n) });
    }
    for (const { period, currency, units } of sums.values()) {
      if (units === 0n) continue;
      const row = await this.sql.one<{ units: string }>(
        "select units from totals where currency = $1 and period = $2",
        currency,
        period,
      );
      await this.sql.run(
        "insert into totals values ($1, $2, $3) on conflict (period, currency) do update set units = $3",
        currency,
        period,
        String(BigInt(row?.units ?? 0) + units),
      );
    }
  }

  /** What is open, and the total of each day from the first of this month on. */
  async totalsFrom(month: string): Promise<Charge[]> {
    const rows = await this.sql.all<{ currency: string; period: string; units: string }>(
      "select currency, period, units from totals where period >= $1",
      `${month}-01`,
    );
    return rows.map((row) => ({ ...row, units: BigInt(row.units) }));
  }

  async shared(name: string): Promise<string | undefined> {
    return (await this.sql.one<{ value: string }>("select value from shared where name = $1", name))?.value;
  }

  share(name: string, value: string): Promise<void> {
    return this.sql.run(
      "insert into shared values ($1, $2) on conflict (name) do update set value = $2",
      name,
      value,
    );
  }

  /** Keys that sign nothing more. This is read in the transaction that records a signature. */
  async retiredKeys(): Promise<string[]> {
    return (await this.shared("retired-keys"))?.match(/\S+/g) ?? [];
  }

  async changeRetiredKeys(change: (keys: string[]) => string[]): Promise<void> {
    await this.share("retired-keys", [...new Set(change(await this.retiredKeys()))].join(" "));
  }

  /** Of the blocks that anchor this party's records, or 0. */
  async highestBlock(): Promise<number> {
    return Number((await this.shared("highest-block")) ?? 0);
  }

  async noteBlock(height: number): Promise<void> {
    if (height > (await this.highestBlock())) await this.share("highest-block", String(height));
  }

  keepFile(sha256: string, content: Uint8Array): Promise<void> {
    return this.sql.run(
      "insert into files values ($1, $2) on conflict do nothing",
      sha256,
      Buffer.from(content),
    );
  }

  async file(sha256: string): Promise<Uint8Array | undefined> {
    const row = await this.sql.one<{ content: Buffer }>(
      "select content from files where sha256 = $1",
      sha256,
    );
    return row?.content;
  }

  /** Does nothing if the record is pending already. */
  addPending(hash: string, deal: string, since = Date.now()): Promise<void> {
    return this.sql.run(
      `insert into pending values ($1, $2, ${STAGES.unsaved}, $3, 0, $3) on conflict do nothing`,
      hash,
      deal,
      since,
    );
  }

  /** Moves a record on to a later stage, or ends its follow-up. Gives the stage that it was at, if it was pending. */
  async advance(hash: string, stage: number | "done"): Promise<number | undefined> {
    const row = await this.sql.one<{ stage: number }>("select stage from pending where hash = $1", hash);
    if (stage === "done") await this.sql.run("delete from pending where hash = $1", hash);
    else if (row && row.stage < stage)
      await this.sql.run("update pending set stage = $2, tries = 0 where hash = $1", hash, stage);
    return row?.stage;
  }

  /** Takes some records that were due by `dueBy`, and puts off their next try, so that no other process takes them. */
  async takeDue(stage: number, dueBy: number, limit: number): Promise<Pending[]> {
    const due = await this.sql.all<Pending>(
      `select * from pending where stage = $1 and due_at <= $2
       order by due_at limit cast($3 as integer)`,
      stage,
      dueBy,
      limit,
    );
    await this.#putOff(due);
    return due;
  }

  /** Puts off the due records that were filed no earlier than `since`. */
  async putOffLater(stage: number, dueBy: number, since: number): Promise<void> {
    await this.#putOff(
      await this.sql.all<Pending>(
        "select hash, tries from pending where stage = $1 and due_at <= $2 and since >= $3",
        stage,
        dueBy,
        since,
      ),
    );
  }

  /** Whether or not they are due. */
  pending(latestStage: number = STAGES.stamped): Promise<Pending[]> {
    return this.sql.all("select * from pending where stage <= $1", latestStage);
  }

  async #putOff(records: Pick<Pending, "hash" | "tries">[]): Promise<void> {
    for (const { hash, tries } of records) {
      const dueAt = Date.now() + 1000 * retryDelay(tries, FOLLOW_UP_BACKOFF);
      await this.sql.run("update pending set tries = tries + 1, due_at = $2 where hash = $1", hash, dueAt);
    }
  }

  async #deals(condition: string, ...parameters: (string | number)[]): Promise<DealEntry[]> {
    const rows = await this.sql.all<{ entry: string }>(
      `select entry from deals where ${condition}`,
      ...parameters,
    );
    return rows.map(({ entry }) => this.#read(entry));
  }

  #read(text: string): DealEntry {
    const entry: DealEntry = JSON.parse(text);
    this.#remember(entry, text);
    return entry;
  }

  #remember(entry: DealEntry, text: string) {
    const stored = { text, names: namesOf(entry), charges: chargesOf(entry) };
    this.#stored.set(entry.key, stored);
    return stored;
  }
}
