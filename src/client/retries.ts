// Asking a service again when it says to wait, for one call or for the records of a bulk request.

import type { BulkLine, ErrorDocument } from "../core/api/documents.js";
import type { Answer, Recorder } from "../core/api/recorder.js";
import { counted } from "../core/base/display.js";
import { ChirographError, hasCode } from "../core/base/errors.js";
import type { RecordFacts } from "../core/records/format.js";
import { KINDS } from "../core/records/kinds.js";
import { type RetryOptions, retrying } from "../net/retry.js";

/** The service answered, but not with what was asked for. Its `code` is the `error` member of the answer. */
export class ServiceError extends ChirographError {
  override name = "ServiceError";

  constructor(
    readonly status: number,
    readonly document: ErrorDocument,
    /** How long the service asked us to wait, if it did. */
    readonly retryAfterSeconds?: number,
  ) {
    super(document.error, document.why);
  }
}

export const isParked = ({ status }: { status?: string | null }): boolean => status === "waiting_for_key";

/** Honours Retry-After for as long as the caller has patience, and turns any other failure into a ServiceError. */
export const withRetries = <T>(call: () => Promise<Answer<T>>, options: RetryOptions): Promise<T> =>
  retrying(async () => {
    const answer = await call();
    if (!answer.error) return answer.value;
    // The service tries a parked record again by itself.
    const retryAfterSeconds = isParked(answer.error) ? undefined : answer.retryAfterSeconds;
    throw new ServiceError(answer.status, answer.error, retryAfterSeconds);
  }, options);

/**
 * Each record's line of the answer. A record that the service asks to be sent later is sent again, for as long as
 * some get through. The records must fit in one request.
 */
export async function submitInBulk(
  service: Recorder,
  records: readonly RecordFacts[],
  options: RetryOptions,
): Promise<Map<RecordFacts, BulkLine>> {
  const answers = new Map<RecordFacts, BulkLine>();
  const secondsToWait = (record: RecordFacts) => {
    const line = answers.get(record);
    return line && !isParked(line) ? line.retry_after : undefined;
  };
  let waiting = records;

  async function sendWaiting(): Promise<void> {
    const sent = waiting;
    for (const kind of KINDS) {
      const ofKind = sent.filter((record) => record.kind === kind);
      const texts = ofKind.map(({ text }) => text);
      const lines = texts.length > 0 ? await withRetries(() => service.submitMany(kind, texts), options) : [];
      for (const [i, record] of ofKind.entries()) if (lines[i]) answers.set(record, lines[i]);
    }
    waiting = sent.filter((record) => secondsToWait(record) !== undefined);
    if (waiting.length < sent.length) return;
    const why = `The service cannot take ${counted(waiting.length, "record")} yet.`;
    const seconds = Math.max(1, ...waiting.map((record) => secondsToWait(record) ?? 0));
    throw new ServiceError(503, { error: "no_progress", why }, seconds);
  }

  const isStalled = (error: unknown) => hasCode(error, "no_progress");
  try {
    while (waiting.length > 0) await retrying(sendWaiting, { ...options, shouldRetry: isStalled });
  } catch (error) {
    if (!isStalled(error)) throw error;
  }
  return answers;
}
