import { LRUCache } from "lru-cache";
import { messageOf } from "../../core/base/display.js";
import { sha256Hex } from "../../core/base/platform.js";
import { hostOf } from "../../core/records/agreement/definitions.js";
import type { Kind, PublishedKey } from "../../core/records/format.js";
import type { FetchKeys } from "../../net/key-fetcher.js";
import { FetchBudget } from "./fetch-budget.js";
import { MemoryBudget } from "./memory-budget.js";

export const KEY_CACHE = { successSeconds: 60, failureSeconds: 1, fetchesAtOnce: 512 };
export const GIVEN_UP = "it was slow while the service was busy";

export interface FetchedKeys {
  keys: PublishedKey[];
  /** RFC 3339, for the filing note. */
  seenAt: string;
  /** By `performance.now`, which a change of the system's clock does not move. */
  fetchedAt: number;
  /** Called when a filing relies on these keys, which shows that the URL is a real party's. */
  markUsed(): void;
}

export type KeyAnswer = FetchedKeys | { keys?: undefined; cause: string };

export class KeyCache {
  readonly #answers = new LRUCache<string, KeyAnswer>({
    max: 20_000,
    maxSize: 16 * 1024 * 1024,
    ttlResolution: 0,
  });
  readonly #usedByFilings = new LRUCache<string, true>({ max: 50_000 });
  readonly #inProgress = new Map<string, Promise<KeyAnswer>>();
  readonly #sockets = new MemoryBudget(KEY_CACHE.fetchesAtOnce);
  readonly #budget = new FetchBudget();

  constructor(private readonly fetchKeys: FetchKeys) {}

  peek(kind: Kind, url: string): KeyAnswer | undefined {
    return this.#answers.get(nameOf(kind, url));
  }

  /** Never rejects. Keys that were fetched before `notBefore` are fetched again. */
  async get(kind: Kind, url: string, client: string, notBefore = 0): Promise<KeyAnswer> {
    const name = nameOf(kind, url);
    const cached = this.#answers.get(name);
    if (cached && (!cached.keys || cached.fetchedAt >= notBefore)) return cached;
    const shared = this.#inProgress.get(name);
    if (shared) return shared;

    const refund = this.#usedByFilings.get(name) ? () => {} : this.#budget.charge(client, keyHostOf(url));
    if (!refund) return { cause: "its host has been asked too often in the last few seconds" };
    const fetching = this.#fetch(kind, url, () => {
      if (this.#usedByFilings.has(name)) return;
      this.#usedByFilings.set(name, true);
      refund();
    });
    this.#inProgress.set(name, fetching);
    const answer = await fetching;
    this.#inProgress.delete(name);
    const seconds = answer.keys ? KEY_CACHE.successSeconds : KEY_CACHE.failureSeconds;
    this.#answers.set(name, answer, { ttl: seconds * 1000, size: JSON.stringify(answer).length });
    return answer;
  }

  async #fetch(kind: Kind, url: string, markUsed: () => void): Promise<KeyAnswer> {
    const giveUp = new AbortController();
    const socket = this.#sockets.reserve(1, () => giveUp.abort(new Error(GIVEN_UP)));
    try {
      // A copy, since a string cut from a document would keep the whole document in memory.
      const keys = structuredClone(await this.fetchKeys(kind, url, giveUp.signal));
      return { keys, seenAt: new Date().toISOString(), fetchedAt: performance.now(), markUsed };
    } catch (error) {
      return { cause: messageOf(error) };
    } finally {
      socket.release();
    }
  }
}

/** A bounded copy, since a string cut from a record would keep the whole record in memory. */
export const keyHostOf = (url: string): string => structuredClone(hostOf(url).slice(-255));

/** Hashed, so that a long URL takes no more room than a short one, and holds no record in memory. */
const nameOf = (kind: Kind, url: string) => sha256Hex(`${kind} ${url}`);
