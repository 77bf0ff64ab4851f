// Subscriptions, and the events that put deliveries in the outbox.
//
// An event and a new subscription take a common lock before either looks for the other. So whichever commits second
// sees the first, and the subscriber hears of the event exactly once.
import { fromHex } from "../../core/base/encoding.js";
import type { RecordFacts } from "../../core/records/format.js";
import { type Database, type Fragment, inTransaction, type Sql } from "./database.js";
import { Filings, historiesAgree, lockFiling } from "./filings.js";

export const SUBSCRIPTIONS_PER_RECORD = 4;

export type RecordEvent = "anchored" | "superseded" | "contradicted";

interface NewSubscription {
  url: string;
  host: string;
  secret: string;
  recordUrl: string;
}

/** "hook", to keep these advisory locks apart from all others. */
const LOCK_SPACE = 0x686f6f6b;
const ANCHORS_LOCK = 0;
const lockOfSeries = (series: Uint8Array) => new DataView(series.buffer, series.byteOffset).getInt32(0) | 1;

export class Subscriptions {
  constructor(private readonly pool: Database["sql"]) {}

  /** What has already happened to the record becomes due at once. */
  add(
    { address, version }: RecordFacts,
    { url, host, secret, recordUrl }: NewSubscription,
  ): Promise<"added" | "over_limit" | "not_on_file"> {
    return inTransaction(this.pool, async (sql) => {
      const filingId = await lockFiling(sql, address);
      if (filingId === undefined) return "not_on_file";
      await sql`select pg_advisory_xact_lock_shared(${LOCK_SPACE}::int, ${ANCHORS_LOCK}::int)`;
      if (version)
        await sql`select pg_advisory_xact_lock(${LOCK_SPACE}::int, ${lockOfSeries(version.series)}::int)`;

      const [added] = await sql<{ id: number; isAnchored: boolean | null }[]>`
        insert into subscriptions (filing_id, url, host, secret, record_url)
        select ${filingId}, ${url}, ${host}, ${secret}, ${recordUrl}
        where (select count(*) from subscriptions where filing_id = ${filingId}) < ${SUBSCRIPTIONS_PER_RECORD}
        returning id, (
          select anchored from proofs where size > (select index from log_entries where filing_id = ${filingId})
          order by size limit 1
        ) as is_anchored`;
      if (!added) return "over_limit";

      const relatives = version && (await new Filings(sql).relativesOf(address));
      const past: RecordEvent[] = [];
      if (added.isAnchored) past.push("anchored");
      if (relatives?.supersededBy.length) past.push("superseded");
      if (relatives?.conflictsWith.length) past.push("contradicted");
      if (past.length > 0)
        await enqueue(sql, sql`select ${added.id}::bigint, ${host}, unnest(${past}::text[])`);
      return "added";
    });
  }
}

const enqueue = (sql: Sql, rows: Fragment) =>
  sql`insert into deliveries (subscription_id, host, event) ${rows}`;

/** To be called in the transaction that gives these entries their block, or a new block after a reorganisation. */
export async function announceAnchor(
  sql: Sql,
  { firstIndex, size }: { firstIndex: number; size: number },
): Promise<void> {
  await sql`select pg_advisory_xact_lock(${LOCK_SPACE}::int, ${ANCHORS_LOCK}::int)`;
  await enqueue(
    sql,
    sql`select s.id, s.host, 'anchored' from subscriptions s join log_entries e using (filing_id)
      where e.index >= ${firstIndex} and e.index < ${size} for key share of s`,
  );
}

/** To be called in the transaction that files these records. It tells of the versions that they extend or contradict. */
export async function announceVersions(
  sql: Sql,
  filed: Pick<RecordFacts, "address" | "version">[],
): Promise<void> {
  const locks = filed.flatMap(({ version }) => (version ? [lockOfSeries(version.series)] : []));
  if (locks.length === 0) return;
  await sql`
    select pg_advisory_xact_lock_shared(${LOCK_SPACE}::int, lock)
    from unnest(${locks.sort((a, b) => a - b)}::int[]) as lock`;
  const agree = historiesAgree(sql);
  await enqueue(
    sql,
    sql`select s.id, s.host, case when ${agree} then 'superseded' else 'contradicted' end
      from receipt_versions other join receipt_versions own using (series)
        join subscriptions s on s.filing_id = (select id from filings where address = own.address)
      where other.address = any(${filed.map(({ address }) => fromHex(address))}::bytea[])
        and (not ${agree} or length(other.history) > length(own.history))
      for key share of s`,
  );
}
