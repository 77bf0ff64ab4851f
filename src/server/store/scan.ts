// Whole-table reads for the operator's commands, a page at a time.
import type { Visibility } from "../../core/records/format.js";
import type { Database, Sql } from "./database.js";
import type { Filing } from "./filings.js";

export interface StoredFiling extends Filing {
  id: number;
  identity: string;
  filedAt: Date;
  visibility: Visibility;
  parties: string[];
  isErased: boolean;
  /** The hashes of the files that it holds. */
  pins: string[];
  series: Uint8Array | null;
  history: Uint8Array | null;
  entry: Uint8Array | null;
  queuedEntry: Uint8Array | null;
}

interface StoredEntry {
  index: number;
  filingId: number;
  hasFiling: boolean;
  entry: Uint8Array;
  nodes: Uint8Array;
}

/** One moment of the database, however long the reading takes and whatever is filed meanwhile. */
export async function inSnapshot<T>(database: Database, read: (sql: Sql) => Promise<T>): Promise<T> {
  const { result } = await database.sql.begin("isolation level repeatable read read only", async (sql) => ({
    result: await read(sql),
  }));
  return result;
}

/** Whether a service has ever started on this database. It may have no tables yet. */
export async function holdsLog(sql: Sql): Promise<boolean> {
  const hasTables = (await sql`select where to_regclass('log_identity') is not null`).length > 0;
  return hasTables && (await sql`select from log_identity`).length > 0;
}

/** Reads the page after a row, or the first page. */
type PageReader<Row> = (last: Row | undefined) => Promise<Row[]>;

async function* pagesOf<Row>(read: PageReader<Row>): AsyncGenerator<Row[]> {
  for (let page = await read(undefined); page.length > 0; page = await read(page.at(-1))) yield page;
}

export async function* rowsOf<Row>(read: PageReader<Row>): AsyncGenerator<Row> {
  for await (const page of pagesOf(read)) yield* page;
}

export function scanFilings(sql: Sql, which: "all" | "public"): AsyncGenerator<StoredFiling[]> {
  const condition = which === "public" ? sql`and f.visibility = 'public'` : sql``;
  return pagesOf(
    (last) => sql<StoredFiling[]>`
      select f.id, encode(f.address, 'hex') as address, encode(f.identity, 'hex') as identity, f.kind, f.visibility,
        f.filed_at, array_remove(array[f.party_a, f.party_b], null) as parties, f.note, f.record,
        coalesce(x.note_hash, sha256(f.note)) as note_hash, x.filing_id is not null as is_erased,
        array(select encode(sha256, 'hex') from pins where filing_id = f.id) as pins, v.series, v.history, e.index, e.entry, u.entry as queued_entry,
        (select min(size) from batches where size > e.index) as batch_size
      from (select * from filings f where id > ${last?.id ?? -1} ${condition} order by id limit 100) as f
        left join receipt_versions v using (address) left join erasures x on x.filing_id = f.id
        left join log_entries e on e.filing_id = f.id left join unsealed u on u.filing_id = f.id
      order by f.id`,
  );
}

export const scanEntries = (sql: Sql): AsyncGenerator<StoredEntry[]> =>
  pagesOf(
    (last) => sql<StoredEntry[]>`
      select index, filing_id, entry, nodes, (select true from filings where id = filing_id) is not null as has_filing
      from log_entries where index > ${last?.index ?? -1} order by index limit 2000`,
  );

/** How much of what `source` has accepted is not in `target`. The others are pinned files and parked records. */
export async function countLacking(source: Sql, target: Sql): Promise<{ filings: number; others: number }> {
  type Row = { id: number; address: Uint8Array; pins: number };
  const pinsOf = (sql: Sql) => sql`(select count(*) from pins where filing_id = filings.id)`;
  const lacking = { filings: 0, others: 0 };
  const pages = pagesOf<Row>(
    (last) => source<Row[]>`
      select id, address, ${pinsOf(source)} as pins from filings where id > ${last?.id ?? -1} order by id limit 2000`,
  );
  for await (const page of pages) {
    const [found] = await target<[typeof lacking]>`
      select count(*) filter (where id is null) as filings, count(*) filter (where ${pinsOf(target)} < held) as others
      from unnest(${page.map(({ address }) => address)}::bytea[], ${page.map(({ pins }) => pins)}::int[]) as s (address, held)
        left join filings using (address)`;
    lacking.filings += found.filings;
    lacking.others += found.others;
  }
  const parked = await source<Row[]>`select address from parked where status = 'waiting_for_key'`;
  const unknown = await target`
    select from unnest(${parked.map(({ address }) => address)}::bytea[]) as s (address)
    where not exists (select from parked where address = s.address) and not exists (select from filings where address = s.address)`;
  return { ...lacking, others: lacking.others + unknown.length };
}

export async function census(sql: Sql) {
  const [row] = await sql<[{ filings: number; erasures: number; queuedWithoutFiling: number[] }]>`
    select (select count(*) from filings) as filings, (select count(*) from erasures) as erasures,
      array(select filing_id from unsealed where not exists (select from filings where id = filing_id) limit 100) as queued_without_filing`;
  return row;
}

/** Entries that are sealed, but wait for their stamp, count as one more batch with no block. */
export async function countBatches(sql: Sql): Promise<{ batches: number; unanchored_batches: number }> {
  const [{ batches, unanchored }] = await sql<[{ batches: number; unanchored: number }]>`
    select count(*) as batches, count(*) filter (where not anchored)
      + (coalesce((select max(size) from checkpoints), 0) > coalesce(max(size), 0))::int as unanchored
    from proofs`;
  return { batches, unanchored_batches: unanchored };
}

/** The database does the hashing, so that no file has to leave it. */
export const damagedFiles = (sql: Sql) =>
  sql<{ sha256: string; why: string }[]>`
    select encode(sha256, 'hex') as sha256, why from (
      select sha256, case
        when content is null then 'A record holds it, but it is missing.'
        when sha256(content) <> sha256 then 'Its content does not have this hash.'
        when sizes is null then 'No record holds it.'
        when not all_filed then 'It is held for a filing that is missing.'
        when sizes <> array[length(content)] then 'A row in pins has the wrong size for it.'
      end as why
      from pinned_files full join (
        select sha256, array_agg(distinct size) as sizes,
          bool_and((select true from filings where id = filing_id) is not null) as all_filed
        from pins group by sha256) as held using (sha256)
    ) as files where why is not null`;
