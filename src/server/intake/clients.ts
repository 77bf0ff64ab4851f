// Tells clients apart, and limits how often each may call.

import { createHmac } from "node:crypto";
import type { Redis } from "ioredis";
import ipaddr from "ipaddr.js";
import { LRUCache } from "lru-cache";
import { RateLimiterMemory, RateLimiterRedis } from "rate-limiter-flexible";
import { grouped } from "../../core/base/grouped.js";
import { TOKEN_PREFIX, type Tokens } from "../store/tokens.js";
import { Failure } from "./failure.js";

/** Who is asking, as the transport knows them. */
export interface Caller {
  /** An IP address. */
  address: string;
  /** The bearer token that came with the call. */
  token?: string;
  /** This call has already been counted against the rate limit. */
  isCounted?: boolean;
}

/** Whom a call is counted against: a token if it has a valid one, and otherwise its network. */
export interface Client {
  name: string;
  tokenId?: number | null;
}

type LimitedClient = Client & { rateLimit: number };

export interface Purpose {
  isFiling: boolean;
}

export interface ClientSettings {
  /** Requests a minute for each client, or zero for no limit. */
  rateLimit: number;
  requireToken: boolean;
}

/** An IPv6 subscriber has a whole /64 to choose from. */
const networkOf = (address: string) => Uint8Array.from(ipaddr.process(address).toByteArray().slice(0, 8));

/** Tells clients apart and limits their rate. Outside this class a network is known by a keyed hash, never by its address. */
export class Clients {
  readonly #names = new LRUCache<string, string>({ max: 10_000 });
  readonly #counter: CallCounter;

  constructor(
    private readonly settings: ClientSettings,
    private readonly tokens: Tokens,
    private readonly secret: Uint8Array,
    shared?: SharedCounts,
  ) {
    this.#counter = new CallCounter(shared);
  }

  /** Throws 401 if the caller may not file. For any other call, a token that is not valid is ignored. */
  async identify({ address, token }: Caller, { isFiling }: Purpose): Promise<LimitedClient> {
    const { rateLimit, requireToken } = this.settings;
    const isOurs = token?.startsWith(TOKEN_PREFIX);
    const valid = token && isOurs ? await this.tokens.ifValid(token) : undefined;
    if (valid)
      return { name: `token-${valid.id}`, tokenId: valid.id, rateLimit: valid.rateLimit ?? rateLimit };
    if (!isFiling || !(requireToken || isOurs)) return { name: this.#nameOf(address), rateLimit };
    const why = token
      ? "The token is not known to this service, or has been revoked."
      : "This service files records only for its customers. Send your token in the header Authorization: Bearer TOKEN.";
    throw new Failure(401, "unauthorized", why);
  }

  /** Identifies the caller and counts its call. Throws 429 past its rate limit. */
  async admit(caller: Caller, purpose: Purpose): Promise<Client> {
    const client = await this.identify(caller, purpose);
    const { refusal } = await this.count(client, caller.isCounted ? 0 : 1);
    if (refusal) throw refusal;
    return client;
  }

  /** Counts some calls. Gives how many of them are within the client's limit, and the answer for the rest. */
  async count(
    { name, rateLimit }: LimitedClient,
    calls: number,
  ): Promise<{ allowed: number; refusal?: Failure }> {
    if (rateLimit === 0 || calls === 0) return { allowed: calls };
    const { allowed, msLeft } = await this.#counter.count({ name, calls, limit: rateLimit });
    if (allowed === calls) return { allowed };
    const why = `The limit is ${rateLimit} requests a minute.`;
    return { allowed, refusal: new Failure(429, "rate_limited", why, Math.ceil(msLeft / 1000)) };
  }

  #nameOf(address: string): string {
    const known = this.#names.get(address);
    if (known) return known;
    const name = createHmac("sha256", this.secret).update(networkOf(address)).digest().toString("hex", 0, 12);
    this.#names.set(structuredClone(address), name);
    return name;
  }
}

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
