// What is wrong with this process, if anything. /readyz, the metrics and the log all get it from here.

import type { Logger } from "pino";
import { memoize } from "../core/base/memoize.js";
import { type BitcoinSource, tryBitcoinSource } from "../net/bitcoin.js";
import { causeOf } from "../net/unreachable.js";
import { withoutPasswords } from "../net/urls.js";
import { isUnavailable, isUnwritable } from "./store/database.js";
import { BITCOIN_SOURCE, type Health } from "./store/health.js";

/** A problem with one of these takes the process out of service. /readyz gives the first. */
const REQUIRED = ["database", "disk", "halt", "signatures", "seal_job"] as const;
/** Without these it still files records, and another process would do no better. */
const OPTIONAL = ["workers", "redis", "bitcoin", "log_output"] as const;
export type Part = (typeof REQUIRED | typeof OPTIONAL)[number];

/** Says what is wrong, or gives undefined. */
type Probe = () => string | undefined | Promise<string | undefined>;

/** Each part that is watched, with its problem if it has one. */
export type Findings = Map<Part, string | undefined>;

export function reasonNotReady(findings: Findings): { part: Part; why: string } | undefined {
  for (const part of REQUIRED) {
    const why = findings.get(part);
    if (why) return { part, why };
  }
  return undefined;
}

const INTERVAL_MS = 5000;
/** A load balancer sends nothing to a process that is not ready, so no later write may come to clear this. */
const FAILED_WRITE_MS = 15_000;

export class HealthMonitor {
  readonly #probes = new Map<Part, Probe>();
  #latest: Findings = new Map();
  #failedWrite: { why: string; at: number } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly logger: Logger) {}

  watch(part: Part, probe: Probe): void {
    this.#probes.set(part, probe);
  }

  /** A probe can succeed where a filing cannot, so the intake tells how each of its writes went. */
  writeFailed(error: unknown): void {
    if (isUnwritable(error)) this.#failedWrite = { why: unwritable(error), at: performance.now() };
  }

  writeSucceeded(): void {
    this.#failedWrite = undefined;
  }

  /** Callers that arrive together share one round of probes. */
  readonly check = memoize(() => this.#probeAll(), { keep: "nothing" });

  /** Keeps checking, so that the log tells of a problem even if nobody asks. */
  start(): void {
    this.#timer = setInterval(() => this.check(), INTERVAL_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  async #probeAll(): Promise<Findings> {
    const findings: Findings = new Map([["database", undefined]]);
    const errors: unknown[] = [];
    await Promise.all(
      [...this.#probes].map(async ([part, probe]) => {
        findings.set(part, undefined);
        try {
          findings.set(part, await probe());
        } catch (error) {
          if (isUnavailable(error)) errors.push(error);
          else findings.set(part, `The check of "${part}" failed: ${causeOf(error)}.`);
        }
      }),
    );
    for (const error of errors)
      if (isUnwritable(error)) findings.set("disk", unwritable(error));
      else findings.set("database", `The database cannot be reached: ${causeOf(error)}.`);
    if (this.#failedWrite && performance.now() - this.#failedWrite.at < FAILED_WRITE_MS)
      findings.set("disk", findings.get("disk") ?? this.#failedWrite.why);
    for (const [part, why] of findings) findings.set(part, why && withoutPasswords(why));
    if (this.#timer) this.#logChanges(findings);
    return findings;
  }

  #logChanges(findings: Findings): void {
    for (const [part, why] of findings) {
      const before = this.#latest.get(part);
      if (why && !before)
        this.logger.warn({ part, why }, REQUIRED.some((each) => each === part) ? "not ready" : "degraded");
      if (before && !why) this.logger.info({ part }, "recovered");
    }
    this.#latest = findings;
  }
}

const unwritable = (error: unknown) => `The database cannot store anything: ${causeOf(error)}.`;

/** Checkpoints are signed about once a second, and a dead worker's job moves on within 15. */
const STALLED_SECONDS = 60;

/** Lets a process with no jobs of its own notice that no worker is sealing. It trusts no stored time. */
export function sealingProgress(health: Health, now = () => performance.now()): Probe {
  let waiting: { size: number; since: number } | undefined;
  return async () => {
    const { size, isWaiting } = await health.sealing();
    if (!isWaiting) waiting = undefined;
    else if (waiting?.size !== size) waiting = { size, since: now() };
    return waiting && now() - waiting.since > STALLED_SECONDS * 1000
      ? "Filings have waited over a minute, and no checkpoint has been signed. Is a worker running?"
      : undefined;
  };
}

const RETRY_MS = 60_000;

/**
 * The jobs first need the Bitcoin source hours after the start, so it is tried at once. A source that fails
 * is tried again until it answers, and never holds up the caller.
 */
export function bitcoinAtStart(
  source: BitcoinSource,
  health: Health,
  signal: AbortSignal,
  logger: Logger,
): Probe {
  let problem: string | undefined;
  const attempt = async () => {
    const why = await tryBitcoinSource(source, signal).then(() => undefined, causeOf);
    if (signal.aborted) return;
    if (why && !problem)
      logger.warn({ why }, "the Bitcoin source cannot be used, so no record can be anchored");
    problem = why && `The Bitcoin source cannot be used: ${why}`;
    if (why) setTimeout(attempt, RETRY_MS).unref();
    // The monitor has its own probe for a database that is down.
    await health.noteAnswer(BITCOIN_SOURCE, { isUp: !why }).catch(() => {});
  };
  void attempt();
  return () => problem;
}
