import { join } from "node:path";
import { counted, thousands } from "../../core/base/display.js";
import { sameBytes } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import {
  type Checkpoint,
  isSignedBy,
  type LogKey,
  namesKey,
  parseCheckpoint,
} from "../../core/log/checkpoint.js";
import { rootAt } from "../../core/log/tree.js";
import { readIfPresent, replaceFile } from "../../disk/durable.js";
import { withLock } from "../../disk/lock.js";
import type { Log } from "../store/log.js";

/** The last checkpoint, kept outside the database. It can show that a database is old, but never that it is new. */
export class LastCheckpointFile {
  readonly path: string;

  constructor(dataDir: string) {
    this.path = join(dataDir, "last-checkpoint");
  }

  /** It is written after the commit, so read it before the database, and it is never ahead by chance. */
  async read(): Promise<Checkpoint | "damaged" | undefined> {
    const bytes = await readIfPresent(this.path);
    try {
      return bytes && parseCheckpoint(bytes.toString());
    } catch (error) {
      if (error instanceof InputError) return "damaged";
      throw error;
    }
  }

  /** Why the file's content is no evidence about this log, if it is none. A key that the database never had may have signed it. */
  async problemWith(saved: Checkpoint | "damaged", keys: LogKey[]): Promise<string | undefined> {
    const damaged = `${this.path} is damaged. Put the log's newest checkpoint there, or remove the file.`;
    if (saved === "damaged") return damaged;
    if (!keys.some(({ origin }) => origin === saved.origin))
      return `${this.path} belongs to another log, or to an origin that this database does not know: ${saved.origin}. Check DATABASE_URL. If that copy of the log was given up, remove the file.`;
    const key = keys.find((each) => namesKey(saved, each));
    return key && !(await isSignedBy(saved, key)) ? damaged : undefined;
  }

  /** Only ever moves forward, however many workers share the folder. `keys` are the log's, oldest first. */
  async advanceTo(checkpoint: Checkpoint, keys: LogKey[]): Promise<void> {
    const placeOf = ({ origin }: Checkpoint) => keys.findIndex((key) => key.origin === origin);
    const isNewer = async () => {
      const saved = await this.read();
      if (!saved) return true;
      if (saved === "damaged" || placeOf(saved) < 0) return false;
      return (placeOf(checkpoint) - placeOf(saved) || checkpoint.size - saved.size) > 0;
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
  if (entries < size)
    return `The database holds ${counted(entries, "log entry", "log entries")}, but a checkpoint was signed for ${thousands(size)}.`;
  if (sameBytes(await rootAt(size, log.nodes), root)) return undefined;
  return `The database's first ${thousands(size)} entries are not those that a checkpoint was signed for.`;
}
