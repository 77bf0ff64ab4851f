// The metrics: those that this process counts as it goes, and those that are read afresh for each scrape,
// so that an outage leaves a gap rather than a stale figure.

import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { type HealthMonitor, reasonNotReady } from "./health-monitor.js";
import type { Job } from "./jobs/job.js";
import type { RunningLog } from "./jobs/start.js";
import type { LogOutput } from "./logger.js";
import { BITCOIN_SOURCE } from "./store/health.js";
import type { Store } from "./store/store.js";

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

/** What this process has counted since it started. */
export class Metrics {
  readonly registry = new Registry();

  readonly outcomes = new Counter({
    name: "chirograph_intake_total",
    help: "POSTs of records, by outcome: filed, dedup, parked or an error code.",
    labelNames: ["kind", "outcome"],
    registers: [this.registry],
  });

  readonly refusals = new Counter({
    name: "chirograph_refusals_total",
    help: "Refused records, by each code in their reports.",
    labelNames: ["kind", "code"],
    registers: [this.registry],
  });

  readonly latency = new Histogram({
    name: "chirograph_intake_seconds",
    help: "Time from a POST's headers to its answer.",
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 10],
    registers: [this.registry],
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
  }
}

interface Measured {
  store: Store;
  health: HealthMonitor;
  output: LogOutput;
  calendars: string[];
  witnessStates: RunningLog["witnessStates"];
  jobs: Job[];
  /** Why a job last failed here. Undefined if this process runs no jobs. */
  failureOf: ((name: Job["name"]) => string | undefined) | undefined;
}

class Scrape {
  readonly registry = new Registry();

  gauge = (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name: `chirograph_${name}`, help, labelNames, registers: [this.registry] });

  counter = (name: string, help: string, ...labelNames: string[]) =>
    new Counter({ name: `chirograph_${name}`, help, labelNames, registers: [this.registry] });
}

export async function stateMetrics(measured: Measured): Promise<string> {
  const scrape = new Scrape();
  // Together, so that a frozen database costs one time limit. The monitor reports why it cannot be read.
  await Promise.all([
    addProcess(scrape, measured),
    Promise.allSettled([addLog(scrape, measured), addWitnesses(scrape, measured)]),
  ]);
  return scrape.registry.metrics();
}

async function addProcess({ gauge, counter }: Scrape, { health, output, jobs, failureOf }: Measured) {
  const findings = await health.check();
  gauge("ready", "1 if /readyz answers 200.").set(reasonNotReady(findings) ? 0 : 1);
  const problem = gauge("problem", "1 if this part does not work. /readyz and the log say why.", "part");
  for (const [part, why] of findings) problem.set({ part }, why ? 1 : 0);

  gauge("database_up", "Whether this process reaches the database.").set(findings.get("database") ? 0 : 1);
  if (!findings.get("database"))
    gauge("sealing_halted", "1 if signing another checkpoint could fork the log.").set(
      findings.get("halt") ? 1 : 0,
    );
  if (findings.has("redis"))
    gauge("redis_up", "Whether this process can write to Redis.").set(findings.get("redis") ? 0 : 1);
  counter("log_lines_dropped_total", "Lines that standard output did not take.").inc(output.droppedLines);
  if (!failureOf) return;
  const failing = gauge("job_failing", "1 if the job failed when this process last tried it.", "name");
  for (const { name } of jobs) failing.set({ name }, failureOf(name) ? 1 : 0);
}

async function addLog({ gauge, counter }: Scrape, { store, calendars }: Measured) {
  const [backlog, sources, { size }] = await Promise.all([
    store.health.backlog(),
    store.health.sources([...calendars, BITCOIN_SOURCE]),
    store.health.sealing(),
  ]);
  gauge("log_size", "Entries under the latest checkpoint.").set(size);

  const waiting = gauge("backlog_records", "Records waiting at each step.", "step");
  const oldest = gauge("backlog_oldest_seconds", "Age of the oldest record at each step.", "step");
  for (const { step, records, oldestSeconds } of backlog) {
    waiting.set({ step }, records);
    oldest.set({ step }, oldestSeconds);
  }

  const up = gauge("source_up", "Whether a calendar, or the Bitcoin source, last answered well.", "source");
  const requests = counter(
    "source_requests_total",
    "Requests to each source, by result.",
    "source",
    "result",
  );
  const dropped = counter(
    "wrong_attestations_total",
    "Attestations that did not match their block.",
    "source",
  );
  for (const { name: source, isUp, answers, errors, wrong } of sources) {
    up.set({ source }, Number(isUp));
    requests.inc({ source, result: "ok" }, answers);
    requests.inc({ source, result: "error" }, errors);
    dropped.inc({ source }, wrong);
  }
}

async function addWitnesses({ gauge }: Scrape, { witnessStates }: Measured) {
  const states = await witnessStates();
  if (states.length === 0) return;
  const entries = gauge(
    "witness_lag_entries",
    "Sealed entries that the witness has not cosigned.",
    "witness",
  );
  const seconds = gauge(
    "witness_lag_seconds",
    "Age of the first checkpoint that it has not cosigned.",
    "witness",
  );
  const up = gauge("witness_up", "Whether the witness last answered well.", "witness");
  const ahead = gauge("witness_ahead", "1 if the witness says that it has seen a larger log.", "witness");
  for (const {
    witness: { name: witness },
    lagEntries,
    lagSeconds,
    isAhead,
    problem,
  } of states) {
    entries.set({ witness }, lagEntries);
    seconds.set({ witness }, lagSeconds);
    up.set({ witness }, problem === null ? 1 : 0);
    ahead.set({ witness }, Number(isAhead));
  }
}
