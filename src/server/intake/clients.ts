import { createHmac } from "node:crypto";
import type { Redis } from "ioredis";
import ipaddr from "ipaddr.js";
import { LRUCache } from "lru-cache";
import { RateLimiterMemory, RateLimiterRedis } from "rate-limiter-flexible";
import { grouped } from "../store/grouped.js";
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
  readonly #limiter: RateLimiterMemory | RateLimiterRedis;

  constructor(
    private readonly settings: ClientSettings,
    private readonly tokens: Tokens,
    private readonly secret: Uint8Array,
    shared?: { redis: Redis; prefix: string },
  ) {
    const rule = { points: settings.rateLimit, duration: 60 };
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
    const { before, msBeforeNext } = await this.#addCalls({ name, calls });
    if (before + calls <= rateLimit) return { allowed: calls };
    const why = `The limit is ${rateLimit} requests a minute.`;
    return {
      allowed: Math.max(0, rateLimit - before),
      refusal: new Failure(429, "rate_limited", why, Math.ceil(msBeforeNext / 1000)),
    };
  }

  /** Gives the client's earlier calls in this minute. Its simultaneous calls cost one request to Redis. */
  readonly #addCalls = grouped(async (group: { name: string; calls: number }[]) => {
    const totals = new Map<string, number>();
    const earlierInGroup = group.map(({ name, calls }) => {
      const earlier = totals.get(name) ?? 0;
      totals.set(name, earlier + calls);
      return earlier;
    });
    const counted = new Map([...totals].map(([name, total]) => [name, this.#limiter.penalty(name, total)]));
    return Promise.all(
      group.map(async ({ name }, i) => {
        const { consumedPoints = 0, msBeforeNext = 0 } = (await counted.get(name)) ?? {};
        return { before: consumedPoints - (totals.get(name) ?? 0) + (earlierInGroup[i] ?? 0), msBeforeNext };
      }),
    );
  });

  #nameOf(address: string): string {
    const known = this.#names.get(address);
    if (known) return known;
    const name = createHmac("sha256", this.secret).update(networkOf(address)).digest().toString("hex", 0, 12);
    this.#names.set(structuredClone(address), name);
    return name;
  }
}
