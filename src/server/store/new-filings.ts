import { listedParties, type RecordFacts } from "../../core/records/format.js";
import { type Database, inTransaction, type Sql } from "./database.js";
import { grouped } from "./grouped.js";
import { announceVersions } from "./subscriptions.js";

export interface NewFiling {
  facts: Omit<RecordFacts, "text">;
  filedAt: string;
  note: Uint8Array;
  entry: Uint8Array;
  tokenId?: number | null;
}

const BYTES_PER_WEIGHT = 16 * 1024;

export class NewFilings {
  constructor(private readonly pool: Database["sql"]) {}

  /** Resolves after the commit: true if this call filed it, false if its identity was on file. */
  readonly add = grouped(
    (filings: NewFiling[]) => this.#insert(filings),
    ({ facts }) => Math.ceil(facts.record.length / BYTES_PER_WEIGHT),
  );

  #insert(filings: NewFiling[]): Promise<boolean[]> {
    // Only a new version of another record has anything to announce. The rest need just one statement.
    if (!filings.some(({ facts }) => facts.version)) return insert(this.pool, filings);
    return inTransaction(this.pool, async (sql) => {
      const isNew = await insert(sql, filings);
      await announceVersions(
        sql,
        filings.filter((_, i) => isNew[i]).map(({ facts }) => facts),
      );
      return isNew;
    });
  }
}

async function insert(sql: Sql, filings: NewFiling[]): Promise<boolean[]> {
  const firsts = new Map(filings.toReversed().map((filing) => [filing.facts.identity, filing]));
  // One order in every process, so that two groups with shared records cannot deadlock.
  const rows = [...firsts.values()].sort((a, b) => (a.facts.identity < b.facts.identity ? -1 : 1));
  const column = <T>(of: (row: NewFiling) => T) => rows.map(of);
  // The bulk goes as one value, which is cut up again there: array syntax costs both sides more than the insert does.
  const bulk = Buffer.concat(
    rows.flatMap(({ facts, entry, note }) => [
      Buffer.from(facts.address + facts.identity, "hex"),
      entry,
      note,
      facts.record,
    ]),
  ).toString("base64");
  let end = 1;
  const starts = column(({ note, facts }) => {
    const start = end;
    end += 96 + note.length + facts.record.length;
    return start;
  });
  const inserted = await sql<{ identity: string }[]>`
      with given as (
        select g.*, substring(bulk, start, 32) as address, substring(bulk, start + 32, 32) as identity,
          substring(bulk, start + 64, 32) as entry, substring(bulk, start + 96, note_length) as note,
          substring(bulk, start + 96 + note_length, record_length) as record
        from decode(${bulk}::text, 'base64') as bulk, unnest(
          ${starts}::int[], ${column((row) => row.note.length)}::int[], ${column((row) => row.facts.record.length)}::int[],
          ${column((row) => row.filedAt)}::text[], ${column((row) => row.facts.kind)}::text[],
          ${column((row) => row.facts.visibility)}::text[], ${column((row) => listedParties(row.facts)[0] ?? null)}::text[],
          ${column((row) => listedParties(row.facts)[1] ?? null)}::text[],
          ${column((row) => row.facts.version?.series ?? null)}::bytea[], ${column((row) => row.facts.version?.history ?? null)}::bytea[],
          ${column((row) => row.tokenId ?? null)}::int[]
        ) as g (start, note_length, record_length, filed_at, kind, visibility, party_a, party_b, series, history, token_id)
      ), filed as (
        insert into filings (filed_at, address, identity, kind, visibility, party_a, party_b, note, record)
        select filed_at::timestamptz, address, identity, kind, visibility, party_a, party_b, note, record from given
        on conflict do nothing returning id, identity
      ), queued as (
        insert into unsealed select id, entry from filed join given using (identity)
      ), versions as (
        insert into receipt_versions select address, series, history from filed join given using (identity)
        where series is not null
      ), counted as (
        insert into token_filings select token_id, left(filed_at, 7), count(*) from filed join given using (identity)
        where token_id is not null group by 1, 2 order by 1, 2
        on conflict (token_id, month) do update set filings = token_filings.filings + excluded.filings
      )
      select encode(identity, 'hex') as identity from filed`;
  const filed = new Set(inserted.map(({ identity }) => firsts.get(identity)));
  return filings.map((filing) => filed.has(filing));
}
