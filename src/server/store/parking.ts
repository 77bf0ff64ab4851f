import { fromHex } from "../../core/base/encoding.js";
import type { Kind } from "../../core/records/format.js";
import { type Database, exclusively } from "./database.js";
import { groupedLookUp } from "./grouped.js";

export const PARKING = {
  hours: 72,
  perClient: 256,
  perKeyHost: 512,
  total: 10_000,
  endingDays: 7,
  endings: 100_000,
};

export interface NewParked {
  kind: Kind;
  address: string;
  record: Uint8Array;
  keyHost: string;
  client: string;
}

export type Ending =
  | { status: "expired" }
  | { status: "refused"; codes: string[] }
  | { status: "duplicate"; duplicateOf: string };

export interface Parked {
  address: string;
  kind: Kind;
  status: "waiting_for_key" | Ending["status"];
  parkedAt: Date;
  dueAt: Date;
  endedAt: Date | null;
  codes: string[];
  duplicateOf: string | null;
}

export interface DueParked {
  kind: Kind;
  /** Null after an ending. */
  record: Uint8Array | null;
  attempts: number;
  isExpired: boolean;
}

export class Parking {
  constructor(private readonly sql: Database["sql"]) {}

  /** False if there is no room. A record that already waits keeps its place and its deadline. */
  park({ kind, address, record, keyHost, client }: NewParked, waitSeconds: number): Promise<boolean> {
    return exclusively(this.sql, "park", async (sql) => {
      const waiting =
        await sql`select from parked where address = ${fromHex(address)} and status = 'waiting_for_key'`;
      if (waiting.length > 0) return true;
      const { count } = await sql`
        insert into parked (address, kind, status, due_at, record, key_host, client)
        select ${fromHex(address)}, ${kind}, 'waiting_for_key', now() + make_interval(secs => ${waitSeconds}), ${record}, ${keyHost}, ${client}
        from parked where status = 'waiting_for_key'
        having count(*) < ${PARKING.total}
          and count(*) filter (where key_host = ${keyHost}) < ${PARKING.perKeyHost}
          and count(*) filter (where client = ${client}) < ${PARKING.perClient}
        on conflict (address) do update set
          status = excluded.status, parked_at = now(), attempts = 0, due_at = excluded.due_at, record = excluded.record,
          key_host = excluded.key_host, client = excluded.client, ended_at = null, codes = default, duplicate_of = null`;
      return count > 0;
    });
  }

  readonly byAddress = groupedLookUp(
    (addresses: string[]) => this.sql<Parked[]>`
      select encode(address, 'hex') as address, kind, status, parked_at, due_at, ended_at, codes,
        encode(duplicate_of, 'hex') as duplicate_of
      from parked where address = any(${addresses.map(fromHex)}::bytea[])`,
    ({ address }) => address,
  );

  async due(limit: number): Promise<string[]> {
    const rows = await this.sql<{ address: string }[]>`
      select encode(address, 'hex') as address from parked where due_at <= now() order by due_at limit ${limit}`;
    return rows.map(({ address }) => address);
  }

  async ifDue(address: string): Promise<DueParked | undefined> {
    const [row] = await this.sql<DueParked[]>`
      select kind, record, attempts, parked_at + make_interval(hours => ${PARKING.hours}) <= now() as is_expired
      from parked where address = ${fromHex(address)} and due_at <= now()`;
    return row;
  }

  async postpone(address: string, waitSeconds: number): Promise<void> {
    await this.sql`
      update parked set attempts = attempts + 1,
        due_at = least(now() + make_interval(secs => ${waitSeconds}), parked_at + make_interval(hours => ${PARKING.hours}))
      where address = ${fromHex(address)} and status = 'waiting_for_key'`;
  }

  async end(address: string, ending: Ending): Promise<void> {
    const codes =
      ending.status === "refused" ? ending.codes : ending.status === "expired" ? ["key_url_unreachable"] : [];
    await this.sql`
      update parked set status = ${ending.status}, ended_at = now(), due_at = now() + make_interval(days => ${PARKING.endingDays}),
        record = null, key_host = null, client = null, codes = ${codes}::text[],
        duplicate_of = ${ending.status === "duplicate" ? fromHex(ending.duplicateOf) : null}
      where address = ${fromHex(address)} and status = 'waiting_for_key'`;
    await this.sql`
      delete from parked where ended_at <= (
        select ended_at from parked where ended_at is not null order by ended_at desc offset ${PARKING.endings} limit 1)`;
  }

  /** For a record that is now on file. */
  async release(address: string): Promise<void> {
    await this.sql`delete from parked where address = ${fromHex(address)}`;
  }

  /** Spares a record that was sent again meanwhile. */
  async forgetEnding(address: string): Promise<void> {
    await this.sql`delete from parked where address = ${fromHex(address)} and ended_at is not null`;
  }
}
