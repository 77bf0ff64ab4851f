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

/** Each name follows `chirograph_`. One that ends in `_total` is a counter, and the others are gauges. */
const STATE_METRICS = {
  ready: "1 if /readyz answers 200.",
  problem: "1 if this part does not work. /readyz and the log say why.",
  database_up: "Whether this process reaches the database.",
  sealing_halted: "1 if signing another checkpoint could fork the log.",
  redis_up: "Whether this process can write to Redis.",
  log_lines_dropped_total: "Lines that standard output did not take.",
  job_failing: "1 if the job failed when this process last tried it.",
  log_size: "Entries under the latest checkpoint.",
  backlog_records: "Records waiting at each step.",
  backlog_oldest_seconds: "Age of the oldest record at each step.",
  source_up: "Whether a calendar, or the Bitcoin source, last answered well.",
  source_requests_total: "Requests to each source, by result.",
  wrong_attestations_total: "Attestations that did not match their block.",
  witness_lag_entries: "Sealed entries that the witness has not cosigned.",
  witness_lag_seconds: "Age of the first checkpoint that it has not cosigned.",
  witness_up: "Whether the witness last answered well.",
  witness_ahead: "1 if the witness says that it has seen a larger log.",
};

type Add = (
  name: keyof typeof STATE_METRICS,
  value: number | boolean,
  labels?: Record<string, string>,
) => void;

export async function stateMetrics(measured: Measured): Promise<string> {
  const registry = new Registry();
  const metrics: Record<string, Pick<Counter, "inc">> = {};
  const add: Add = (name, value, labels = {}) => {
    metrics[name] ??= new (name.endsWith("_total") ? Counter : Gauge)({
      name: `chirograph_${name}`,
      help: STATE_METRICS[name],
      labelNames: Object.keys(labels),
      registers: [registry],
    });
    metrics[name].inc(labels, Number(value));
  };
  // Together, so that a frozen database costs one time limit. The monitor reports why it cannot be read.
  await Promise.all([
    addProcess(add, measured),
    Promise.allSettled([addLog(add, measured), addWitnesses(add, measured)]),
  ]);
  return registry.metrics();
}

async function addProcess(add: Add, { health, output, jobs, failureOf }: Measured) {
  const findings = await health.check();
  add("ready", !reasonNotReady(findings));
  for (const [part, why] of findings) add("problem", Boolean(why), { part });
  add("database_up", !findings.get("database"));
  if (!findings.get("database")) add("sealing_halted", Boolean(findings.get("halt")));
  if (findings.has("redis")) add("redis_up", !findings.get("redis"));
  add("log_lines_dropped_total", output.droppedLines);
  if (failureOf) for (const { name } of jobs) add("job_failing", Boolean(failureOf(name)), { name });
}

async function addLog(add: Add, { store, calendars }: Measured) {
  const [backlog, sources, { size }] = await Promise.all([
    store.health.backlog(),
    store.health.sources([...calendars, BITCOIN_SOURCE]),
    store.health.sealing(),
  ]);
  add("log_size", size);
  for (const { step, records, oldestSeconds } of backlog) {
    add("backlog_records", records, { step });
    add("backlog_oldest_seconds", oldestSeconds, { step });
  }
  for (const { name: source, isUp, answers, errors, wrong } of sources) {
    add("source_up", isUp, { source });
    add("source_requests_total", answers, { source, result: "ok" });
    add("source_requests_total", errors, { source, result: "error" });
    add("wrong_attestations_total", wrong, { source });
  }
}

async function addWitnesses(add: Add, { witnessStates }: Measured) {
  for (const { witness, lagEntries, lagSeconds, isAhead, problem } of await witnessStates()) {
    const labels = { witness: witness.name };
    add("witness_lag_entries", lagEntries, labels);
    add("witness_lag_seconds", lagSeconds, labels);
    add("witness_up", problem === null, labels);
    add("witness_ahead", isAhead, labels);
  }
}
