// Keeps the log from signing a second history after its database has gone back in time.
import type { Logger } from "pino";
import type { Halt } from "../store/halts.js";
import type { LogHistory } from "../store/log-store.js";
import { conflictWith, type LastCheckpointFile } from "./last-checkpoint-file.js";
import type { WitnessPanel } from "./witness-panel.js";

/** An empty log is nearly always a new one, whose first record should not wait long for a silent witness. */
const PATIENCE_OF_EMPTY_LOG_MS = 2000;
/** As long as a silent witness gets. A rebuilt machine's network may come up a moment after the service. */
const PATIENCE_WITH_FAILURES_MS = 10_000;

export class ForkGuard {
  #mayStart = false;
  readonly #startedAt = performance.now();

  constructor(
    readonly file: LastCheckpointFile,
    private readonly panel: WitnessPanel,
    private readonly logger?: Logger,
  ) {}

  /** Why sealing must stop. Evidence against the database is recorded in it, so that every process obeys. */
  async objection(history: LogHistory): Promise<string | undefined> {
    const inForce = await history.halts.inForce();
    if (inForce) return inForce.why;
    const found = await this.findCause(history);
    if (found && !found.isLocal) await history.halts.record(found);
    return found?.why;
  }

  /** Looks at the evidence afresh. A local cause is a fault of this machine's file, and says nothing of the database. */
  async findCause(history: LogHistory): Promise<(Halt & { isLocal?: boolean }) | undefined> {
    const saved = await this.file.read();
    if (saved && "damage" in saved) return { why: saved.damage, checkpoint: null, isLocal: true };
    const why = saved && (await conflictWith(saved, history.log));
    if (!why) return this.panel.findHalt(history);
    if (saved.origin === (await history.keys.current()).origin) return { why, checkpoint: saved.text };
    return { why: `${this.file.path} belongs to another log. ${why}`, checkpoint: null, isLocal: true };
  }

  /** With no last checkpoint file, only the witnesses can tell that the database is old, so the first seal waits for them. */
  async mayStart(history: LogHistory): Promise<boolean> {
    this.#mayStart ||= (await this.file.read()) !== undefined || (await this.#hasWaitedEnough(history));
    return this.#mayStart;
  }

  async #hasWaitedEnough(history: LogHistory): Promise<boolean> {
    const doubt = await this.panel.doubt(history);
    if (!doubt) return true;
    const waited = performance.now() - this.#startedAt;
    if ((await history.log.progress()).sealed === 0)
      return doubt === "failing" || waited > PATIENCE_OF_EMPTY_LOG_MS;
    if (doubt === "unasked" || waited < PATIENCE_WITH_FAILURES_MS) return false;
    this.logger?.warn(
      "there is no last checkpoint file and too few witnesses answered, so sealing starts with no check that the database is current",
    );
    return true;
  }
}
