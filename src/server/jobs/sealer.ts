import type { Logger } from "pino";
import { messageOf } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { type LogKey, parseCheckpoint, signCheckpoint } from "../../core/log/checkpoint.js";
import { EMPTY_ROOT, type TreeHead } from "../../core/log/tree.js";
import type { Guard } from "../custody/guard.js";
import { loadKey, type SigningKey } from "../custody/log-key.js";
import { describeHalt, type Halt } from "../store/custody.js";
import type { Tables } from "../store/store.js";

/** Holds the log's private key, follows it when it is replaced, and knows when it must not be used. */
export class Sealer {
  /** The store's halt when it was last looked at. */
  halt: Halt | undefined;
  #held: SigningKey | undefined;
  #lastObjection: string | undefined;

  constructor(
    private readonly tables: Tables,
    /** The log's key when it was last looked at. */
    public key: LogKey,
    private readonly keyFile: string,
    readonly guard: Guard,
    private readonly logger: Logger,
  ) {}

  /** Why this process must not sign now, or undefined if it may. Inside a transaction, pass that transaction's tables. */
  async objection(locked?: Tables): Promise<string | undefined> {
    const halt = await (locked ? this.guard.findHalt(locked) : this.guard.check());
    // Cached nodes may be of entries that a failover has lost.
    if (this.halt && !halt) this.tables.log.forgetNodes();
    this.halt = halt;
    const why = halt ? describeHalt(halt) : (this.guard.fileProblem ?? (await this.#keyProblem(locked)));
    if (why && why !== this.#lastObjection) this.logger.error({ why }, "sealing is halted");
    if (!why && this.#lastObjection) this.logger.info("sealing resumes");
    this.#lastObjection = why;
    return why;
  }

  /** Call it under the sealer's lock, after `objection` has found none. */
  async addCheckpoint(tables: Tables, head: TreeHead): Promise<void> {
    const { key, signer } = await this.loadKey(tables);
    const checkpoint = await signCheckpoint(head, key, signer);
    await tables.checkpoints.add(head.size, key, checkpoint);
    this.guard.noteSigned(parseCheckpoint(checkpoint));
  }

  /** The empty tree has only one root, so signing it commits the log to nothing. */
  async signEmptyLog(): Promise<string> {
    const { key, signer } = await this.loadKey();
    return signCheckpoint({ size: 0, root: EMPTY_ROOT }, key, signer);
  }

  /** The log's current key. The file is read again only after the key was replaced. */
  async loadKey({ keys }: Tables = this.tables): Promise<SigningKey> {
    const all = await keys.all();
    this.key = all.at(-1) ?? this.key;
    if (this.#held?.key.text === this.key.text) return this.#held;
    const loaded = await loadKey(this.keyFile, all);
    if (this.#held) this.logger.info({ log_key: loaded.key.text }, "the log key was replaced");
    this.#held = loaded;
    return loaded;
  }

  async #keyProblem(tables: Tables | undefined): Promise<string | undefined> {
    try {
      await this.loadKey(tables);
      return undefined;
    } catch (error) {
      if (error instanceof InputError || (error instanceof Error && "path" in error)) return messageOf(error);
      throw error;
    }
  }
}
