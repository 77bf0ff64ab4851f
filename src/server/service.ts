import { mkdir } from "node:fs/promises";
import { type Logger, pino } from "pino";
import { runOnQueues } from "../../workers/queues.js";
import { connectRedis } from "../../workers/redis.js";
import { runOnTimers } from "../../workers/timers.js";
import type { ServiceDocument } from "../core/api/documents.js";
import { toHex, toUtf8 } from "../core/base/encoding.js";
import { sha256 } from "../core/base/platform.js";
import { V1, V1_1 } from "../core/records/agreement/canonical.js";
import { VERIFIER_VERSION } from "../core/records/agreement/report.js";
import { type KeyFetcherOptions, keyFetcher } from "../net/key-fetcher.js";
import { healthApp, serviceApp } from "./http/app.js";
import { Clients } from "./http/clients.js";
import type { Context } from "./http/context.js";
import { statedLimits } from "./http/limits.js";
import { Metrics } from "./http/metrics.js";
import { listen } from "./http/server.js";
import { Intake } from "./intake/intake.js";
import { KeyCache } from "./intake/key-cache.js";
import type { Job } from "./jobs/job.js";
import { LastCheckpointFile } from "./jobs/last-checkpoint-file.js";
import { retryJob } from "./jobs/retry.js";
import { type Sealer, sealJob } from "./jobs/seal.js";
import { stampJob } from "./jobs/stamp.js";
import { upgradeJob } from "./jobs/upgrade.js";
import { openLogKey } from "./log-key.js";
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
  const sealer: Sealer = {
    ...(await openLogKey(settings, store.log)),
    noted: new LastCheckpointFile(settings.dataDir),
  };
  const intake = new Intake(
    store.filings,
    new KeyCache(keyFetcher({ ...options, connectTo: settings.connectTo })),
  );
  const jobs = [
    retryJob(store.parking, intake, settings.retrySeconds),
    sealJob(store, sealer, settings.batchSeconds, logger),
    stampJob(store, settings, logger),
    upgradeJob(store, settings, logger),
  ];

  const { redisUrl } = settings;
  const prefix = `chirograph-${toHex(sealer.key.id)}`;
  // The same in every process, and known to nobody without the log key.
  const clientSecret = sha256(await sealer.signer.sign(toUtf8("chirograph client names")));
  const redis = redisUrl ? connectRedis(redisUrl, logger) : undefined;
  const contextAt = (url: string): Context => ({
    publicUrl: settings.publicUrl ?? url,
    retrySeconds: settings.retrySeconds,
    description: describe(settings, sealer),
    store,
    intake,
    sealer,
    clients: new Clients(settings, clientSecret, redis && { redis, prefix }),
    metrics: new Metrics(),
    isRedisUp: redis && (() => redis.status === "ready"),
    logger,
  });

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

const describe = (settings: Settings, { key }: Sealer): ServiceDocument => ({
  service: "chirograph",
  verifier_version: VERIFIER_VERSION,
  schemas: [V1, V1_1],
  receipt_versions: ["0.1"],
  log_key: key.text,
  network: settings.bitcoin.network,
  calendars: settings.calendars,
  batch_seconds: settings.batchSeconds,
  limits: statedLimits(settings.rateLimit),
});
