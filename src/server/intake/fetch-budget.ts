// Limits on fetching keys for records that may never be filed. Parking is limited by the same kind of quota.

import { LRUCache } from "lru-cache";
import { getDomain } from "tldts";
import { hostOf } from "../../core/records/agreement/definitions.js";
import type { Kind } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";

/** A limit that clients share. Its last part is kept for those who have used little, so that a few cannot take it all. */
interface Quota {
  most: number;
  /** How much of `most` is kept back. */
  reserved: number;
  /** A client may draw on the reserve until it has this much. */
  share: number;
}

export const hasRoom = (
  { most, reserved, share }: Quota,
  { used, own }: { used: number; own: number },
): boolean => used < (own < share ? most : most - reserved);

/** What a key URL is counted against. */
export interface KeyLocation {
  host: string;
  /** A host has one such URL for each kind of record, so nobody can flood the host by naming it. */
  isWellKnown: boolean;
}

export function locationOf(kind: Kind, url: string): KeyLocation {
  // A bounded copy, since a string cut from a record would keep the whole record in memory.
  const host = structuredClone(hostOf(url).slice(-255));
  return { host, isWellKnown: url === `https://${host}${formatOf(kind).keyDocument.wellKnownPath}` };
}

/** Limits on fetches that have led to no filing. Anyone can name any URL in a record, so these protect its host. */
export const FETCH_BUDGET = {
  seconds: 10,
  perClientAndHost: 20,
  perHost: { most: 50, reserved: 20, share: 2 },
  perSite: { most: 250, reserved: 100, share: 2 },
};
const PER_CLIENT_AND_HOST: Quota = { most: FETCH_BUDGET.perClientAndHost, reserved: 0, share: 0 };

/** One fetch's place in the budget. Only the first call of either method counts. */
export interface Charge {
  /** The fetch led to a filing, or was not needed. */
  refund(): void;
  /** The fetch failed, so it stays charged until the window ends. */
  keep(): void;
}

interface Account {
  count: number;
  /** The part of the count that may yet be refunded. */
  pending: number;
}

interface Limit {
  quota: Quota;
  all: Account;
  own: Account;
}

const isReached = ({ quota, all, own }: Limit) => !hasRoom(quota, { used: all.count, own: own.count });

export class FetchBudget {
  readonly #accounts = new LRUCache<string, Account>({
    maxSize: 100_000,
    sizeCalculation: () => 1,
    ttl: FETCH_BUDGET.seconds * 1000,
    ttlResolution: 0,
  });
  /** In order of arrival. */
  readonly #waiting = new Set<{ limits: Limit[]; answer(charge?: Charge): void }>();

  /**
   * Gives undefined if the budget is spent. While it is only taken up by fetches that may yet lead to filings, as when
   * a platform files for many new parties at once, this waits its turn for up to one window, or until the signal aborts.
   */
  charge(client: string, location: KeyLocation, signal?: AbortSignal): Promise<Charge | undefined> {
    const limits = this.#limitsOn(client, location);
    return new Promise((resolve) => {
      const giveUp = () => request.answer();
      const timer = setTimeout(giveUp, FETCH_BUDGET.seconds * 1000);
      const request = {
        limits,
        answer: (charge?: Charge) => {
          this.#waiting.delete(request);
          clearTimeout(timer);
          signal?.removeEventListener("abort", giveUp);
          resolve(charge);
        },
      };
      signal?.addEventListener("abort", giveUp);
      this.#waiting.add(request);
      this.#answer([request]);
    });
  }

  #answer(requests: Iterable<{ limits: Limit[]; answer(charge?: Charge): void }>): void {
    for (const { limits, answer } of requests) {
      const reached = limits.filter(isReached);
      if (reached.length === 0) answer(this.#charge(limits));
      else if (reached.some(({ all }) => all.pending === 0)) answer();
    }
  }

  #charge(limits: Limit[]): Charge {
    const accounts = new Set(limits.flatMap(({ all, own }) => [all, own]));
    for (const account of accounts) {
      account.count++;
      account.pending++;
    }
    const settle = (refunded: number) => {
      for (const account of accounts) {
        account.count -= refunded;
        account.pending--;
      }
      accounts.clear();
      this.#answer(this.#waiting);
    };
    return { refund: () => settle(1), keep: () => settle(0) };
  }

  #limitsOn(client: string, { host, isWellKnown }: KeyLocation): Limit[] {
    const limit = (quota: Quota, name: string) => ({
      quota,
      all: this.#account(name),
      own: this.#account(`${client} ${name}`),
    });
    const site = getDomain(host, { allowPrivateDomains: true }) ?? host;
    // The key cache asks for one URL at most once a second, but a site can have any number of hosts.
    if (isWellKnown) return [limit(FETCH_BUDGET.perSite, `*.${site}/.well-known`)];
    const onHost = limit(FETCH_BUDGET.perHost, host);
    return [
      { quota: PER_CLIENT_AND_HOST, all: onHost.own, own: onHost.own },
      onHost,
      limit(FETCH_BUDGET.perSite, `*.${site}`),
    ];
  }

  #account(name: string): Account {
    const account = this.#accounts.get(name) ?? { count: 0, pending: 0 };
    if (!this.#accounts.has(name)) this.#accounts.set(name, account);
    return account;
  }
}
