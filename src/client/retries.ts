import type { ErrorDocument } from "../core/api/documents.js";
import type { Answer } from "../core/api/recorder.js";
import { ChirographError } from "../core/base/errors.js";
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
