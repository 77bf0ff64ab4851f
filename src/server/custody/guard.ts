// Tells the database what only a process can know: the journal, and checkpoints that were signed before.
// All of it can halt a store. None of it can clear one, except that a failover may be followed.

import type { Checkpoint } from "../../core/log/checkpoint.js";
import type { Halt } from "../store/custody.js";
import type { NumberedKey } from "../store/keys.js";
import type { Store, Tables } from "../store/store.js";
import { Journal } from "./journal.js";
import { conflictWith, LastCheckpointFile } from "./last-checkpoint.js";

interface GuardOptions {
  dataDir: string;
  /** The operator's word that a failover loses no commit. */
  isFailoverSynchronous?: boolean;
  /** A worker looks at every checkpoint, so it can tell whether a failover lost one. */
  isWorker?: boolean;
  onUnwrittenJournal?(error: unknown): void;
}

/** Time for every other worker to see the new timeline too, and to object. */
const FAILOVER_GRACE_MS = 2000;
/** A worker that has been cut off for longer has not seen a failover, and cannot know what was signed meanwhile. */
const LONGEST_FAILOVER_MS = 5 * 60_000;

export class Guard {
  readonly journal: Journal;
  readonly file: LastCheckpointFile;
  /** What is wrong with this machine's last checkpoint file. It says nothing of the database. */
  fileProblem: string | undefined;
  /** The newest checkpoint when the store was last found sound. */
  #seen: { checkpoint: Checkpoint | undefined; at: number } | undefined;
  #signed: Checkpoint | undefined;
  #newTimelineSince: number | undefined;

  constructor(
    private readonly store: Store,
    private readonly options: GuardOptions,
  ) {
    this.journal = new Journal(options.dataDir);
    this.file = new LastCheckpointFile(options.dataDir);
  }

  /** Applies the journal, records any evidence against the store, and says whether it is halted. */
  async check(): Promise<Halt | undefined> {
    await this.journal.keepInStep(this.store, this.options.onUnwrittenJournal);
    const { custody } = this.store;
    const { halt, latest } = await this.#recordEvidence(this.store);
    if (halt?.cause === "new_timeline") {
      if (await this.#isHarmlessFailover()) await custody.followTimeline();
      return custody.halt();
    }
    this.#newTimelineSince = undefined;
    if (halt) return halt;
    // Otherwise a later recovery could end on the timeline that is stored.
    if (!this.#seen && (await custody.wasUpgraded())) await custody.followTimeline();
    const seen = this.#seen?.checkpoint;
    const isOvertaken = seen && seen.origin === latest?.origin && seen.size > latest.size;
    this.#seen = { checkpoint: isOvertaken ? seen : latest, at: Date.now() };
    return undefined;
  }

  /** The part of `check` that can run inside the sealer's transaction. */
  async findHalt(tables: Tables): Promise<Halt | undefined> {
    return (await this.#recordEvidence(tables)).halt;
  }

  /** Call it before the commit, whose answer a failover may swallow after another process has served the checkpoint. */
  noteSigned(checkpoint: Checkpoint): void {
    this.#signed = checkpoint;
  }

  /** Keeps a committed checkpoint as evidence, in memory if this process signed it, and in the file. */
  async keep(checkpoint: Checkpoint, keys: NumberedKey[]): Promise<void> {
    if (this.#seen && checkpoint.text === this.#signed?.text) this.#seen = { ...this.#seen, checkpoint };
    await this.file.advanceTo(checkpoint, keys);
  }

  async #recordEvidence({ checkpoints, keys, log, custody }: Tables) {
    // The evidence is read first, so that it is never ahead by chance. The halt is read last, so that a checkpoint
    // from after a failover is never taken for one from before it.
    const [seen, saved] = [this.#seen?.checkpoint, await this.file.read()];
    const [latest, allKeys] = await Promise.all([checkpoints.latest(), keys.all()]);
    this.fileProblem = saved && (await this.file.problemWith(saved, allKeys));
    const current = allKeys.at(-1);
    for (const checkpoint of [this.fileProblem || saved === "damaged" ? undefined : saved, seen]) {
      if (!checkpoint || checkpoint.origin !== current?.origin || checkpoint.text === latest?.text) continue;
      const why = await conflictWith(checkpoint, log);
      if (why) await custody.record({ cause: "behind", why }, current.originNumber, checkpoint.text);
    }
    return { latest, halt: await custody.halt() };
  }

  async #isHarmlessFailover(): Promise<boolean> {
    const { checkpoints, custody, keys } = this.store;
    const [seen, signed, latest] = [this.#seen, this.#signed, await checkpoints.latest()];
    if (this.options.isFailoverSynchronous) return true;
    if (!this.options.isWorker || !seen) return false;
    const { origin, originNumber } = await keys.current();
    if (signed?.origin === origin && signed.size > (latest?.size ?? 0)) {
      const why = `PostgreSQL failed over while a checkpoint of size ${signed.size} was being stored, and has lost it.`;
      await custody.record({ cause: "new_timeline", why }, originNumber);
    }
    this.#newTimelineSince ??= performance.now();
    // A worker that finds a checkpoint which it has never seen may have missed others too.
    return (
      [seen.checkpoint, signed ?? seen.checkpoint].some((own) => own?.text === latest?.text) &&
      Date.now() - seen.at < LONGEST_FAILOVER_MS &&
      performance.now() - this.#newTimelineSince >= FAILOVER_GRACE_MS
    );
  }
}
