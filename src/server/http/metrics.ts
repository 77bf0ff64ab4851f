import { Counter, collectDefaultMetrics, Histogram, Registry } from "prom-client";

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

/** What this process has counted since it started. state-metrics.ts has what is read for each scrape. */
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
