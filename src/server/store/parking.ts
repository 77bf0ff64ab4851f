import { fromHex } from "../../core/base/encoding.js";
import { groupedLookUp } from "../../core/base/grouped.js";
import type { Kind } from "../../core/records/format.js";
import type { Client } from "../intake/clients.js";
import { hasRoom, type KeyLocation } from "../intake/fetch-budget.js";
import { type Database, dueRows, exclusively, type Fragment, isDue } from "./database.js";

export const PARKING = {
  hours: 72,
  perClient: 256,
  /** A host has this much room for its well-known key URL, and as much again for all its other URLs. */
  perKeyHost: { most: 512, reserved: 128, share: 4 },
  total: { most: 10_000, reserved: 2500, share: 4 },
  endingDays: 7,
  endings: 100_000,
};

interface NewParked {
  kind: Kind;
  address: string;
  record: Uint8Array;
  key: KeyLocation;
  client: Client;
}

type Ending =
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

interface DueParked {
  kind: Kind;
  /** Null after an ending. */
  record: Uint8Array | null;
  client: string;
  tokenId: number | null;
  attempts: number;
  isExpired: boolean;
}

export class Parking {
  constructor(private readonly sql: Database["sql"]) {}

  /** False if there is no room. A record that already waits keeps its place and its deadline. */
  park({ kind, address, record, key, client }: NewParked, waitSeconds: number): Promise<boolean> {
    return exclusively(this.sql, "park", async (sql) => {
      const waiting =
        await sql`select from parked where address = ${fromHex(address)} and status = 'waiting_for_key'`;
      if (waiting.length > 0) return true;
      const isSameRoom = sql`key_host = ${key.host} and is_well_known = ${key.isWellKnown}`;
      const [count] = await sql<[Record<"total" | "own" | "onHost" | "ownOnHost", number>]>`
        select count(*) as total, count(*) filter (where client = ${client.name}) as own,
          count(*) filter (where ${isSameRoom}) as on_host,
          count(*) filter (where ${isSameRoom} and client = ${client.name}) as own_on_host
        from parked where status = 'waiting_for_key'`;
      const fits =
        count.own < PARKING.perClient &&
        hasRoom(PARKING.perKeyHost, { used: count.onHost, own: count.ownOnHost }) &&
        hasRoom(PARKING.total, { used: count.total, own: count.own });
      if (!fits) return false;
      // The record may have been parked before, and ended.
      await sql`delete from parked where address = ${fromHex(address)}`;
      await sql`
        insert into parked (address, kind, status, due_at, record, key_host, is_well_known, client, token_id)
        values (${fromHex(address)}, ${kind}, 'waiting_for_key', now() + make_interval(secs => ${waitSeconds}), ${record},
          ${key.host}, ${key.isWellKnown}, ${client.name}, ${client.tokenId ?? null})`;
      return true;
    });
  }

  readonly byAddress = groupedLookUp(
    (addresses: string[]) => this.sql<Parked[]>`
      select encode(address, 'hex') as address, kind, status, parked_at, due_at, ended_at, codes,
        encode(duplicate_of, 'hex') as duplicate_of
      from parked where address = any(${addresses.map(fromHex)}::bytea[])`,
    ({ address }) => address,
  );

  /**
   * Clients take turns, and so do the hosts that one client waits for. A record stays due while it is being tried, so
   * no client has more than `perClient` tries in progress.
   */
  async due(limit: number, perClient: number): Promise<string[]> {
    const { sql } = this;
    const dueWhere = (condition: Fragment, most: number) =>
      dueRows(
        sql,
        sql`(select address, client, key_host, is_well_known, due_at, scheduled_at from parked where ${condition}) as p`,
        "due_at",
        most,
      );
    const rows = await sql<{ address: string }[]>`
      with by_host as (
        select address, client, due_at, row_number() over (partition by client, key_host, is_well_known order by due_at) as turn
        from ${dueWhere(sql`ended_at is null`, PARKING.total.most)} as waiting
      ), by_client as (
        select address, due_at, row_number() over (partition by client order by turn, due_at) as turn from by_host
      ), chosen as (
        (select address from by_client where turn <= ${perClient} order by turn, due_at limit ${limit})
        union all select address from ${dueWhere(sql`ended_at is not null`, perClient)} as ended
      )
      select encode(address, 'hex') as address from chosen`;
    return rows.map(({ address }) => address);
  }

  async ifDue(address: string): Promise<DueParked | undefined> {
    const [row] = await this.sql<DueParked[]>`
      select kind, record, coalesce(client, '') as client, token_id, attempts, parked_at + make_interval(hours => ${PARKING.hours}) <= now() as is_expired
      from parked where address = ${fromHex(address)} and ${isDue(this.sql, "due_at")}`;
    return row;
  }

  async postpone(address: string, waitSeconds: number): Promise<void> {
    await this.sql`
      update parked set attempts = attempts + 1, scheduled_at = now(), parked_at = least(parked_at, now()),
        due_at = least(now() + make_interval(secs => ${waitSeconds}), parked_at + make_interval(hours => ${PARKING.hours}))
      where address = ${fromHex(address)} and status = 'waiting_for_key'`;
  }

  async end(address: string, ending: Ending): Promise<void> {
    const codes =
      ending.status === "refused" ? ending.codes : ending.status === "expired" ? ["key_url_unreachable"] : [];
    await this.sql`
      update parked set status = ${ending.status}, ended_at = now(), scheduled_at = now(),
        due_at = now() + make_interval(days => ${PARKING.endingDays}),
        record = null, key_host = null, client = null, token_id = null, codes = ${codes}::text[],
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
