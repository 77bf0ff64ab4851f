import { join } from "node:path";
import { thousands } from "../../core/base/display.js";
import { sameBytes } from "../../core/base/encoding.js";
import { type Checkpoint, CheckpointError, parseCheckpoint } from "../../core/log/checkpoint.js";
import { rootAt } from "../../core/log/tree.js";
import { readIfPresent, replaceFile } from "../../disk/durable.js";
import { withLock } from "../../disk/lock.js";
import type { Log } from "../store/log.js";

/** The last checkpoint, kept outside the database, so that a database that went back in time is noticed. */
export class LastCheckpointFile {
  readonly path: string;

  constructor(dataDir: string) {
    this.path = join(dataDir, "last-checkpoint");
  }

  async read(): Promise<Checkpoint | undefined> {
    const bytes = await readIfPresent(this.path);
    return bytes && parseCheckpoint(bytes.toString());
  }

  /** Only ever moves forward, however many sealers share the folder. */
  async advanceTo(checkpoint: Checkpoint): Promise<void> {
    const isNewer = async () => checkpoint.size > ((await this.read())?.size ?? -1);
    if (!(await isNewer())) return;
    await withLock(`${this.path}.lock`, async () => {
      if (await isNewer()) await replaceFile(this.path, checkpoint.text);
    });
  }

  /** Why sealing this log could fork it, if it could. */
  async objectionTo(log: Log): Promise<string | undefined> {
    // The file first: it is written after the commit, so read in this order it is never ahead by chance.
    const noted = await this.read().catch((error) => {
      if (error instanceof CheckpointError) return error;
      throw error;
    });
    if (noted instanceof CheckpointError) return `The noted checkpoint is damaged. ${noted.message}`;
    if (!noted) return undefined;
    const { entries } = await log.progress();
    if (entries < noted.size) {
      return `The database holds ${thousands(entries)} log entries, but a checkpoint was signed for ${thousands(noted.size)}. Was an old backup restored?`;
    }
    const isSame = sameBytes(await rootAt(noted.size, log.nodes), noted.root);
    return isSame
      ? undefined
      : `The database's first ${thousands(noted.size)} entries are not those that a checkpoint was signed for.`;
  }
}
