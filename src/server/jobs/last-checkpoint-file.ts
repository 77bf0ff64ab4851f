import { join } from "node:path";
import { thousands } from "../../core/base/display.js";
import { sameBytes } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { type Checkpoint, parseCheckpoint } from "../../core/log/checkpoint.js";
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

  /** It is written after the commit, so read it before the database, and it is never ahead by chance. */
  async read(): Promise<Checkpoint | { damage: string } | undefined> {
    const bytes = await readIfPresent(this.path);
    try {
      return bytes && parseCheckpoint(bytes.toString());
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { damage: `The last checkpoint file is damaged. ${error.message}` };
    }
  }

  /** Only ever moves forward, however many sealers share the folder. */
  async advanceTo(checkpoint: Checkpoint): Promise<void> {
    const isNewer = async () => {
      const saved = await this.read();
      return !saved || ("size" in saved && checkpoint.size > saved.size);
    };
    if (!(await isNewer())) return;
    await withLock(`${this.path}.lock`, async () => {
      if (await isNewer()) await replaceFile(this.path, checkpoint.text);
    });
  }
}

/** Why the log in the database does not extend this checkpoint, if it does not. */
export async function conflictWith({ size, root }: Checkpoint, log: Log): Promise<string | undefined> {
  const { entries } = await log.progress();
  if (entries < size) {
    return `The database holds ${thousands(entries)} log entries, but a checkpoint was signed for ${thousands(size)}. Was an old backup restored?`;
  }
  if (sameBytes(await rootAt(size, log.nodes), root)) return undefined;
  return `The database's first ${thousands(size)} entries are not those that a checkpoint was signed for.`;
}
