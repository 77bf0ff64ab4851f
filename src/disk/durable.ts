// A reader sees the old file or the new one, never a part, and the new one survives a power cut.
import { link, open, readFile, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { randomHex } from "../core/base/encoding.js";

export const hasCode = (error: unknown, code: string): boolean =>
  error instanceof Error && "code" in error && error.code === code;

/** Flushes a file's content, or a folder's names. */
export async function flush(path: string): Promise<void> {
  const handle = await open(path, "r");
  await handle.sync().finally(() => handle.close());
}

export async function replaceFile(path: string, content: string | Uint8Array): Promise<void> {
  await writeFileAtomic(path, Buffer.from(content)).catch((error) => {
    throw Object.assign(error, { path });
  });
  await flush(dirname(path));
}

/** False if the file exists, in which case it is left alone. */
export async function createFile(path: string, content: string | Uint8Array, mode = 0o666): Promise<boolean> {
  const aside = `${path}.${randomHex(6)}`;
  try {
    await writeFile(aside, content, { flag: "wx", mode, flush: true });
    // Unlike a rename, a link never replaces.
    await link(aside, path);
    await flush(dirname(path));
    return true;
  } catch (error) {
    if (hasCode(error, "EEXIST")) return false;
    // The caller knows nothing of the name aside.
    throw error instanceof Error ? Object.assign(error, { path }) : error;
  } finally {
    await rm(aside, { force: true });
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
