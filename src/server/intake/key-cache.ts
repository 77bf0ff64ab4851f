import { LRUCache } from "lru-cache";
import { messageOf } from "../../core/base/display.js";
import { sha256Hex } from "../../core/base/platform.js";
import { hostOf } from "../../core/records/agreement/definitions.js";
import type { Kind, PublishedKey } from "../../core/records/format.js";
import type { FetchKeys } from "../../net/key-fetcher.js";
import { FetchBudget } from "./fetch-budget.js";
import { MemoryBudget } from "./memory-budget.js";

export const KEY_CACHE = { successSeconds: 60, failureSeconds: 1, fetchesAtOnce: 512 };

export interface Sighting {
  served: PublishedKey[];
  at: number;
  /** Called when a filing relies on this sighting, which shows that the URL is a real party's. */
  vouch(): void;
}

export type KeyAnswer = Sighting | { served?: undefined; cause: string };

export class KeyCache {
  readonly #answers = new LRUCache<string, KeyAnswer>({ max: 20_000, maxSize: 16 * 1024 * 1024 });
  readonly #vouchedFor = new LRUCache<string, true>({ max: 50_000 });
  readonly #underWay = new Map<string, Promise<KeyAnswer>>();
  readonly #sockets = new MemoryBudget(KEY_CACHE.fetchesAtOnce);
  readonly #budget = new FetchBudget();

  constructor(private readonly fetchKeys: FetchKeys) {}

  peek(kind: Kind, url: string): KeyAnswer | undefined {
    return this.#answers.get(nameOf(kind, url));
  }

  /** Never rejects. A sighting made before `notBefore` is fetched again. */
  async get(kind: Kind, url: string, client: string, notBefore = 0): Promise<KeyAnswer> {
    const name = nameOf(kind, url);
    const cached = this.#answers.get(name);
    if (cached && (!cached.served || cached.at >= notBefore)) return cached;
    const shared = this.#underWay.get(name);
    if (shared) return shared;

    const refund = this.#vouchedFor.get(name) ? () => {} : this.#budget.charge(client, keyHostOf(url));
    if (!refund) return { cause: "its host has been asked too often just now" };
    const fetching = this.#fetch(kind, url, () => {
      if (this.#vouchedFor.has(name)) return;
      this.#vouchedFor.set(name, true);
      refund();
    });
    this.#underWay.set(name, fetching);
    const answer = await fetching;
    this.#underWay.delete(name);
    const seconds = answer.served ? KEY_CACHE.successSeconds : KEY_CACHE.failureSeconds;
    this.#answers.set(name, answer, { ttl: seconds * 1000, size: JSON.stringify(answer).length });
    return answer;
  }

  async #fetch(kind: Kind, url: string, vouch: () => void): Promise<KeyAnswer> {
    const giveUp = new AbortController();
    const socket = this.#sockets.join(1, () => giveUp.abort());
    try {
      // A copy, since a string cut from a document would keep the whole document in memory.
      return {
        served: structuredClone(await this.fetchKeys(kind, url, giveUp.signal)),
        at: Date.now(),
        vouch,
      };
    } catch (error) {
      return { cause: messageOf(error) };
    } finally {
      socket.leave();
    }
  }
}

/** A bounded copy, since a string cut from a record would keep the whole record in memory. */
export const keyHostOf = (url: string): string => structuredClone(hostOf(url).slice(-255));

/** Hashed, so that a long URL takes no more room than a short one, and holds no record in memory. */
const nameOf = (kind: Kind, url: string) => sha256Hex(`${kind} ${url}`);
