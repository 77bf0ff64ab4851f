// Finishes a folder's pending exchanges with no caller: resends open offers, files agreements and completes bundles.
import pLimit from "p-limit";
import { messageOf } from "../../core/base/display.js";
import type { PartyContext } from "../context.js";
import type { Filing } from "./filing.js";
import { pauseAfter } from "./pacing.js";
import type { Proposer } from "./proposer.js";

const SECOND = 1000;
/** After this, only a new call of `propose` resends an offer, so that no stale order surprises its owner. */
const RESEND_FOR = 86_400 * SECOND;
const AT_ONCE = 8;

export class FollowUp {
  readonly #queue = pLimit(AT_ONCE);
  readonly #nextTry = new Map<string, number>();
  readonly #running = new Map<string, Promise<void>>();

  constructor(
    private readonly party: PartyContext,
    private readonly proposer: Proposer | undefined,
    private readonly filing: Filing,
    private readonly closed: AbortSignal,
  ) {}

  /** Looks at the folder every second, since another process may add to it. It keeps no process running. */
  start(): void {
    const timer = setInterval(() => void this.runDue(), SECOND).unref();
    this.closed.addEventListener("abort", () => clearInterval(timer));
  }

  /** Takes one step for each exchange that is due. Failures are events, and are tried again. */
  async runDue(): Promise<void> {
    const pending = await this.party.folder.pending().catch((error) => void this.#report(error));
    for (const id of pending ?? []) {
      if (this.#running.has(id) || performance.now() < (this.#nextTry.get(id) ?? 0)) continue;
      const step = this.#queue(() => this.#step(id))
        .catch((error) => this.#report(error, id))
        .finally(() => this.#running.delete(id));
      this.#running.set(id, step);
    }
    const stillPending = new Set(pending);
    for (const id of this.#nextTry.keys()) if (!stillPending.has(id)) this.#nextTry.delete(id);
    await this.idle();
  }

  async idle(): Promise<void> {
    await Promise.all(this.#running.values());
  }

  async #step(id: string): Promise<void> {
    const { folder } = this.party;
    const since = await folder.pendingSince(id);
    if (since === undefined || this.closed.aborted) return;
    const age = Date.now() - since;
    this.#nextTry.set(id, performance.now() + pauseAfter(age));

    await folder.withExchangeIfFree(id, async () => {
      let reply = await folder.replyTo(id);
      const offer = await folder.read(id, "offer");
      if (!reply && offer && age < RESEND_FOR) {
        if (!this.proposer) return;
        reply = await this.proposer.send(offer, this.closed);
      }
      if (reply?.outcome === "signed") await this.filing.complete(reply.record, this.closed);
      else await folder.clearPending(id);
    });
  }

  #report(error: unknown, id?: string): void {
    if (this.closed.aborted) return;
    this.party.emit({
      type: "problem",
      signing_sha256: id,
      message: `Could not finish ${id ?? "pending exchanges"} yet: ${messageOf(error)}`,
    });
  }
}
