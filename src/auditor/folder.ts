// Verifies files and folders. Every file that is found is either checked or listed as skipped.
import { closeSync, constants, fstatSync, openSync, readFileSync, readSync } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { messageOf } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";
import { MAX_JSON_BYTES } from "../core/base/json.js";
import { packageFile } from "../disk/package-files.js";
import { ThreadPool } from "../disk/threads.js";
import {
  type AuditReport,
  auditOf,
  isLoggedBundle,
  reportOnUnopenedFile,
  type SkippedFile,
  type VerifiedFile,
  whySkipped,
} from "../verify/audit.js";
import { type LookUps, requireTrust, type Trust, type VerifyOptions } from "../verify/trust.js";
import { examine } from "../verify/verify.js";
import type { OnlineOptions } from "./online.js";

/**
 * The files named, and those with this ending in each folder named, at any depth. Links are followed, and each file
 * comes once. `except` are the caller's own files, such as its keys.
 */
export async function filesAmong(
  paths: readonly string[],
  ending: string,
  except: readonly string[] = [],
): Promise<{ files: string[]; skipped: SkippedFile[] }> {
  if (paths.includes("-"))
    throw new InputError("bad_option", "Standard input can be read only when it is the one file.");
  const excepted = new Set(except.map((path) => resolve(path)));
  const files = new Map<string, string>();
  const skipped = new Map<string, SkippedFile>();
  const folders = new Map<string, string>();
  const skip = (file: string, why: string) => void skipped.set(resolve(file), { file, why });

  async function addFolder(folder: string): Promise<void> {
    const real = await realpath(folder);
    const seenAs = folders.get(real);
    if (seenAs !== undefined) return skip(folder, `It is the same folder as ${seenAs}.`);
    folders.set(real, folder);
    // A folder that cannot be listed is passed on as a file, so that it gets a report and the rest go on.
    const entries = await readdir(folder, { withFileTypes: true }).catch(
      () => void files.set(resolve(folder), folder),
    );
    for (const entry of (entries ?? []).sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder, entry.name);
      const target = entry.isSymbolicLink() ? await stat(path).catch(() => undefined) : entry;
      const why = excepted.has(resolve(path))
        ? "It is one of this audit's own files."
        : whySkipped(entry.name, target?.isFile() ? ending : "");
      if (why) skip(path, why);
      else if (target?.isDirectory()) await addFolder(path);
      // A link that leads nowhere may have been a folder of evidence, so it is not passed over.
      else if (!target || target.isFile()) files.set(resolve(path), path);
      else skip(path, "It is not a regular file.");
    }
  }

  for (const path of paths) {
    if ((await stat(path).catch(() => undefined))?.isDirectory()) await addFolder(path);
    else files.set(resolve(path), path);
  }
  const notChecked = [...skipped].filter(([path]) => !files.has(path)).map(([, each]) => each);
  return { files: [...files.values()], skipped: notChecked };
}

/** Stops just past the largest size that the reader accepts, and never waits for a FIFO's writer. */
function readEvidence(path: string): Uint8Array {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const found = fstatSync(file);
    if (!found.isFile()) throw new Error("It is not a regular file, or a folder that can be listed.");
    if (found.size <= MAX_JSON_BYTES) return readFileSync(file);
    const start = Buffer.alloc(MAX_JSON_BYTES + 1);
    readSync(file, start);
    return start;
  } finally {
    closeSync(file);
  }
}

/** All that a thread needs, as plain data. */
export interface Assignment {
  options: VerifyOptions;
  lookUps?: LookUps;
  wantsPinnedFiles: boolean;
}

export function fileVerifier({ options, lookUps, wantsPinnedFiles }: Assignment, check?: Trust["check"]) {
  const trust = { ...requireTrust(options), lookUps, check, isShared: true };
  return async (file: string): Promise<VerifiedFile> => {
    let evidence: Uint8Array;
    try {
      evidence = readEvidence(file);
    } catch (error) {
      return { file, ...reportOnUnopenedFile(`It could not be opened: ${messageOf(error)}`) };
    }
    const { report, used, questions, claims, pinnedFiles } = await examine(evidence, trust);
    return { file, report, used, questions, claims, pinnedFiles: wantsPinnedFiles ? pinnedFiles : undefined };
  };
}

export interface FolderOptions {
  /** Looks up the blocks that the files name, and the keys that their parties serve. */
  online?: boolean | OnlineOptions;
  /** Files in those folders that are not evidence, such as your keys. */
  except?: readonly string[];
  onProgress?(done: number, total: number): void;
  /** Gets the pinned files that a bundle holds, by hash, once they are seen to match. */
  onPinnedFiles?(files: ReadonlyMap<string, Uint8Array>): Promise<void>;
}

/** Starting a thread takes about as long as verifying this many files. */
const FILES_WORTH_A_THREAD = 200;

/** Verifies on all cores, and compares the files with each other. Throws an InputError if `options` cannot be read. */
export async function verifyFiles(
  paths: readonly string[],
  { online, except, onProgress, onPinnedFiles, ...options }: VerifyOptions & FolderOptions = {},
): Promise<AuditReport> {
  const trust = requireTrust(options);
  const { files, skipped } = await filesAmong(paths, ".json", except);
  const verified = new Map<string, VerifiedFile>();

  async function verifyAll(batch: string[], lookUps?: LookUps): Promise<void> {
    const data: Assignment = { options, lookUps, wantsPinnedFiles: !lookUps && onPinnedFiles !== undefined };
    const pool = new ThreadPool({
      file: packageFile("dist/workers/verify-thread.js"),
      size: Math.min(availableParallelism(), Math.floor(batch.length / FILES_WORTH_A_THREAD)),
      runHere: fileVerifier(data),
      data,
      // Few enough that the largest files fit in memory together.
      tasksPerMessage: 8,
    });
    try {
      let done = 0;
      for await (const each of pool.map(batch)) {
        if (each.pinnedFiles) await onPinnedFiles?.(each.pinnedFiles);
        each.pinnedFiles = undefined;
        verified.set(each.file, each);
        onProgress?.(++done, batch.length);
      }
    } finally {
      await pool.close();
    }
  }

  await verifyAll(files);
  if (online) {
    const offline = [...verified.values()];
    const bundled = new Set(
      offline.flatMap(({ report }) => (isLoggedBundle(report) ? report.canonical_sha256 : [])),
    );
    const open = offline.filter(
      ({ report }) => report.evidence !== "record" || !bundled.has(report.canonical_sha256),
    );
    const { lookUp } = await import("./online.js");
    const questions = open.flatMap((each) => each.questions ?? []);
    trust.lookUps = await lookUp(questions, trust, online === true ? {} : online);
    await verifyAll(
      open.map(({ file }) => file),
      trust.lookUps,
    );
  }
  return auditOf([...verified.values()], skipped, trust);
}
