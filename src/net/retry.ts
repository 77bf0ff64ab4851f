// The one retry policy: waits double up to a ceiling, and are never shorter than the other side asked for.
import { setTimeout as sleep } from "node:timers/promises";

/** A server's mistake must not silence us for longer than this. */
const MAX_RETRY_AFTER_SECONDS = 24 * 60 * 60;

interface Backoff {
  firstSeconds: number;
  /** Eight times the first wait by default. */
  maxSeconds?: number;
  /** What the other side asked for, if anything. It may exceed `maxSeconds`. */
  retryAfterSeconds?: number;
}

/** The seconds to wait after a failure, when `earlierFailures` others came directly before it. */
export function retryDelay(
  earlierFailures: number,
  { firstSeconds, maxSeconds = 8 * firstSeconds, retryAfterSeconds = 0 }: Backoff,
): number {
  return Math.max(Math.min(firstSeconds * 2 ** Math.min(earlierFailures, 32), maxSeconds), retryAfterSeconds);
}

/** The seconds that an answer's Retry-After header asks for (RFC 9110, section 10.2.3). */
export function retryAfterOf(headers: Record<string, string | string[] | undefined>): number | undefined {
  const text = String(headers["retry-after"] ?? "").trim();
  const seconds = /^\d+(\.\d+)?$/.test(text) ? Number(text) : (Date.parse(text) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.min(Math.max(seconds, 0.1), MAX_RETRY_AFTER_SECONDS);
}

export interface RetryOptions {
  /** How long one call goes on trying. 120 by default. */
  patienceSeconds?: number;
  onRetry?: (why: string, seconds: number) => void;
  signal?: AbortSignal;
}

const PATIENCE_SECONDS = 120;

const askedWaitOf = (error: Error) =>
  "retryAfterSeconds" in error && typeof error.retryAfterSeconds === "number"
    ? error.retryAfterSeconds
    : undefined;

/**
 * Calls `attempt` until it succeeds, and throws its last error once the next wait would outlast the caller's patience.
 * By default it retries only an error that has `retryAfterSeconds`.
 */
export async function retrying<T>(
  attempt: () => Promise<T>,
  {
    patienceSeconds = PATIENCE_SECONDS,
    onRetry,
    signal,
    shouldRetry = (error) => askedWaitOf(error) !== undefined,
    firstSeconds = 0.25,
    maxSeconds,
  }: RetryOptions & Partial<Backoff> & { shouldRetry?: (error: Error) => boolean } = {},
): Promise<T> {
  const deadline = performance.now() + patienceSeconds * 1000;
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Error) || signal?.aborted || !shouldRetry(error)) throw error;
      const seconds = askedWaitOf(error) ?? retryDelay(failures, { firstSeconds, maxSeconds });
      if (performance.now() + seconds * 1000 > deadline) throw error;
      onRetry?.(error.message, seconds);
      await sleep(seconds * 1000, undefined, { signal });
    }
  }
}
