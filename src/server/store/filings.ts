import { fromHex } from "../../core/base/encoding.js";
import { groupedLookUp } from "../../core/base/grouped.js";
import type { Kind, Visibility } from "../../core/records/format.js";
import type { Fragment, Sql } from "./database.js";

/** Where a filing stands in the log. `index` and `batchSize` are null until it is sealed. */
export interface Placement {
  address: string;
  kind: Kind;
  noteHash: Uint8Array;
  index: number | null;
  batchSize: number | null;
  /** Set once the operator has erased it. Its record and filing note are then empty. */
  erasedAt?: Date | null;
  erasureReason?: string | null;
}

export interface Filing extends Placement {
  id: number;
  visibility: Visibility;
  note: Uint8Array;
  record: Uint8Array;
}

interface ListedFiling {
  id: number;
  address: string;
  filedAt: Date;
  parties: string[];
  anchored: boolean;
}

interface Relatives {
  supersededBy: string[];
  conflictsWith: string[];
}

const MAX_RELATIVES = 100;

export class Filings {
  constructor(private readonly sql: Sql) {}

  readonly placementOf = groupedLookUp(
    (addresses: string[]) =>
      this.sql<
        Placement[]
      >`${this.#select(this.sql``)} where f.address = any(${addresses.map(fromHex)}::bytea[])`,
    ({ address }) => address,
  );

  readonly byAddress = groupedLookUp(
    (addresses: string[]) => this.#whole("address", addresses),
    ({ key }) => key,
  );
  readonly byIdentity = groupedLookUp(
    (identities: string[]) => this.#whole("identity", identities),
    ({ key }) => key,
  );

  #select(more: Fragment) {
    return this.sql`
      select encode(f.address, 'hex') as address, f.kind, coalesce(x.note_hash, sha256(f.note)) as note_hash,
        x.erased_at, x.reason as erasure_reason, e.index,
        (select min(size) from batches where size > e.index) as batch_size ${more}
      from filings f left join log_entries e on e.filing_id = f.id left join erasures x on x.filing_id = f.id`;
  }

  #whole(column: "address" | "identity", keys: string[]) {
    const { sql } = this;
    const content = sql`, f.id, f.visibility, f.note, f.record, encode(f.${sql(column)}, 'hex') as key`;
    return sql<(Filing & { key: string })[]>`
      ${this.#select(content)} where f.${sql(column)} = any(${keys.map(fromHex)}::bytea[])`;
  }

  /** Newest first. */
  listPublic({
    domain,
    before = Number.MAX_SAFE_INTEGER,
    limit,
  }: {
    domain?: string;
    before?: number;
    limit: number;
  }): Promise<ListedFiling[]> {
    const { sql } = this;
    const newest = (where: Fragment) =>
      sql`(select id from filings where ${where} and id < ${before} order by id desc limit ${limit})`;
    // The indexes hold the names reversed.
    const naming = (column: Fragment, name: string) =>
      newest(sql`${column} is not null and reverse(${column}) collate "C" = reverse(${name}::text)`);
    const ids = domain
      ? sql`${naming(sql`party_a`, domain)} union all ${naming(sql`party_b`, domain)}`
      : newest(sql`visibility = 'public'`);
    return sql<ListedFiling[]>`
      select f.id, encode(f.address, 'hex') as address, f.filed_at, array[f.party_a, f.party_b] as parties,
        coalesce((select anchored from proofs where size > e.index order by size limit 1), false) as anchored
      from (${ids}) as listed join filings f using (id) left join log_entries e on e.filing_id = f.id
      order by f.id desc limit ${limit}`;
  }

  /** The names under this domain that are a party to a public record. It reads one row for each name. */
  async publicSubdomainsOf(domain: string, limit: number): Promise<string[]> {
    const { sql } = this;
    const nextIn = (column: Fragment) => sql`(
      select min(reverse(${column}) collate "C") from filings
      where ${column} is not null and reverse(${column}) collate "C" > names.reversed)`;
    const rows = await sql<{ name: string }[]>`
      with recursive names (reversed) as (
        select reverse(${`.${domain}`}::text) collate "C"
        union all
        select least(${nextIn(sql`party_a`)}, ${nextIn(sql`party_b`)}) from names
        where starts_with(reversed, reverse(${`.${domain}`}::text))
      )
      select reverse(reversed) as name from names
      where starts_with(reversed, reverse(${`.${domain}`}::text)) offset 1 limit ${limit}`;
    return rows.map(({ name }) => name).sort();
  }

  /** Other filed versions of one receipt, longest first. One that this version extends is neither. */
  async relativesOf(address: string): Promise<Relatives> {
    const { sql } = this;
    const others = (relation: Fragment) => sql`array(
      select encode(other.address, 'hex') from receipt_versions other where other.series = own.series and ${relation}
      order by length(other.history) desc, other.address limit ${MAX_RELATIVES})`;
    const agree = historiesAgree(sql);
    const [relatives] = await sql<Relatives[]>`
      select ${others(sql`${agree} and length(other.history) > length(own.history)`)} as superseded_by,
        ${others(sql`not ${agree}`)} as conflicts_with
      from receipt_versions own where own.address = ${fromHex(address)}`;
    return relatives ?? { supersededBy: [], conflictsWith: [] };
  }
}

/** Of two rows of receipt_versions, named own and other: whether one's history starts with the other's. */
export const historiesAgree = (sql: Sql): Fragment =>
  sql`(substring(other.history for length(own.history)) = substring(own.history for length(other.history)))`;

/** Keeps other additions to this filing, and its erasure, waiting until the transaction ends. Gives its id, unless it is erased. */
export async function lockFiling(sql: Sql, address: string): Promise<number | undefined> {
  const [filing] = await sql<{ id: number }[]>`
    select id from filings where address = ${fromHex(address)} and length(record) > 0 for no key update`;
  return filing?.id;
}
