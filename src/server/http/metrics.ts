import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { Context } from "./context.js";

export class Metrics {
  readonly #own = new Registry();

  readonly outcomes = new Counter({
    name: "chirograph_intake_total",
    help: "POSTs of records, by outcome: filed, dedup, parked or an error code.",
    labelNames: ["kind", "outcome"],
    registers: [this.#own],
  });

  readonly refusals = new Counter({
    name: "chirograph_refusals_total",
    help: "Refused records, by each code in their reports.",
    labelNames: ["kind", "code"],
    registers: [this.#own],
  });

  readonly latency = new Histogram({
    name: "chirograph_intake_seconds",
    help: "Time from a POST's headers to its answer.",
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 10],
    registers: [this.#own],
  });

  constructor() {
    collectDefaultMetrics({ register: this.#own, eventLoopMonitoringPrecision: 100 });
  }

  get contentType(): string {
    return this.#own.contentType;
  }

  async scrape(context: Context): Promise<string> {
    return (await this.#own.metrics()) + (await (await sharedState(context)).metrics());
  }
}

/** Read afresh for each scrape, so that an outage leaves a gap rather than a stale figure. */
async function sharedState({ store, sealer, isRedisUp }: Context): Promise<Registry> {
  const registry = new Registry();
  const named = (name: string, help: string, ...labelNames: string[]) => ({
    name: `chirograph_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const gauge = (...parts: Parameters<typeof named>) => new Gauge(named(...parts));

  if (isRedisUp) gauge("redis_up", "Whether this process reaches Redis.").set(Number(isRedisUp()));
  const state = await Promise.all([
    store.health.backlog(),
    store.health.sources(),
    store.log.progress(),
    sealer.noted.objectionTo(store.log),
  ]).catch(() => undefined);
  gauge("database_up", "Whether this process reaches the database.").set(state ? 1 : 0);
  if (!state) return registry;

  const [backlog, sources, { sealed }, objection] = state;
  gauge("log_size", "Entries under the latest checkpoint.").set(sealed);
  gauge("sealing_halted", "1 if the database does not extend the noted checkpoint.").set(objection ? 1 : 0);
  const waiting = gauge("backlog_records", "Records waiting at each step.", "step");
  const oldest = gauge("backlog_oldest_seconds", "Age of the oldest record at each step.", "step");
  for (const { step, records, oldestSeconds } of backlog) {
    waiting.set({ step }, records);
    oldest.set({ step }, oldestSeconds);
  }
  const up = gauge("source_up", "Whether a calendar, or the Bitcoin source, last answered well.", "source");
  const requests = new Counter(
    named("source_requests_total", "Requests to each source, by result.", "source", "result"),
  );
  const dropped = new Counter(
    named("wrong_attestations_total", "Attestations that did not match their block.", "source"),
  );
  for (const { name: source, isUp, answers, errors, wrong } of sources) {
    up.set({ source }, Number(isUp));
    requests.inc({ source, result: "ok" }, answers);
    requests.inc({ source, result: "error" }, errors);
    dropped.inc({ source }, wrong);
  }
  return registry;
}
