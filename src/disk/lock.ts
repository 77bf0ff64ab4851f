// The kernel holds these locks and frees them when a process dies, so none is ever stale.
import { open, stat } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import locks from "fs-native-extensions";
import { InputError } from "../core/base/errors.js";

export type Unlock = () => Promise<void>;

/** The holder may replace it: the lock is on whichever file has the name. */
export async function tryLock(path: string, { mustExist = false } = {}): Promise<Unlock | undefined> {
  const file = await open(path, mustExist ? "r+" : "a");
  if (locks.tryLock(file.fd) && (await file.stat()).ino === (await stat(path)).ino) return () => file.close();
  await file.close();
  return undefined;
}

const PATIENCE_MS = 60_000;

export async function withLock<T>(
  path: string,
  work: () => Promise<T>,
  options?: { mustExist: boolean },
): Promise<T> {
  // Polled, since a blocking wait would take a thread from the file work that the holder needs.
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(10)) {
    const unlock = await tryLock(path, options);
    if (unlock) return work().finally(unlock);
  }
  throw new InputError("locked", `${path} has been locked by another process for a minute.`);
}
