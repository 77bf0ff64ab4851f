// Subscriptions, the events that put deliveries in the outbox, and the outbox.
//
// An event and a new subscription take a common lock before either looks for the other. So whichever commits second
// sees the first, and the subscriber hears of the event exactly once.
import { fromHex } from "../../core/base/encoding.js";
import type { Kind, RecordFacts } from "../../core/records/format.js";
import { type Database, type Fragment, inTransaction, type Sql } from "./database.js";
import { Filings, historiesAgree, lockFiling } from "./filings.js";

export const SUBSCRIPTIONS_PER_RECORD = 4;

type RecordEvent = "anchored" | "superseded" | "contradicted";

interface NewSubscription {
  url: string;
  host: string;
  secret: string;
  recordUrl: string;
}

/** "hook", to keep these advisory locks apart from all others. */
const LOCK_SPACE = 0x686f6f6b;
const ANCHORS_LOCK = 0;
const lockOfSeries = (series: string) => Number.parseInt(series.slice(0, 8), 16) | 1;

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

export const DELIVERY = {
  /** How long a receiver has to answer. */
  seconds: 10,
  days: 3,
};
/** After this long, a worker that claimed a delivery is taken to have died. */
const CLAIM_SECONDS = DELIVERY.seconds + 5;

export interface Delivery {
  id: string;
  subscriptionId: number;
  url: string;
  secret: string;
  kind: Kind;
  event: RecordEvent;
  address: string;
  recordUrl: string;
  happenedAt: Date;
  attempts: number;
  isLastAttempt: boolean;
}

export class Deliveries {
  constructor(private readonly sql: Sql) {}

  /** The hosts that have deliveries due or being sent. Those that have not failed come first. */
  async dueHosts(limit: number): Promise<{ host: string; count: number }[]> {
    const { sql } = this;
    // A row that was changed in the future dates from before the clock was set back, so its times mean nothing.
    return sql<{ host: string; count: number }[]>`
      with reset as (
        update deliveries set due_at = now(), changed_at = now(), is_claimed = false, happened_at = least(happened_at, now())
        where changed_at > now() + interval '1 second'
      )
      select host, count(*) from deliveries where due_at <= now()
      group by host order by min(attempts), min(due_at) limit ${limit}`;
  }

  /** Takes the next delivery to this host that no other worker is sending. */
  async claim(host: string): Promise<Delivery | undefined> {
    const [delivery] = await this.sql<Delivery[]>`
      with claimed as (
        update deliveries set is_claimed = true, changed_at = now() where id = (
          select id from deliveries where host = ${host} and due_at <= now()
            and not (is_claimed and changed_at > now() - make_interval(secs => ${CLAIM_SECONDS}))
          order by attempts, due_at limit 1 for update skip locked)
        returning *
      )
      select d.id, d.subscription_id, s.url, s.secret, f.kind, d.event, encode(f.address, 'hex') as address, s.record_url,
        d.happened_at, d.attempts, d.happened_at + make_interval(days => ${DELIVERY.days}) <= now() as is_last_attempt
      from claimed d join subscriptions s on s.id = d.subscription_id join filings f on f.id = s.filing_id`;
    return delivery;
  }

  async postpone({ id }: Delivery, waitSeconds: number): Promise<void> {
    await this.sql`
      update deliveries set is_claimed = false, changed_at = now(), attempts = attempts + 1,
        due_at = least(now() + make_interval(secs => ${waitSeconds}), happened_at + make_interval(days => ${DELIVERY.days}))
      where id = ${id}`;
  }

  /** For a worker that is stopping. The attempt does not count. */
  async unclaim({ id }: Delivery): Promise<void> {
    await this.sql`update deliveries set is_claimed = false where id = ${id}`;
  }

  async remove({ id }: Delivery): Promise<void> {
    await this.sql`delete from deliveries where id = ${id}`;
  }

  /** Removes its other deliveries too. */
  async unsubscribe({ subscriptionId }: Delivery): Promise<void> {
    await this.sql`delete from subscriptions where id = ${subscriptionId}`;
  }
}
