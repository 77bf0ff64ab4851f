import { LRUCache } from "lru-cache";
import { getDomain } from "tldts";

/** Fetches that have led to no filing. Anyone can name any URL in a record, so these protect its host. */
export const FETCH_BUDGET = { seconds: 10, perClientAndHost: 20, perHost: 50, perSite: 250 };

export class FetchBudget {
  readonly #spent = new LRUCache<string, { count: number }>({
    max: 50_000,
    ttl: FETCH_BUDGET.seconds * 1000,
    ttlResolution: 0,
  });

  /** Returns how to take the charge back, or undefined if the budget is spent. */
  charge(client: string, host: string): (() => void) | undefined {
    const site = getDomain(host, { allowPrivateDomains: true }) ?? host;
    const accounts = [
      { limit: FETCH_BUDGET.perClientAndHost, spent: this.#account(`${client} ${host}`) },
      { limit: FETCH_BUDGET.perHost, spent: this.#account(host) },
      { limit: FETCH_BUDGET.perSite, spent: this.#account(`*.${site}`) },
    ];
    if (accounts.some(({ spent, limit }) => spent.count >= limit)) return undefined;
    const add = (amount: number) => {
      for (const { spent } of accounts) spent.count += amount;
    };
    add(1);
    return () => add(-1);
  }

  #account(name: string) {
    const account = this.#spent.get(name) ?? { count: 0 };
    if (!this.#spent.has(name)) this.#spent.set(name, account);
    return account;
  }
}
