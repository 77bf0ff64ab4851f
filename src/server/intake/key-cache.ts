import { LRUCache } from "lru-cache";
import { messageOf } from "../../core/base/display.js";
import { sha256Hex } from "../../core/base/platform.js";
import type { Kind } from "../../core/records/format.js";
import type { FetchKeys } from "../../net/key-fetcher.js";
import { Capacity } from "./capacity.js";
import type { KeysAt } from "./check.js";
import { type Charge, FetchBudget, locationOf } from "./fetch-budget.js";

export const KEY_CACHE = { successSeconds: 60, failureSeconds: 1, fetchesAtOnce: 512 };
/** Spread out, so that keys which were fetched together are not all refreshed together. A slow fetch still ends in time. */
const REFRESH = { afterMs: 35_000, spreadMs: 15_000, againMs: 5000 };
export const GIVEN_UP = "it was slow while the service was busy";

export interface FetchedKeys extends KeysAt {
  /** RFC 3339, for the filing note. */
  seenAt: string;
  /** By `performance.now`, which a change of the system's clock does not move. */
  fetchedAt: number;
  refreshAt: number;
  /** Called when a filing relies on these keys, which shows that the URL is a real party's. */
  markUsed(): void;
}

export type KeyAnswer = FetchedKeys | { keys?: undefined; cause: string };

interface KeyRequest {
  client: string;
  /** Keys that were fetched before this are fetched again. */
  notBefore?: number;
  /** Ends a wait for the budget. A fetch that has begun goes on, since others may want it. */
  signal?: AbortSignal;
}

/** A URL that filings have relied on is a real party's, so its fetches are not counted. */
const FREE: Charge = { refund() {}, keep() {} };

export class KeyCache {
  readonly #answers = new LRUCache<string, KeyAnswer>({
    max: 20_000,
    maxSize: 16 * 1024 * 1024,
    ttlResolution: 0,
  });
  readonly #usedByFilings = new LRUCache<string, true>({ max: 50_000 });
  readonly #inProgress = new Map<string, Promise<KeyAnswer>>();
  readonly #sockets = new Capacity(KEY_CACHE.fetchesAtOnce);
  readonly #budget = new FetchBudget();

  constructor(private readonly fetchKeys: FetchKeys) {}

  /** A key that filings rely on is fetched again shortly before it expires, so that a busy party never waits for it. */
  peek(kind: Kind, url: string): KeyAnswer | undefined {
    const name = nameOf(kind, url);
    const answer = this.#answers.get(name);
    if (
      answer?.keys &&
      performance.now() >= answer.refreshAt &&
      this.#usedByFilings.has(name) &&
      !this.#inProgress.has(name)
    ) {
      answer.refreshAt = performance.now() + REFRESH.againMs;
      void this.#fetchOnce(name, () => this.#fetch(kind, url, "refresh", () => {}), { isRefresh: true });
    }
    return answer;
  }

  /** Never rejects. */
  async get(kind: Kind, url: string, { client, notBefore = 0, signal }: KeyRequest): Promise<KeyAnswer> {
    const name = nameOf(kind, url);
    const known = this.#known(name, notBefore);
    if (known) return known;
    const charge = this.#usedByFilings.get(name)
      ? FREE
      : await this.#budget.charge(client, locationOf(kind, url), signal);
    // Another request may have started the same fetch while this one waited for the budget.
    const shared = this.#known(name, notBefore);
    if (shared) {
      charge?.refund();
      return shared;
    }
    if (!charge) return { cause: "its host has been asked too often in the last few seconds" };

    const markUsed = () => {
      if (this.#usedByFilings.has(name)) return;
      this.#usedByFilings.set(name, true);
      charge.refund();
    };
    const answer = await this.#fetchOnce(name, () => this.#fetch(kind, url, client, markUsed));
    if (!answer.keys) charge.keep();
    return answer;
  }

  async #fetchOnce(
    name: string,
    fetch: () => Promise<KeyAnswer>,
    { isRefresh = false } = {},
  ): Promise<KeyAnswer> {
    const fetching = fetch();
    this.#inProgress.set(name, fetching);
    const answer = await fetching;
    this.#inProgress.delete(name);
    // After a failed refresh, the keys that we have last until they expire.
    if (isRefresh && !answer.keys) return answer;
    const seconds = answer.keys ? KEY_CACHE.successSeconds : KEY_CACHE.failureSeconds;
    this.#answers.set(name, answer, { ttl: seconds * 1000, size: JSON.stringify(answer).length });
    return answer;
  }

  #known(name: string, notBefore: number): KeyAnswer | Promise<KeyAnswer> | undefined {
    const cached = this.#answers.get(name);
    return cached && (!cached.keys || cached.fetchedAt >= notBefore) ? cached : this.#inProgress.get(name);
  }

  async #fetch(kind: Kind, url: string, client: string, markUsed: () => void): Promise<KeyAnswer> {
    const giveUp = new AbortController();
    const socket = this.#sockets.reserve(1, () => giveUp.abort(new Error(GIVEN_UP)), client);
    try {
      // A copy, since a string cut from a document would keep the whole document in memory.
      const keys = structuredClone(await this.fetchKeys(kind, url, giveUp.signal));
      const fetchedAt = performance.now();
      const refreshAt = fetchedAt + REFRESH.afterMs + Math.random() * REFRESH.spreadMs;
      const fingerprint = sha256Hex(JSON.stringify(keys));
      return { keys, fingerprint, seenAt: new Date().toISOString(), fetchedAt, refreshAt, markUsed };
    } catch (error) {
      return { cause: messageOf(error) };
    } finally {
      socket.release();
    }
  }
}

/** A long URL is hashed, so that it takes no more room than a short one. */
const nameOf = (kind: Kind, url: string) => `${kind} ${url.length > 128 ? sha256Hex(url) : url}`;
