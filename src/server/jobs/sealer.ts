import type { Logger } from "pino";
import type { Signer } from "../../core/base/ed25519.js";
import { signCheckpoint } from "../../core/log/checkpoint.js";
import type { TreeHead } from "../../core/log/tree.js";
import type { NumberedKey } from "../store/keys.js";
import type { LogHistory } from "../store/log-store.js";
import type { LastCheckpointFile } from "./last-checkpoint-file.js";

/** Holds the log's private key, and knows when it must not be used. */
export class Sealer {
  #lastObjection: string | undefined;

  constructor(
    private readonly history: LogHistory,
    readonly key: NumberedKey,
    private readonly signer: Signer,
    readonly noted: LastCheckpointFile,
    private readonly logger: Logger,
  ) {}

  /** Why this process must not sign a checkpoint now, if it must not. */
  async objection(history = this.history): Promise<string | undefined> {
    const why = await this.noted.objectionTo(history.log);
    if (why && why !== this.#lastObjection) this.logger.error({ why }, "sealing is halted");
    this.#lastObjection = why;
    return why;
  }

  sign(head: TreeHead): Promise<string> {
    return signCheckpoint(head, this.key, this.signer);
  }
}
