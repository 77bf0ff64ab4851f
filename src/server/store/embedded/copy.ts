// A consistent copy of the embedded database's folder, made while a service may be writing to it.
//
// It is PostgreSQL's own method for a base backup: the control file first, then the tables, then the
// write-ahead log. Opening the copy replays that log from the control file's checkpoint, which repairs every
// page that changed meanwhile. A new checkpoint would discard part of the log, so none may be made.

import { constants, existsSync } from "node:fs";
import { copyFile, mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { hasCode, InputError } from "../../../core/base/errors.js";
import { withLock } from "../../../disk/lock.js";
import { CONTROL_FILE } from "../../custody/folder-id.js";

const WRITE_AHEAD_LOG = "pg_wal";
const ATTEMPTS = 3;

/** Copiers share a lock on this file. Whoever makes a checkpoint takes it alone. */
export const checkpointLockOf = (folder: string): string => `${folder}.checkpoint.lock`;

export function copyFolder(folder: string, copy: string): Promise<void> {
  const attempts = async () => {
    // The engine also makes a checkpoint when it starts or stops, and after hundreds of megabytes of writes.
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      await rm(copy, { recursive: true, force: true });
      const control = await readFile(join(folder, CONTROL_FILE));
      await copyTree(folder, copy, WRITE_AHEAD_LOG);
      await copyTree(join(folder, WRITE_AHEAD_LOG), join(copy, WRITE_AHEAD_LOG));
      if (control.equals(await readFile(join(folder, CONTROL_FILE)))) return;
    }
    throw new InputError(
      "locked",
      `${folder} changed faster than it could be copied. Try again when the service is less busy.`,
    );
  };
  // The service makes the lock file. A copier may have no right to, and without a service it needs no lock.
  const lock = checkpointLockOf(folder);
  return existsSync(lock) ? withLock(lock, attempts, { shared: true }) : attempts();
}

async function copyTree(from: string, to: string, leaveOut?: string): Promise<void> {
  await mkdir(to, { mode: 0o700 });
  for (const entry of await readdir(from, { withFileTypes: true })) {
    if (entry.name === leaveOut) continue;
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    if (entry.isDirectory()) await copyTree(source, target);
    else await copyFile(source, target, constants.COPYFILE_FICLONE).catch(unlessRemoved);
  }
}

/** The engine removes its temporary files as it goes. */
function unlessRemoved(error: unknown): void {
  if (!hasCode(error, "ENOENT")) throw error;
}
