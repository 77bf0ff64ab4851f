import type { StatusDocument } from "../../core/api/documents.js";
import { bundleFor } from "../store/evidence.js";
import type { Store } from "../store/store.js";
import { Capacity } from "./capacity.js";
import { BUNDLE_WAIT, REQUEST_OVERHEAD_BYTES } from "./limits.js";
import { progressOf } from "./status.js";

/** Holds the answer to a filing until the record is under a signed checkpoint, and adds its bundle. */
export class BundleWait {
  readonly #room = new Capacity(BUNDLE_WAIT.bytes);
  readonly #waiting = new Set<AbortController>();
  #isStopping = false;

  constructor(private readonly store: Store) {}

  /** Gives the status as it is if time runs out, or if too many are waiting. */
  async withBundle(status: StatusDocument, seconds: number): Promise<StatusDocument> {
    const size = (status.record_canonical?.length ?? 0) + REQUEST_OVERHEAD_BYTES;
    if (!this.#room.hasRoomFor(size)) return status;
    return this.#room.admit(size, async () => {
      const address = status.canonical_sha256;
      if (!status.log && !(await this.whenSealed(address, seconds))) return status;
      const filing = await this.store.filings.byAddress(address);
      if (!filing || filing.erasedAt) return status;
      const [progress, bundle] = await Promise.all([
        progressOf(this.store, filing),
        bundleFor(this.store, filing),
      ]);
      return { ...status, ...progress, bundle };
    });
  }

  /** Ends every wait, so that a process that is told to stop answers at once. */
  stop(): void {
    this.#isStopping = true;
    for (const wait of this.#waiting) wait.abort();
  }

  /** False if time runs out first. */
  async whenSealed(address: string, seconds: number): Promise<boolean> {
    if (this.#isStopping) return false;
    const wait = new AbortController();
    const timer = setTimeout(() => wait.abort(), seconds * 1000);
    this.#waiting.add(wait);
    const isSealed = await this.store.seals.whenSealed(address, wait.signal);
    this.#waiting.delete(wait);
    clearTimeout(timer);
    return isSealed;
  }
}
