import { checkSignature } from "../../core/base/ed25519.js";
import { fromUtf8 } from "../../core/base/encoding.js";
import { type FilingNote, keyringOfNote } from "../../core/records/filing-note.js";
import type { Kind, RecordFacts } from "../../core/records/format.js";
import { packageFile } from "../../disk/package-files.js";
import { type CheckResult, type CheckTask, recordChecker } from "./check.js";
import { badEnvelope } from "./failure.js";
import { ThreadPool } from "./thread-pool.js";

/** A record as it was sent. */
export interface Submitted {
  body: Uint8Array;
  kind?: Kind;
  recorderDomain?: string;
}

export type Checked = Omit<CheckResult, "facts"> & { facts: RecordFacts | undefined };

/** Checks records on the intake's threads. With none, it checks them on the calling thread. */
export class Checker {
  readonly threads: ThreadPool<CheckTask, CheckResult | "bad_envelope">;

  constructor(threadCount: number, onFailure?: (why: string) => void) {
    this.threads = new ThreadPool({
      file: packageFile("dist/workers/check-thread.js"),
      size: threadCount,
      // Without libsodium, since that may be what keeps the threads from loading.
      runHere: recordChecker(checkSignature),
      onFailure,
    });
  }

  forFiling({ body, kind, recorderDomain }: Submitted, keys: CheckTask["keys"]): Promise<Checked> {
    const now = new Date().toISOString();
    return this.#run({ body, kind, keys, context: { filedAt: now, now, recorderDomain, isNewFiling: true } });
  }

  /** Judges a stored record by the keys in its filing note. */
  asFiled(record: Uint8Array, note: FilingNote, recorderDomain: string): Promise<Checked> {
    const keys = new Map([...keyringOfNote(note)].map(([url, keys]) => [url, { keys, fingerprint: "" }]));
    return this.#run({
      body: record,
      kind: note.kind,
      keys,
      context: { filedAt: note.filed_at, recorderDomain },
    });
  }

  async #run(task: CheckTask): Promise<Checked> {
    // A copy, since a view would take all the bytes that lie under it to the other thread.
    const result = await this.threads.run({ ...task, body: new Uint8Array(task.body) });
    if (result === "bad_envelope") throw badEnvelope();
    if (!result.facts) return { ...result, facts: undefined };
    const record = result.facts.record ?? task.body;
    return { ...result, facts: { ...result.facts, record, text: fromUtf8(record) } };
  }
}
