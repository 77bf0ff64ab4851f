import type { Redis } from "ioredis";
import { LRUCache } from "lru-cache";
import { RateLimiterMemory, RateLimiterRedis } from "rate-limiter-flexible";
import { grouped } from "../../core/base/grouped.js";

export interface SharedCounts {
  redis: Redis;
  prefix: string;
}

interface Calls {
  /** The client's. */
  name: string;
  calls: number;
  /** Calls a minute. */
  limit: number;
}

interface Counted {
  /** How many of the calls are within the limit. */
  allowed: number;
  /** Until the client's minute ends. */
  msLeft: number;
}

/** Calls that have been counted within the limit, and not made yet. */
interface Credit {
  calls: number;
  /** By `performance.now`. */
  endsAt: number;
}

/**
 * A client with a high limit has some calls counted ahead, so that most of its calls need not go to Redis.
 * That saves about 4% of a filing's processor time.
 */
const callsAhead = (limit: number) => Math.min(Math.floor(limit / 1000), 256);

function spend(credit: Credit, calls: number): Counted {
  const allowed = Math.min(calls, credit.calls);
  credit.calls -= allowed;
  return { allowed, msLeft: credit.endsAt - performance.now() };
}

/** Counts each client's calls in a minute, across all the processes that share a Redis. */
export class CallCounter {
  readonly #credits = new LRUCache<string, Credit>({ max: 10_000 });
  readonly #limiter: RateLimiterMemory | RateLimiterRedis;

  constructor(shared?: SharedCounts) {
    // Limits differ between clients, so the library only counts.
    const rule = { points: 0, duration: 60 };
    // While Redis is down, each process counts for itself.
    const local = new RateLimiterMemory(rule);
    this.#limiter = shared
      ? new RateLimiterRedis({
          ...rule,
          storeClient: shared.redis,
          keyPrefix: `${shared.prefix}:rate`,
          insuranceLimiter: local,
          rejectIfRedisNotReady: true,
        })
      : local;
  }

  count(asked: Calls): Counted | Promise<Counted> {
    const credit = this.#creditOf(asked.name);
    return credit.calls >= asked.calls ? spend(credit, asked.calls) : this.#countTogether(asked);
  }

  #creditOf(name: string): Credit {
    const credit = this.#credits.get(name);
    return credit && credit.endsAt > performance.now() ? credit : { calls: 0, endsAt: 0 };
  }

  /** A client's simultaneous calls cost one request to Redis. */
  readonly #countTogether = grouped((group: Calls[]) => {
    const totals = new Map<string, number>();
    for (const { name, calls } of group) totals.set(name, (totals.get(name) ?? 0) + calls);
    const credits = new Map<string, Promise<Credit>>();
    return Promise.all(
      group.map(({ name, calls, limit }) => {
        const credit = credits.get(name) ?? this.#creditFor({ name, calls: totals.get(name) ?? 0, limit });
        credits.set(name, credit);
        return credit.then((credit) => spend(credit, calls));
      }),
    );
  });

  /** Gives credit for these calls alone, and keeps what is left over. */
  async #creditFor({ name, calls, limit }: Calls): Promise<Credit> {
    const held = this.#creditOf(name);
    const fromHeld = spend(held, calls).allowed;
    if (fromHeld === calls) return { calls, endsAt: held.endsAt };
    const [askedAt, wanted] = [performance.now(), calls - fromHeld + callsAhead(limit)];
    const { consumedPoints, msBeforeNext } = await this.#limiter.penalty(name, wanted);
    const granted = Math.max(0, wanted - Math.max(0, consumedPoints - limit));
    const [all, endsAt] = [fromHeld + granted, askedAt + msBeforeNext];
    if (all > calls) this.#credits.set(name, { calls: all - calls, endsAt });
    return { calls: Math.min(all, calls), endsAt };
  }
}
