// A reader sees the old file or the new one, never a part, and the new one survives a power cut.

import { rmSync } from "node:fs";
import { chmod, chown, link, open, readFile, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { randomHex } from "../core/base/encoding.js";
import { hasCode } from "../core/base/errors.js";
import { grouped } from "../core/base/grouped.js";

type Content = string | Uint8Array | AsyncIterable<Uint8Array>;

/** Windows and some file systems cannot sync a folder. Its names are then as durable as that system makes them. */
export const cannotSyncFolders = (error: unknown): boolean =>
  hasCode(error, "EPERM", "EISDIR", "EINVAL", "ENOTSUP");

/** Flushes a file's content, or a folder's names. */
export async function flush(path: string): Promise<void> {
  const isFolder = (await stat(path)).isDirectory();
  try {
    // Windows syncs only a file that is open for writing.
    const handle = await open(path, isFolder ? "r" : "r+");
    await handle.sync().finally(() => handle.close());
  } catch (error) {
    if (!isFolder || !cannotSyncFolders(error)) throw error;
  }
}

/** Windows refuses to replace a file while anyone has it open, as readers and virus scanners briefly do. */
async function renameOver(from: string, to: string): Promise<void> {
  for (let triesLeft = process.platform === "win32" ? 40 : 0; ; triesLeft--) {
    try {
      return await rename(from, to);
    } catch (error) {
      if (triesLeft === 0 || !hasCode(error, "EPERM", "EBUSY", "EACCES")) throw error;
      await sleep(50);
    }
  }
}

/** A file that exists keeps its owner, and its mode unless one is given. A symbolic link stays a link. */
export async function replaceFile(path: string, content: Content, mode?: number): Promise<void> {
  const before = await stat(path).catch(() => undefined);
  const target = before ? await realpath(path).catch(() => path) : path;
  await writeAside(target, content, mode ?? before?.mode, async (aside) => {
    if (before) {
      await chmod(aside, mode ?? before.mode);
      // Only root may give a file away.
      await chown(aside, before.uid, before.gid).catch(() => {});
    }
    await renameOver(aside, target);
  });
}

/** Returns false if the file exists, and leaves it alone. */
export async function createFile(path: string, content: Content, mode?: number): Promise<boolean> {
  try {
    // Unlike a rename, a link never replaces.
    await writeAside(path, content, mode, async (aside) => {
      await link(aside, path);
      await rm(aside).catch(() => {});
    });
    return true;
  } catch (error) {
    if (hasCode(error, "EEXIST")) return false;
    throw error;
  }
}

/** Files that are written together share a flush of their folder, which starts after all are in place. */
const flushNames = grouped(async (folders: string[]) => {
  const flushes = new Map([...new Set(folders)].map((folder) => [folder, flush(folder)]));
  await Promise.allSettled(flushes.values());
  // Each caller gets the outcome of its own folder's flush.
  return folders.map((folder) => flushes.get(folder));
});

const unfinished = new Set<string>();
process.on("exit", () => {
  for (const path of unfinished) rmSync(path, { force: true });
});

async function writeAside(
  path: string,
  content: Content,
  mode: number | undefined,
  putInPlace: (aside: string) => Promise<void>,
) {
  const aside = `${path}.${randomHex(6)}`;
  unfinished.add(aside);
  try {
    await writeFile(aside, content, { flag: "wx", mode, flush: true });
    await putInPlace(aside);
    await flushNames(dirname(path));
  } catch (error) {
    await rm(aside, { force: true }).catch(() => {});
    // The caller knows nothing of the temporary name.
    throw error instanceof Error && "syscall" in error ? Object.assign(error, { path }) : error;
  } finally {
    unfinished.delete(aside);
  }
}

export async function readIfPresent(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path);
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}
