// The one way to write a file that a user named, so that a mistyped name destroys nothing.
import type { Stats } from "node:fs";
import { mkdir, open, stat } from "node:fs/promises";
import { join } from "node:path";
import { hasCode, InputError } from "../core/base/errors.js";
import { MAX_JSON_BYTES } from "../core/base/json.js";
import { createFile, replaceFile } from "./durable.js";

export interface Output {
  /** Recognises an earlier output of this kind by its content. Without it, no file is ever replaced. */
  replaces?: {
    /** To complete "FILE exists and is not …". */
    what: string;
    /** Of a file over 8 MiB it gets only the start. */
    recognises(content: Buffer, path: string): boolean | Promise<boolean>;
  };
  /** The files that the command reads. None is replaced, under any of its names. */
  inputs?: readonly (string | undefined)[];
  mode?: number;
}

const leftAlone = (path: string, why: string) =>
  new InputError("already_exists", `${path} ${why}. Name another file.`);
const neverOverwritten = (path: string) => leftAlone(path, "exists, and is never overwritten");

/** Throws unless `writeOutput` may write here. Call it before long work. Says whether a file would be replaced. */
export async function checkOutput(path: string, { replaces, inputs = [] }: Output = {}): Promise<boolean> {
  const existing = await regularFileAt(path);
  if (!existing) return false;
  if (await isAmong(existing, inputs))
    throw leftAlone(path, "is one of this command's inputs, so it was left alone");
  if (!replaces) throw neverOverwritten(path);
  if (existing.size > 0 && !(await replaces.recognises(await startOf(path, existing.size), path)))
    throw leftAlone(path, `exists and is not ${replaces.what}, so it was left alone`);
  return true;
}

/** Writes the whole file or nothing. It replaces only an empty file or an earlier output of the same kind. */
export async function writeOutput(
  path: string,
  content: Parameters<typeof replaceFile>[1],
  output: Output = {},
): Promise<void> {
  if (await checkOutput(path, output)) return replaceFile(path, content, output.mode);
  if (await createFile(path, content, output.mode)) return;
  // Another process has made the file since the check. A stream cannot be written a second time.
  const isStream = typeof content === "object" && Symbol.asyncIterator in content;
  if (isStream || !(await checkOutput(path, output))) throw neverOverwritten(path);
  await replaceFile(path, content, output.mode);
}

/** The caller has computed each hash, so whoever supplied the files cannot choose a path. */
export async function writeByHash(folder: string, files: ReadonlyMap<string, Uint8Array>): Promise<void> {
  await mkdir(folder, { recursive: true });
  for (const [sha256, bytes] of files) {
    const recognises = (existing: Buffer) => existing.equals(bytes);
    await writeOutput(join(folder, sha256), bytes, { replaces: { what: "the same file", recognises } });
  }
}

/** Reads a file that the caller's job is to change. Undefined if there is none. It never waits on a pipe. */
export async function readToChange(path: string): Promise<Buffer | undefined> {
  const existing = await regularFileAt(path);
  return existing && startOf(path, existing.size);
}

async function regularFileAt(path: string): Promise<Stats | undefined> {
  if (path === "-")
    throw new InputError("bad_option", "This cannot be written to standard output. Name a file.");
  if (path === "") throw new InputError("bad_option", "The name of the file to write is empty.");
  const existing = await stat(path).catch((error) => {
    if (!hasCode(error, "ENOENT")) throw error;
    return undefined;
  });
  if (existing && !existing.isFile()) throw leftAlone(path, "is not a regular file, so it was left alone");
  return existing;
}

async function isAmong({ dev, ino }: Stats, paths: readonly (string | undefined)[]): Promise<boolean> {
  for (const path of paths) {
    const other = path === undefined ? undefined : await stat(path).catch(() => undefined);
    if (other?.dev === dev && other.ino === ino) return true;
  }
  return false;
}

/** Stops just past the largest size that any reader accepts, and leaves the refusal to the reader. */
async function startOf(path: string, size: number): Promise<Buffer> {
  const file = await open(path, "r");
  const { buffer, bytesRead } = await file
    .read({ buffer: Buffer.alloc(Math.min(size, MAX_JSON_BYTES + 1)) })
    .finally(() => file.close());
  return buffer.subarray(0, bytesRead);
}
