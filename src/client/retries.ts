import { setTimeout as sleep } from "node:timers/promises";
import type { ErrorDocument } from "../core/api/documents.js";
import type { Answer } from "../core/api/recorder.js";

/** The service answered, but not with what was asked for. */
export class ServiceError extends Error {
  override name = "ServiceError";
  /** The `error` member of the answer. */
  readonly code: string;

  constructor(
    readonly status: number,
    readonly document: ErrorDocument,
  ) {
    super(document.why);
    this.code = document.error;
  }
}

export interface RetryOptions {
  /** How long one call goes on honouring Retry-After. 120 by default. */
  patienceSeconds?: number;
  onRetry?: (why: string, seconds: number) => void;
  signal?: AbortSignal;
}

export const PATIENCE_SECONDS = 120;

export const isParked = ({ status }: { status?: string | null }): boolean => status === "waiting_for_key";

/** Honours Retry-After for as long as the caller has patience, and turns any other failure into a ServiceError. */
export async function withRetries<T>(
  call: () => Promise<Answer<T>>,
  { patienceSeconds = PATIENCE_SECONDS, onRetry, signal }: RetryOptions,
): Promise<T> {
  const deadline = Date.now() + patienceSeconds * 1000;
  for (;;) {
    const answer = await call();
    if (!answer.error) return answer.value;
    const { status, error, retryAfterSeconds: seconds } = answer;
    // The service tries a parked record again by itself.
    if (seconds === undefined || isParked(error) || Date.now() + seconds * 1000 > deadline)
      throw new ServiceError(status, error);
    onRetry?.(error.why, seconds);
    await sleep(seconds * 1000, undefined, { signal });
  }
}
