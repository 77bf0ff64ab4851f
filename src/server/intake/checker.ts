import { checkSignature } from "../../core/base/ed25519.js";
import { type FilingNote, keyringOfNote } from "../../core/records/filing-note.js";
import type { Kind, ReadContext } from "../../core/records/format.js";
import { packageFile } from "../../disk/package-files.js";
import { ThreadPool } from "../../disk/threads.js";
import {
  type CheckResult,
  type CheckTask,
  type PackedResult,
  type PackedTask,
  packedChecker,
  packTask,
  unpackResult,
} from "./check.js";
import { badEnvelope } from "./failure.js";

/** A record as it was sent. */
export interface Submitted {
  body: Uint8Array;
  kind?: Kind;
  recorderDomain?: string;
}

/** Checks records on the intake's threads. With none, it checks them on the calling thread. */
export class Checker {
  readonly threads: ThreadPool<PackedTask, PackedResult>;

  constructor(threadCount: number, onFailure?: (why: string) => void) {
    this.threads = new ThreadPool({
      file: packageFile("dist/workers/check-thread.js"),
      size: threadCount,
      // Without libsodium, since that may be what keeps the threads from loading.
      runHere: packedChecker(checkSignature),
      onFailure,
    });
  }

  forFiling(
    { body, kind, recorderDomain }: Submitted,
    keys: CheckTask["keys"],
    refusedFor?: ReadContext["refusedFor"],
  ): Promise<CheckResult> {
    const now = new Date().toISOString();
    return this.#run({
      body,
      kind,
      keys,
      context: { filedAt: now, now, recorderDomain, isNewFiling: true, refusedFor },
    });
  }

  /** Judges a stored record by the keys in its filing note. */
  asFiled(record: Uint8Array, note: FilingNote, recorderDomain: string): Promise<CheckResult> {
    const keys = new Map([...keyringOfNote(note)].map(([url, keys]) => [url, { keys, fingerprint: "" }]));
    return this.#run({
      body: record,
      kind: note.kind,
      keys,
      context: { filedAt: note.filed_at, recorderDomain },
    });
  }

  async #run(task: CheckTask): Promise<CheckResult> {
    const result = await this.threads.run(packTask(task));
    if (result === "bad_envelope") throw badEnvelope();
    return unpackResult(result, task.body);
  }
}
