import { mkdir } from "node:fs/promises";
import { type Logger, pino } from "pino";
import { runOnQueues } from "../../workers/queues.js";
import { SharedRedis } from "../../workers/redis.js";
import { runOnTimers } from "../../workers/timers.js";
import type { KeyFetcherOptions } from "../net/key-fetcher.js";
import { HealthMonitor } from "./health-monitor.js";
import { healthApp, serviceApp } from "./http/app.js";
import { listen } from "./http/server.js";
import { startIntake } from "./intake/start.js";
import type { Job } from "./jobs/job.js";
import { startLog } from "./jobs/start.js";
import { reconcileErasures } from "./operator/erase.js";
import type { Settings } from "./settings.js";
import type { Database } from "./store/database.js";
import { openDatabase } from "./store/open.js";
import { storeOn } from "./store/store.js";

export interface ServiceOptions extends Pick<KeyFetcherOptions, "ca" | "resolve"> {
  intake: boolean;
  workers: boolean;
}

export interface Service {
  /** Undefined for a worker with no port. */
  url: string | undefined;
  database: Database;
  jobs: Job[];
  /** Finishes the requests and jobs in flight. */
  stop(): Promise<void>;
}

export async function startService(settings: Settings, options: ServiceOptions): Promise<Service> {
  const logger = pino({
    level: settings.logLevel,
    base: { pid: process.pid },
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  await mkdir(settings.dataDir, { recursive: true, mode: 0o700 });
  const database = await openDatabase(settings);
  try {
    return await startOn(database, settings, options, logger);
  } catch (error) {
    await database.close();
    throw error;
  }
}

async function startOn(
  database: Database,
  settings: Settings,
  options: ServiceOptions,
  logger: Logger,
): Promise<Service> {
  const store = storeOn(database);
  await reconcileErasures(database, settings.dataDir);
  const log = await startLog(store, settings, logger);
  const { sealer } = log;
  const { redisUrl } = settings;
  // The braces are a hash tag, which keeps every key in one slot of a Redis cluster.
  const prefix = `{${log.redisPrefix}}`;
  const shared = redisUrl ? new SharedRedis(redisUrl, prefix) : undefined;
  const redis = shared?.redis;
  const health = new HealthMonitor(logger);
  const parts = { store, log: { ...log, redisPrefix: prefix }, redis, logger, health };
  const { contextAt, jobs: intakeJobs } = startIntake(parts, settings, options);
  const jobs = [...intakeJobs, ...log.jobs];

  const port = options.intake ? settings.port : settings.workerPort;
  const listening =
    port === undefined
      ? undefined
      : listen(settings.host, port, (url) => (options.intake ? serviceApp : healthApp)(contextAt(url)));
  const listener = await listening?.catch((error) => {
    redis?.disconnect();
    throw error;
  });
  const runner = !options.workers
    ? undefined
    : redisUrl
      ? runOnQueues(jobs, redisUrl, prefix, logger)
      : runOnTimers(jobs, logger);
  const chain = settings.bitcoin.network === "mainnet" ? "mainnet" : "regtest (simulated)";
  logger.info(
    {
      url: listener?.url,
      database: settings.databaseUrl ? "postgresql" : "embedded",
      workers: options.workers,
      chain,
      log_key: sealer.key.text,
    },
    "ready",
  );

  return {
    url: listener?.url,
    database,
    jobs,
    async stop() {
      await Promise.all([listener?.close(), runner?.stop()]);
      redis?.disconnect();
      await database.close();
      logger.info("stopped");
    },
  };
}
