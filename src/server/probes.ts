// The health monitor's probes that take more than one call.
import type { Logger } from "pino";
import { type BitcoinSource, tryBitcoinSource } from "../net/bitcoin.js";
import { causeOf } from "../net/unreachable.js";
import type { Probe } from "./health-monitor.js";
import { BITCOIN_SOURCE, type Health } from "./store/health.js";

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
