import { setTimeout as sleep } from "node:timers/promises";
import { fromHex } from "../../core/base/encoding.js";
import type { Sql } from "./database.js";

/** Polled, since the sealer may be another process, and LISTEN does not pass through a pooler. */
const POLL_MS = 50;

interface Waiter {
  address: string;
  /** The log's size when this filing was last found to be outside it. */
  absentAt?: number;
  finish(isSealed: boolean): void;
}

/** Lets any number of requests wait for their filings to be sealed, at the cost of one small query. */
export class SealWatch {
  readonly #waiters = new Set<Waiter>();
  #isPolling = false;

  constructor(private readonly sql: Sql) {}

  /** True once the filing is under a checkpoint, and false when the signal aborts first. */
  whenSealed(address: string, signal: AbortSignal): Promise<boolean> {
    if (signal.aborted) return Promise.resolve(false);
    return new Promise((resolve) => {
      const giveUp = () => waiter.finish(false);
      const waiter: Waiter = {
        address,
        finish: (isSealed) => {
          this.#waiters.delete(waiter);
          signal.removeEventListener("abort", giveUp);
          resolve(isSealed);
        },
      };
      signal.addEventListener("abort", giveUp);
      this.#waiters.add(waiter);
      if (!this.#isPolling) void this.#poll();
    });
  }

  async #poll(): Promise<void> {
    this.#isPolling = true;
    while (this.#waiters.size > 0) {
      // The filings are committed, so if the database is unavailable their senders only wait on.
      await this.#releaseSealed().catch(() => {});
      await sleep(POLL_MS);
    }
    this.#isPolling = false;
  }

  async #releaseSealed(): Promise<void> {
    const [{ size }] = await this.sql<
      [{ size: number }]
    >`select coalesce(max(size), 0) as size from checkpoints`;
    const waiters = [...this.#waiters].filter(({ absentAt }) => absentAt !== size);
    if (waiters.length === 0) return;
    const rows = await this.sql<{ address: string }[]>`
      select encode(f.address, 'hex') as address from filings f
      where f.address = any(${waiters.map(({ address }) => fromHex(address))}::bytea[])
        and (select index from log_entries where filing_id = f.id) < ${size}`;
    const sealed = new Set(rows.map(({ address }) => address));
    for (const waiter of waiters) {
      if (sealed.has(waiter.address)) waiter.finish(true);
      else waiter.absentAt = size;
    }
  }
}
