import { fromHex } from "../../core/base/encoding.js";
import type { Kind, Visibility } from "../../core/records/format.js";
import { listedParties, type RecordFacts } from "../../core/records/format.js";
import type { Fragment, Sql } from "./database.js";
import { grouped, groupedLookUp } from "./grouped.js";

export interface NewFiling extends RecordFacts {
  filedAt: string;
  note: Uint8Array;
  entry: Uint8Array;
}

/** Where a filing stands in the log. `index` and `batchSize` are null until it is sealed. */
export interface Placement {
  address: string;
  kind: Kind;
  noteHash: Uint8Array;
  index: number | null;
  batchSize: number | null;
}

export interface Filing extends Placement {
  visibility: Visibility;
  note: Uint8Array;
  record: Uint8Array;
}

export interface ListedFiling {
  id: number;
  address: string;
  filedAt: Date;
  parties: string[];
  anchored: boolean;
}

export interface Relatives {
  supersededBy: string[];
  conflictsWith: string[];
}

export const MAX_RELATIVES = 100;
const BYTES_PER_WEIGHT = 16 * 1024;

export class Filings {
  constructor(private readonly sql: Sql) {}

  /** Resolves after the commit: true if this call filed it, false if its identity was on file. */
  readonly add = grouped(
    (filings: NewFiling[]) => this.#insert(filings),
    ({ record }) => Math.ceil(record.length / BYTES_PER_WEIGHT),
  );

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
      select encode(f.address, 'hex') as address, f.kind, sha256(f.note) as note_hash, e.index,
        (select min(size) from batches where size > e.index) as batch_size ${more}
      from filings f left join log_entries e on e.filing_id = f.id`;
  }

  #whole(column: "address" | "identity", keys: string[]) {
    const { sql } = this;
    const content = sql`, f.visibility, f.note, f.record, encode(f.${sql(column)}, 'hex') as key`;
    return sql<(Filing & { key: string })[]>`
      ${this.#select(content)} where f.${sql(column)} = any(${keys.map(fromHex)}::bytea[])`;
  }

  async #insert(filings: NewFiling[]): Promise<boolean[]> {
    const firsts = new Map(filings.toReversed().map((filing) => [filing.identity, filing]));
    // One order in every process, so that two groups with shared records cannot deadlock.
    const rows = [...firsts.values()].sort((a, b) => (a.identity < b.identity ? -1 : 1));
    const column = <T>(of: (row: NewFiling) => T) => rows.map(of);
    // The bulk goes as one value, which is cut up again there: array syntax costs both sides more than the insert does.
    const bulk = Buffer.concat(
      rows.flatMap(({ address, identity, entry, note, record }) => [
        fromHex(address),
        fromHex(identity),
        entry,
        note,
        record,
      ]),
    );
    let end = 1;
    const starts = column(({ note, record }) => {
      const start = end;
      end += 96 + note.length + record.length;
      return start;
    });
    const inserted = await this.sql<{ identity: string }[]>`
      with given as (
        select g.*, substring(bulk, start, 32) as address, substring(bulk, start + 32, 32) as identity,
          substring(bulk, start + 64, 32) as entry, substring(bulk, start + 96, note_length) as note,
          substring(bulk, start + 96 + note_length, record_length) as record
        from cast(${bulk} as bytea) as bulk, unnest(
          ${starts}::int[], ${column((row) => row.note.length)}::int[], ${column((row) => row.record.length)}::int[],
          ${column((row) => row.filedAt)}::text[], ${column((row) => row.kind)}::text[],
          ${column((row) => row.visibility)}::text[], ${column((row) => listedParties(row)[0] ?? null)}::text[],
          ${column((row) => listedParties(row)[1] ?? null)}::text[],
          ${column((row) => row.version?.series ?? null)}::bytea[], ${column((row) => row.version?.history ?? null)}::bytea[]
        ) as g (start, note_length, record_length, filed_at, kind, visibility, party_a, party_b, series, history)
      ), filed as (
        insert into filings (filed_at, address, identity, kind, visibility, party_a, party_b, note, record)
        select filed_at::timestamptz, address, identity, kind, visibility, party_a, party_b, note, record from given
        on conflict do nothing returning id, identity
      ), queued as (
        insert into unsealed select id, entry from filed join given using (identity)
      ), versions as (
        insert into receipt_versions select address, series, history from filed join given using (identity)
        where series is not null
      )
      select encode(identity, 'hex') as identity from filed`;
    const filed = new Set(inserted.map(({ identity }) => firsts.get(identity)));
    return filings.map((filing) => filed.has(filing));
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
    const ids = domain
      ? sql`${newest(sql`party_a = ${domain}`)} union all ${newest(sql`party_b = ${domain}`)}`
      : newest(sql`visibility = 'public'`);
    return sql<ListedFiling[]>`
      select f.id, encode(f.address, 'hex') as address, f.filed_at, array[f.party_a, f.party_b] as parties,
        coalesce((select anchored from proofs where size > e.index order by size limit 1), false) as anchored
      from (${ids}) as listed join filings f using (id) left join log_entries e on e.filing_id = f.id
      order by f.id desc limit ${limit}`;
  }

  /** Other filed versions of one receipt, longest first. One that this version extends is neither. */
  async relativesOf(address: string): Promise<Relatives> {
    const { sql } = this;
    const others = (relation: Fragment) => sql`array(
      select encode(other.address, 'hex') from receipt_versions other where other.series = own.series and ${relation}
      order by length(other.history) desc, other.address limit ${MAX_RELATIVES})`;
    const agree = sql`substring(other.history for length(own.history)) = substring(own.history for length(other.history))`;
    const [relatives] = await sql<Relatives[]>`
      select ${others(sql`${agree} and length(other.history) > length(own.history)`)} as superseded_by,
        ${others(sql`not (${agree})`)} as conflicts_with
      from receipt_versions own where own.address = ${fromHex(address)}`;
    return relatives ?? { supersededBy: [], conflictsWith: [] };
  }
}
