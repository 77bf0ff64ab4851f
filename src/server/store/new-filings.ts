import postgres from "postgres";
import { grouped } from "../../core/base/grouped.js";
import { type Claim, listedParties, type RecordFacts } from "../../core/records/format.js";
import { type Database, inTransaction, type Sql, WRITER_VERSION } from "./database.js";
import type { ChainLink, Readers } from "./feeds.js";
import { announceVersions } from "./webhooks.js";

export interface NewFiling {
  facts: RecordFacts;
  filedAt: string;
  note: Uint8Array;
  entry: Uint8Array;
  readers?: Readers;
  link?: ChainLink;
  tokenId?: number | null;
}

/** Why a filing was not inserted, where only the database can tell. */
type Obstacle = "offer_lapsed" | "unknown_agreement" | Claim["code"];

/** A filing that is not new and met no obstacle has its identity on file. */
interface Insertion {
  isNew: boolean;
  obstacles: Obstacle[];
}

const BYTES_PER_WEIGHT = 16 * 1024;
const UNIQUE_VIOLATION = "23505";
const DEADLOCK = "40P01";

export class NewFilings {
  constructor(private readonly pool: Database["sql"]) {}

  /** Resolves after the commit. Of simultaneous filings that claim one slot, in any process, exactly one is new. */
  readonly add = grouped(
    (filings: NewFiling[]) => this.#addAll(filings),
    ({ facts }) => Math.ceil(facts.record.length / BYTES_PER_WEIGHT),
  );

  async #addAll(filings: NewFiling[]): Promise<Insertion[]> {
    const firsts = new Map(filings.toReversed().map((filing) => [filing.facts.identity, filing]));
    const results = new Map<string, Insertion>();
    let waiting = filings.filter((filing) => firsts.get(filing.facts.identity) === filing);
    for (let racesLeft = 2 * waiting.length; waiting.length > 0; ) {
      try {
        for (const [identity, result] of await this.#insert(waiting)) results.set(identity, result);
        waiting = waiting.filter(({ facts }) => !results.has(facts.identity));
      } catch (error) {
        // Another process took a slot meanwhile. Nothing was inserted, and the next try sees that slot as taken.
        const isLostRace =
          error instanceof postgres.PostgresError && [UNIQUE_VIOLATION, DEADLOCK].includes(error.code);
        if (!isLostRace || racesLeft-- === 0) throw error;
      }
    }
    return filings.map((filing) => {
      const { identity } = filing.facts;
      const { isNew = false, obstacles = [] } = results.get(identity) ?? {};
      return { isNew: isNew && firsts.get(identity) === filing, obstacles };
    });
  }

  #insert(filings: NewFiling[]): Promise<Map<string, Insertion>> {
    // Only a new version of another record has anything to announce. The rest need just one statement.
    if (!filings.some(({ facts }) => facts.version)) return insert(this.pool, filings);
    return inTransaction(this.pool, async (sql) => {
      const results = await insert(sql, filings);
      await announceVersions(
        sql,
        filings.map(({ facts }) => facts).filter(({ identity }) => results.get(identity)?.isNew),
      );
      return results;
    });
  }
}

/** The filings that claim a slot which an earlier one of the group claims too. */
function rivalsIn(filings: NewFiling[]): Set<NewFiling> {
  const claimed = new Set<string>();
  const rivals = new Set<NewFiling>();
  for (const filing of filings) {
    const slots = filing.facts.claims.map(({ slot }) => slot);
    if (slots.some((slot) => claimed.has(slot))) rivals.add(filing);
    else for (const slot of slots) claimed.add(slot);
  }
  return rivals;
}

/** A filing that was not inserted. */
interface LeftOut {
  identity: string;
  isLapsed: boolean;
  isOrphan: boolean;
  takenSlots: string[];
}

/** The bytes go as one value, which is cut up again there: array syntax costs both sides more than the insert does. */
const bulkOf = (filings: NewFiling[]) =>
  Buffer.concat(
    filings.flatMap(({ facts, entry, note }) => [
      Buffer.from(facts.address + facts.identity, "hex"),
      entry,
      note,
      facts.record,
    ]),
  ).toString("base64");

function detailsOf(filings: NewFiling[], rivals: Set<NewFiling>) {
  let end = 1;
  return filings.map((filing) => {
    const { facts, note, link } = filing;
    const start = end;
    end += 96 + note.length + facts.record.length;
    const [partyA, partyB] = listedParties(facts);
    return {
      start,
      note_length: note.length,
      record_length: facts.record.length,
      filed_at: filing.filedAt,
      kind: facts.kind,
      visibility: facts.visibility,
      party_a: partyA,
      party_b: partyB,
      series: facts.version?.series,
      history: facts.version?.history,
      token_id: filing.tokenId ?? undefined,
      file_by: facts.fileBy,
      slots: facts.claims.length > 0 ? facts.claims.map(({ slot }) => slot) : undefined,
      is_rival: rivals.has(filing) || undefined,
      readers: filing.readers,
      agreement_id: link?.agreementId,
      author: link?.author,
      number: link?.number,
    };
  });
}

/** One statement. PostgreSQL sets up each of its parts every time, so it has only those that some filing needs. */
function insertRows(sql: Sql, bulk: string, details: ReturnType<typeof detailsOf>) {
  const has = (name: keyof (typeof details)[number]) => details.some((row) => row[name] !== undefined);
  const isLapsed = has("file_by") ? sql`coalesce(file_by < (select hold_offer_cutoff()), false)` : sql`false`;
  // The lock keeps the agreement from being erased until its new statement can be erased with it.
  const isOrphan = has("agreement_id")
    ? sql`agreement_id is not null and not exists (
        select from filings where id = agreement_id and length(record) > 0 for share)`
    : sql`false`;
  const takenSlots = has("slots")
    ? sql`array(select hex from unnest(slots) as hex where (select true from claims where slot = decode(hex, 'hex')))`
    : sql`'{}'::text[]`;
  const otherInserts = [
    has("slots") &&
      sql`, claimed as (insert into claims select decode(hex, 'hex') from filed, unnest(slots) as hex order by 1)`,
    has("agreement_id") &&
      sql`, chained as (
        insert into statements select id, agreement_id, author, number from filed where agreement_id is not null)`,
    has("series") &&
      sql`, versions as (
        insert into receipt_versions select address, decode(series, 'hex'), decode(history, 'hex') from filed
        where series is not null)`,
    has("token_id") &&
      sql`, counted as (
        insert into token_filings select token_id, left(filed_at, 7), count(*) from filed
        where token_id is not null group by 1, 2 order by 1, 2
        on conflict (token_id, month) do update set filings = token_filings.filings + excluded.filings)`,
  ];
  return sql<LeftOut[]>`
    with given as materialized (
      select g.*, substring(bulk, start, 32) as address, substring(bulk, start + 32, 32) as identity,
        substring(bulk, start + 64, 32) as entry, substring(bulk, start + 96, note_length) as note,
        substring(bulk, start + 96 + note_length, record_length) as record,
        ${isLapsed} as is_lapsed, ${isOrphan} as is_orphan, ${takenSlots} as taken_slots
      from decode(${bulk}::text, 'base64') as bulk, json_to_recordset(${JSON.stringify(details)}::text::json) as g (
        start int, note_length int, record_length int, filed_at text, kind text, visibility text, party_a text,
        party_b text, series text, history text, token_id int, file_by timestamptz, slots text[], is_rival boolean,
        readers jsonb, agreement_id bigint, author smallint, number int)
    ), inserted as (
      insert into filings (filed_at, address, identity, kind, visibility, party_a, party_b, note, record)
      select filed_at::timestamptz, address, identity, kind, visibility, party_a, party_b, note, record from given
      where is_rival is null and not is_lapsed and not is_orphan and taken_slots = '{}'
      on conflict do nothing returning id, identity
    ), filed as not materialized (
      select * from inserted join given using (identity)
    ), queued as (
      insert into unsealed (filing_id, entry, readers, writer) select id, entry, readers, ${WRITER_VERSION}::int from filed
    ) ${otherInserts.map((part) => part || sql``)}
    select encode(identity, 'hex') as identity, is_lapsed, is_orphan, taken_slots
    from given where identity not in (select identity from inserted)`;
}

/** By identity. A rival is not inserted, and has a result only if it met an obstacle. */
async function insert(sql: Sql, filings: NewFiling[]): Promise<Map<string, Insertion>> {
  const rivals = rivalsIn(filings);
  // One order in every process, so that two groups with shared records cannot deadlock.
  const sorted = filings.toSorted((a, b) => (a.facts.identity < b.facts.identity ? -1 : 1));
  const rows = await insertRows(sql, bulkOf(sorted), detailsOf(sorted, rivals));
  const leftOut = new Map(rows.map((row) => [row.identity, row]));
  const results = new Map<string, Insertion>();
  for (const filing of filings) {
    const { identity, claims } = filing.facts;
    const row = leftOut.get(identity);
    const obstacles = row ? obstaclesIn(row, claims) : [];
    if (obstacles.length > 0 || !rivals.has(filing)) results.set(identity, { isNew: !row, obstacles });
  }
  return results;
}

function obstaclesIn({ isLapsed, isOrphan, takenSlots }: LeftOut, claims: Claim[]): Obstacle[] {
  const obstacles: Obstacle[] = claims
    .filter(({ slot }) => takenSlots.includes(slot))
    .map(({ code }) => code);
  if (isLapsed) obstacles.unshift("offer_lapsed");
  if (isOrphan) obstacles.unshift("unknown_agreement");
  return obstacles;
}
