// One process of the service: its store, its routes and its jobs, put together.

import { mkdir } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { DiallerOptions } from "../src/net/dialler.js";
import { watchFolder } from "../src/server/custody/folder-id.js";
import { bitcoinAtStart, HealthMonitor, sealingProgress } from "../src/server/health-monitor.js";
import { healthApp, serviceApp } from "../src/server/http/app.js";
import type { Context } from "../src/server/http/context.js";
import { type Listener, listen } from "../src/server/http/server.js";
import { startIntake } from "../src/server/intake/start.js";
import type { Job } from "../src/server/jobs/job.js";
import type { Sealer } from "../src/server/jobs/sealer.js";
import { startLog } from "../src/server/jobs/start.js";
import { createLogger, LogOutput } from "../src/server/logger.js";
import { stateMetrics } from "../src/server/metrics.js";
import type { Settings } from "../src/server/settings.js";
import type { Database } from "../src/server/store/database.js";
import { openDatabase } from "../src/server/store/open.js";
import { storeOn } from "../src/server/store/store.js";
import { type Runner, runOnTimers } from "./runner.js";

export interface ServiceOptions extends Pick<DiallerOptions, "ca" | "resolve"> {
  intake: boolean;
  workers: boolean;
}

export interface Service {
  /** Undefined for a worker with no port. */
  url: string | undefined;
  /** Undefined unless the metrics have a port of their own. */
  metricsUrl: string | undefined;
  database: Database;
  jobs: Job[];
  /** Resolves, with the reason, if the service cannot go on and must be stopped. */
  failed: Promise<string>;
  /** Finishes the requests and jobs in flight. */
  stop(): Promise<void>;
}

// Loaded only by a process that uses them, since they are a third of the time that a start takes.
const redisClient = () => import("./redis.js");
const queues = () => import("./queues.js");

/** Registers how to undo a step of the start. The steps are undone in reverse order. */
type OnStop = (undo: () => unknown) => void;

export async function startService(settings: Settings, options: ServiceOptions): Promise<Service> {
  const steps: (() => unknown)[] = [];
  const stop = async () => {
    for (let undo = steps.pop(); undo; undo = steps.pop()) await undo();
  };
  try {
    return { ...(await start(settings, options, (undo) => steps.push(undo))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function start(settings: Settings, options: ServiceOptions, onStop: OnStop) {
  const output = new LogOutput();
  const logger = createLogger(settings.logLevel, output);
  const health = new HealthMonitor(logger);
  let isReady = false;
  onStop(() => isReady && logger.info("stopped"));

  await mkdir(settings.dataDir, { recursive: true, mode: 0o700 });
  const database = await openDatabase(settings);
  onStop(() => database.close());
  const store = storeOn(database);
  const log = await startLog(database, store, settings, { isWorker: options.workers, logger });
  const { sealer } = log;
  const dataDirGone = watchFolder(settings.dataDir);
  const watch = keepWatch(() => dataDirGone() ?? database.whyGone?.(), sealer);
  onStop(watch.stop);

  // The braces are a hash tag, which keeps every key in one slot of a Redis cluster.
  const redisPrefix = `{${log.redisPrefix}}`;
  const shared = settings.redisUrl
    ? new (await redisClient()).SharedRedis(settings.redisUrl, redisPrefix)
    : undefined;
  onStop(() => shared?.redis.disconnect());
  const intake = startIntake(
    { store, log: { ...log, redisPrefix }, redis: shared?.redis, logger, health },
    settings,
    options,
  );
  const jobs = [...intake.jobs, ...log.jobs].map((job) =>
    RUN_WHILE_HALTED.includes(job.name) ? job : unlessHalted(job, sealer),
  );

  let runner: Runner | undefined;
  const listeners: Listener[] = [];
  const stopping = new AbortController();
  onStop(() => {
    stopping.abort();
    health.stop();
    intake.stop();
    return Promise.all([...listeners.map((listener) => listener.close()), runner?.stop()]);
  });

  health.watch("disk", () => (database.lackOfSpace ? database.lackOfSpace() : store.health.tryWriting()));
  health.watch("halt", () => sealer.objection());
  health.watch("workers", sealingProgress(store.health));
  health.watch("log_output", () => output.problem);
  if (shared) health.watch("redis", () => shared.problem());

  const { url, metricsUrl } = await openPorts(settings, options, listeners, (firstUrl) => {
    const context = intake.contextAt(firstUrl);
    const scrapeMetrics = async () =>
      (await context.metrics.registry.metrics()) +
      (await stateMetrics({
        store,
        health,
        output,
        jobs,
        failureOf: runner && ((name) => runner?.failureOf(name)),
        calendars: settings.calendars,
        witnessStates: log.witnessStates,
      }));
    return { ...context, scrapeMetrics };
  });

  if (options.workers) {
    runner = settings.redisUrl
      ? (await queues()).runOnQueues(jobs, settings.redisUrl, redisPrefix, logger)
      : runOnTimers(jobs, logger);
    health.watch("seal_job", () => runner?.failureOf("seal")?.replace(/^/, "Sealing fails: "));
    health.watch("bitcoin", bitcoinAtStart(settings.bitcoin, store.health, stopping.signal, logger));
  }
  health.start();

  logger.info(
    {
      url,
      metrics_url: metricsUrl,
      database: settings.databaseUrl ? "postgresql" : "embedded",
      workers: options.workers,
      chain: settings.bitcoin.network === "mainnet" ? "mainnet" : "regtest (simulated)",
      log_key: (await store.keys.current()).text,
    },
    "ready",
  );
  isReady = true;
  return { url, metricsUrl, database, jobs, failed: watch.failed };
}

/** Proofs of what was signed before are completed. Sealing looks for itself, since it must notice a halt's end. */
const RUN_WHILE_HALTED: Job["name"][] = ["seal", "stamp", "upgrade"];

const unlessHalted = (job: Job, sealer: Sealer): Job => ({
  ...job,
  due: async () => (sealer.halt ? [] : job.due()),
});

const WATCH_MS = 1000;

/** A database can be swapped under a running process, and so can its folder. */
function keepWatch(whyGone: () => string | undefined, sealer: Sealer) {
  const stopping = new AbortController();
  const watching = async () => {
    for (;;) {
      await sleep(WATCH_MS, undefined, { signal: stopping.signal, ref: false });
      const why = whyGone();
      if (why) return why;
      // The health monitor reports a check that fails.
      await sealer.objection().catch(() => {});
    }
  };
  return {
    failed: new Promise<string>((fail) => watching().then(fail, () => {})),
    stop: () => stopping.abort(),
  };
}

/** Adds each listener to `listeners` as it opens, so that it is closed even if the next one fails. */
async function openPorts(
  { host, port, workerPort, metricsHost, metricsPort }: Settings,
  { intake }: ServiceOptions,
  listeners: Listener[],
  contextAt: (url: string) => Context,
) {
  let context: Context | undefined;
  const open = async (at: string, on: number | undefined, makeApp: typeof healthApp, hasMetrics: boolean) => {
    if (on === undefined) return undefined;
    const listener = await listen(at, on, (url) => {
      context ??= contextAt(url);
      return makeApp(hasMetrics ? context : { ...context, scrapeMetrics: undefined });
    });
    listeners.push(listener);
    return listener.url;
  };
  const url = intake
    ? await open(host, port, serviceApp, metricsPort === undefined)
    : await open(host, workerPort, healthApp, true);
  return { url, metricsUrl: await open(metricsHost, metricsPort, healthApp, true) };
}
