// What the deliver job reads from the outbox, and writes to it.
import type { Kind } from "../../core/records/format.js";
import type { Sql } from "./database.js";
import type { RecordEvent } from "./subscriptions.js";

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
