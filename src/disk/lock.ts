// Node has no file locks, and SQLite has them on every system that we run on. So a lock file is an empty SQLite
// database, and holding the lock is having a transaction open on it. The kernel frees it when a process dies, so no
// lock is ever stale. Nothing else may open a lock file: on POSIX, closing any descriptor frees the process's lock.
import { accessSync, constants, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../core/base/display.js";
import { hasCode, InputError } from "../core/base/errors.js";

export type Unlock = () => Promise<void>;

interface LockOptions {
  /** Others may share the lock. A shared lock needs no right to write to an existing file. */
  shared?: boolean;
  /** How long `withLock` waits. 60 by default. */
  seconds?: number;
}

/** Undefined if another holder has the lock, be that another process or this one. The file is made if it is missing. */
export async function tryLock(
  path: string,
  { shared = false }: LockOptions = {},
): Promise<Unlock | undefined> {
  const { default: Database } = await import("libsql");
  try {
    writeFileSync(path, "", { flag: "wx" });
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error;
  }
  // SQLite would open a read-only file all the same, and then take only a shared lock.
  accessSync(path, shared ? constants.R_OK : constants.W_OK);

  let database: InstanceType<typeof Database> | undefined;
  try {
    database = new Database(resolve(path));
    database.exec(
      shared ? "begin; select * from sqlite_schema" : "pragma journal_mode = memory; begin exclusive",
    );
  } catch (error) {
    database?.close();
    if (hasCode(error, "SQLITE_BUSY")) return undefined;
    throw new InputError("unreadable_file", `${path} cannot be used as a lock file: ${messageOf(error)}.`);
  }
  // A database that is garbage-collected closes, which would free a lock whose caller never means to unlock it.
  const holder = database;
  held.add(holder);
  return async () => {
    if (held.delete(holder)) holder.close();
  };
}

const held = new Set<object>();

export async function withLock<T>(
  path: string,
  work: () => Promise<T>,
  options: LockOptions = {},
): Promise<T> {
  const { seconds = 60 } = options;
  // Polled, since SQLite's own wait would block the thread, and the holder may be this process.
  for (const deadline = performance.now() + seconds * 1000; performance.now() < deadline; await sleep(10)) {
    const unlock = await tryLock(path, options);
    if (!unlock) continue;
    try {
      return await work();
    } finally {
      await unlock();
    }
  }
  throw new InputError("locked", `${path} has been locked by another process for ${seconds} seconds.`);
}
