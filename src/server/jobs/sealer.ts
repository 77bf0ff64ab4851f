import type { Logger } from "pino";
import { messageOf } from "../../core/base/display.js";
import { type LogKey, signCheckpoint } from "../../core/log/checkpoint.js";
import { LogFault } from "../../core/log/tiles.js";
import { EMPTY_ROOT, type TreeHead } from "../../core/log/tree.js";
import { loadKey, type SigningKey } from "../log-key.js";
import type { LogHistory } from "../store/log-store.js";
import type { ForkGuard } from "./fork-guard.js";

/** Holds the log's private key, follows it when it is replaced, and knows when it must not be used. */
export class Sealer {
  #lastObjection: string | undefined;

  constructor(
    private readonly history: LogHistory,
    private held: SigningKey,
    readonly guard: ForkGuard,
    private readonly logger: Logger,
  ) {}

  /** The key that this process holds, which may have been replaced since. */
  get key(): LogKey {
    return this.held.key;
  }

  /** Why this process must not sign a checkpoint now, if it must not. */
  async objection(history = this.history): Promise<string | undefined> {
    const why = (await this.guard.objection(history)) ?? (await this.#followKey(history));
    if (why && why !== this.#lastObjection) this.logger.error({ why }, "sealing is halted");
    if (!why && this.#lastObjection) this.logger.info("sealing resumes");
    this.#lastObjection = why;
    return why;
  }

  /** Call it under the sealer's lock, after `objection` has found none. */
  async addCheckpoint({ checkpoints }: LogHistory, head: TreeHead): Promise<void> {
    const { key, signer } = this.held;
    await checkpoints.add(head.size, key.number, await signCheckpoint(head, key, signer));
  }

  /** The empty tree has only one root, so signing it commits the log to nothing. */
  async signEmptyLog(): Promise<string> {
    const problem = await this.#followKey(this.history);
    if (problem) throw new LogFault(problem);
    return signCheckpoint({ size: 0, root: EMPTY_ROOT }, this.held.key, this.held.signer);
  }

  /** Loads the log's current key if it is not the one held. Returns why it could not. */
  async #followKey({ keys }: LogHistory): Promise<string | undefined> {
    const key = await keys.current();
    if (key.text === this.held.key.text) return undefined;
    try {
      this.held = await loadKey(this.held.file, key);
      this.logger.info({ log_key: key.text }, "the log key was replaced");
      return undefined;
    } catch (error) {
      return `The log key was replaced. ${messageOf(error)}`;
    }
  }
}
