// The kernel holds these locks and frees them when a process dies, so none is ever stale.
import { open, stat } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import locks from "fs-native-extensions";
import { InputError } from "../core/base/errors.js";

export type Unlock = () => Promise<void>;

export interface LockOptions {
  mustExist?: boolean;
  /** Others may share the lock. The file must exist, and is only read. */
  shared?: boolean;
}

/** The holder may replace the file: the lock is on whichever file has the name. */
export async function tryLock(
  path: string,
  { mustExist = false, shared = false }: LockOptions = {},
): Promise<Unlock | undefined> {
  const file = await open(path, shared ? "r" : mustExist ? "r+" : "a");
  let isHeld = false;
  try {
    isHeld = locks.tryLock(file.fd, { shared }) && (await file.stat()).ino === (await stat(path)).ino;
    return isHeld ? () => file.close() : undefined;
  } finally {
    if (!isHeld) await file.close();
  }
}

const WAIT_MS = 60_000;

export async function withLock<T>(path: string, work: () => Promise<T>, options?: LockOptions): Promise<T> {
  // Polled, since a blocking wait would take a thread from the file work that the holder needs.
  for (const deadline = performance.now() + WAIT_MS; performance.now() < deadline; await sleep(10)) {
    const unlock = await tryLock(path, options);
    if (unlock) return work().finally(unlock);
  }
  throw new InputError("locked", `${path} has been locked by another process for a minute.`);
}
