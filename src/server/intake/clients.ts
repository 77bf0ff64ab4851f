import { createHmac } from "node:crypto";
import ipaddr from "ipaddr.js";
import { LRUCache } from "lru-cache";
import { TOKEN_PREFIX, type Tokens } from "../store/tokens.js";
import { CallCounter, type SharedCounts } from "./call-counter.js";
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

interface Purpose {
  isFiling: boolean;
}

interface ClientSettings {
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
