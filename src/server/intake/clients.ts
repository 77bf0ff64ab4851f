import { createHmac } from "node:crypto";
import type { Redis } from "ioredis";
import ipaddr from "ipaddr.js";
import { LRUCache } from "lru-cache";
import { RateLimiterMemory, RateLimiterRedis } from "rate-limiter-flexible";
import { grouped } from "../store/grouped.js";
import { Failure } from "./failure.js";

/** Who is asking, as the transport knows them. */
export interface Caller {
  /** An IP address. */
  address: string;
  /** This call has already been counted against the rate limit. */
  isCounted?: boolean;
}

/** An IPv6 subscriber has a whole /64 to choose from. */
const networkOf = (address: string) => Uint8Array.from(ipaddr.process(address).toByteArray().slice(0, 8));

/** Tells clients apart and limits their rate. Outside this class a client is a keyed hash, never an address. */
export class Clients {
  readonly #names = new LRUCache<string, string>({ max: 10_000 });
  readonly #limiter: RateLimiterMemory | RateLimiterRedis;

  constructor(
    /** Requests a minute for each client, or zero for no limit. */
    private readonly rateLimit: number,
    private readonly secret: Uint8Array,
    shared?: { redis: Redis; prefix: string },
  ) {
    const rule = { points: rateLimit, duration: 60 };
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

  /** Returns the client's name, or throws a 429. */
  async admit({ address, isCounted }: Caller): Promise<string> {
    const name = this.#nameOf(address);
    const waitMs = this.rateLimit > 0 && !isCounted ? await this.#count(name) : undefined;
    if (waitMs === undefined) return name;
    throw new Failure(
      429,
      "rate_limited",
      `The limit is ${this.rateLimit} requests a minute.`,
      Math.ceil(waitMs / 1000),
    );
  }

  /** How long a request over the limit must wait. One client's simultaneous requests cost one call to Redis. */
  readonly #count = grouped(async (names: string[]) => {
    const counted = [...new Set(names)].map(async (name) => {
      const requests = names.filter((each) => each === name).length;
      const { consumedPoints, msBeforeNext } = await this.#limiter.penalty(name, requests);
      return [name, { before: consumedPoints - requests, msBeforeNext }] as const;
    });
    const counts = new Map<string, { before: number; msBeforeNext: number }>(await Promise.all(counted));
    return names.map((name) => {
      const count = counts.get(name);
      return count && ++count.before > this.rateLimit ? count.msBeforeNext : undefined;
    });
  });

  #nameOf(address: string): string {
    const known = this.#names.get(address);
    if (known) return known;
    const name = createHmac("sha256", this.secret).update(networkOf(address)).digest().toString("hex", 0, 12);
    this.#names.set(structuredClone(address), name);
    return name;
  }
}
