// What a party does with no caller: it reads its feed, and completes its bundles. It never signs or sends an offer.
import { readdir } from "node:fs/promises";
import { basename } from "node:path";
import pLimit from "p-limit";
import { bundlePath, readSavedBundle } from "../../auditor/evidence-folder.js";
import { messageOf } from "../../core/base/display.js";
import { hasCode } from "../../core/base/errors.js";
import { retryDelay } from "../../net/retry.js";
import type { PartyContext } from "../context.js";
import { type Pending, STAGES } from "../ledger/books.js";
import { filedIn, offerIn, stateOfOffer } from "../ledger/entry.js";
import { sharedRun } from "../waiting.js";

const MAX_FEED_PAUSE_SECONDS = 300;
const AT_ONCE = 8;

export class FollowUp {
  readonly #queue = pLimit(AT_ONCE);

  constructor(private readonly party: PartyContext) {}

  /** Looks at the ledger at each tick, since another process may add to it. It keeps no process running. */
  start(tickSeconds: number): void {
    const { feed, closed } = this.party;
    let failures = 0;
    const backoff = { firstSeconds: 2 * tickSeconds, maxSeconds: MAX_FEED_PAUSE_SECONDS };
    repeat(closed, backoff.firstSeconds, async () => {
      failures = (await feed.tryRead()) ? 0 : failures + 1;
      return retryDelay(failures, backoff);
    });
    repeat(closed, tickSeconds, () => this.runDue().then(() => tickSeconds));
  }

  /** Takes one step for each record that is due. Failures are events, and are tried again. */
  readonly runDue = sharedRun(async () => {
    for (const stage of Object.values(STAGES))
      await this.#runStage(stage).catch((error) => this.#report(error));
  });

  /** Saves the bundle of each record that the feed has listed, whether or not its next try is due. */
  async saveNew(): Promise<void> {
    const unsaved = await this.party.ledger.transaction((books) => books.pending(STAGES.unsaved));
    await Promise.all(unsaved.map((pending) => this.#step(pending, { onlyIfFiled: true })));
  }

  /**
   * Fetches the bundles that the evidence folder lacks, and takes the next step for every pending record, due or not.
   * Another machine on the ledger may have followed a record to its block, so this folder's copies are brought up to
   * date as well. Gives how many bundles the folder still lacks.
   */
  async updateFolder(): Promise<number> {
    const { ledger, folder, store } = this.party;
    const held = new Set(await readdir(folder));
    const agreed = await ledger.transaction((books) => books.select({ state: "agreed" }));
    const records = agreed.flatMap((entry) =>
      filedIn(entry).map(({ hash, address }) => ({
        hash,
        deal: entry.key,
        path: bundlePath(folder, address),
      })),
    );
    await pLimit(AT_ONCE).map(records, async ({ path, ...record }) => {
      if (!held.has(basename(path)))
        await this.#step({ ...record, stage: STAGES.unsaved }, { onlyIfFiled: true });
      else if (store && !(await readSavedBundle(path))?.bitcoin)
        await this.#step({ ...record, stage: STAGES.sealed });
    });
    const onFile = new Set(records.map(({ hash }) => hash));
    const pending = await ledger.transaction((books) => books.pending());
    const untried = pending.filter(({ hash, stage }) => stage !== STAGES.unsaved || !onFile.has(hash));
    await Promise.all(untried.map((each) => this.#step(each)));
    const saved = new Set(await readdir(folder));
    return records.filter(({ path }) => !saved.has(basename(path))).length;
  }

  async #runStage(stage: number): Promise<void> {
    const { ledger, closed } = this.party;
    const start = Date.now();
    while (!closed.aborted) {
      const due = await ledger.transaction((books) => books.takeDue(stage, start, AT_ONCE));
      const progressed = await Promise.all(due.map((pending) => this.#step(pending)));
      if (due.length < AT_ONCE) return;
      // A log is stamped and anchored in order, so what was filed after most of these has not progressed either.
      const waiting = due.filter((_, index) => progressed[index] === false).map(({ since }) => since);
      const middle = waiting.sort((a, b) => a - b)[AT_ONCE / 2];
      if (middle) await ledger.transaction((books) => books.putOffLater(stage, start, middle));
    }
  }

  /** False if the service had nothing new. */
  #step({ hash, deal, stage }: Pick<Pending, "hash" | "deal" | "stage">, { onlyIfFiled = false } = {}) {
    const { ledger, filing, closed } = this.party;
    const giveUp = () => ledger.transaction((books) => books.advance(hash, "done"));
    return this.#queue(async () => {
      const entry = await ledger.deal(deal);
      const offer = offerIn(entry, hash);
      if (stage !== STAGES.unsaved)
        return (
          (await filing.mayHaveMore(entry, hash, stage, closed)) &&
          (await filing.complete(entry, hash, closed)).hasProgressed
        );
      if (offer && !offer.filed && stateOfOffer(entry, offer) !== "open") await giveUp();
      else if (onlyIfFiled ? !offer || offer.filed : !filing.isInProgress(hash))
        await filing.file(entry, hash, closed);
      return true;
    }).catch(async (error) => {
      // The service has said that it will never give this bundle.
      if (hasCode(error, "erased", "refused")) await giveUp().catch(() => {});
      this.#report(error, hash);
    });
  }

  #report(error: unknown, hash?: string): void {
    if (this.party.closed.aborted) return;
    const message = `Could not finish ${hash ?? "the pending bundles"}: ${messageOf(error)}`;
    this.party.emit({ type: "problem", signing_sha256: hash, message });
  }
}

/** `work` never throws, and gives the pause before its next run. */
function repeat(closed: AbortSignal, pauseSeconds: number, work: () => Promise<number>): void {
  setTimeout(async () => closed.aborted || repeat(closed, await work(), work), pauseSeconds * 1000).unref();
}
