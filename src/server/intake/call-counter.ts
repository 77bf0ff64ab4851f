import type { Redis } from "ioredis";
import { RateLimiterMemory, RateLimiterRedis } from "rate-limiter-flexible";
import { grouped } from "../store/grouped.js";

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

/** Counts each client's calls in a minute, across all the processes that share a Redis. */
export class CallCounter {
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

  /** A client's simultaneous calls cost one request to Redis. */
  readonly count = grouped(async (group: Calls[]): Promise<Counted[]> => {
    const counted = new Array<Counted>(group.length);
    const countFor = async (client: string) => {
      const own = [...group.entries()].filter(([, { name }]) => name === client);
      const total = own.reduce((sum, [, { calls }]) => sum + calls, 0);
      const { consumedPoints, msBeforeNext } = await this.#limiter.penalty(client, total);
      let used = consumedPoints - total;
      for (const [place, { calls, limit }] of own) {
        counted[place] = { allowed: Math.max(0, Math.min(calls, limit - used)), msLeft: msBeforeNext };
        used += calls;
      }
    };
    await Promise.all([...new Set(group.map(({ name }) => name))].map(countFor));
    return counted;
  });
}
