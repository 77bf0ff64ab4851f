import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { ServiceDocument } from "../../core/api/documents.js";
import type { LogKey } from "../../core/log/checkpoint.js";
import { V1, V1_1 } from "../../core/records/agreement/canonical.js";
import { VERIFIER_VERSION } from "../../core/records/format.js";
import { type DiallerOptions, guardedDialler } from "../../net/dialler.js";
import { keyFetcher } from "../../net/key-fetcher.js";
import { Measurer } from "../conduct/measurer.js";
import type { HealthMonitor } from "../health-monitor.js";
import type { Context } from "../http/context.js";
import { callerOf } from "../http/requests.js";
import { deliverJob } from "../jobs/deliver.js";
import { retryJob } from "../jobs/retry.js";
import type { RunningLog } from "../jobs/start.js";
import { Metrics } from "../metrics.js";
import type { Settings } from "../settings.js";
import type { Store } from "../store/store.js";
import { BundleWait } from "./bundle-wait.js";
import { Capacity } from "./capacity.js";
import { Catalogue } from "./catalogue.js";
import { Checker } from "./checker.js";
import { Clients } from "./clients.js";
import { Feed } from "./feed.js";
import { Intake } from "./intake.js";
import { KeyCache } from "./key-cache.js";
import { BULK, LOAD, statedLimits } from "./limits.js";
import { Reader } from "./reader.js";
import { ServiceRecorder, type Shared } from "./recorder.js";
import { Submissions } from "./submissions.js";

interface IntakeDependencies {
  store: Store;
  log: RunningLog;
  redis: Redis | undefined;
  health: HealthMonitor;
  logger: Logger;
}

/** Makes the intake, its jobs, and what the routes work with. */
export function startIntake(
  { store, log, redis, health, logger }: IntakeDependencies,
  settings: Settings,
  options: Pick<DiallerOptions, "ca" | "resolve"> & { intake: boolean },
) {
  const dialling = { ...options, connectTo: settings.connectTo };
  const bundleWait = new BundleWait(store);
  // A worker checks only the few records that were parked.
  const checker = new Checker(options.intake ? settings.intakeThreads : 0, (why) =>
    logger.error({ why }, "a thread that checks records failed; the others do its work until it is replaced"),
  );
  const { threads } = checker;
  health.watch(
    "signatures",
    () => threads.problem && `A thread that checks records does not load: ${threads.problem}`,
  );
  const keys = new KeyCache(keyFetcher(dialling));
  const intake = new Intake(store, checker, keys, health, settings.recorderDomain);
  const dialler = guardedDialler(dialling);
  const measurer = new Measurer({
    domain: settings.measurerDomain,
    publicUrl: settings.publicUrl,
    walks: store.walks,
    dialler,
  });
  // The key is made at once, so that the first backup holds it. If that fails, the first request makes it.
  if (settings.measurerDomain) measurer.publicKey().catch(() => {});
  const contextAt = (url: string): Context => {
    const publicUrl = settings.publicUrl ?? url;
    const site = {
      store,
      checker,
      publicUrl,
      recorderDomain: settings.recorderDomain ?? new URL(publicUrl).hostname,
    };
    const reads = new Capacity(LOAD.reads);
    const metrics = new Metrics();
    const catalogue = new Catalogue(site, log.sealer);
    const shared: Shared = {
      site,
      describe: async () => describe(settings, await store.keys.current().catch(() => log.sealer.key)),
      clients: new Clients(
        settings,
        store.tokens,
        log.clientSecret,
        redis && { redis, prefix: log.redisPrefix },
      ),
      reads,
      recordsInHand: new Capacity(LOAD.bytesInHand),
      additionsInHand: new Capacity(LOAD.additionBytesInHand),
      bulkInHand: new Capacity(BULK.bytesInHand),
      bundleWait,
      catalogue,
      reader: new Reader(site, settings.batchSeconds),
      feed: new Feed(site, { keys, reads, bundleWait }, settings.recorderDomain),
      measurer,
      submissions: new Submissions(site, intake, metrics, settings.retrySeconds),
      metrics,
      logger,
    };
    return {
      publicUrl,
      recorderFor: ({ env }) => new ServiceRecorder(shared, callerOf(env.incoming, settings.trustProxy)),
      catalogue,
      reads,
      metrics,
      health,
      logger,
    };
  };
  const jobs = [
    retryJob(store.parking, checker, intake, settings.retrySeconds),
    deliverJob(store.deliveries, dialler, settings.retrySeconds, logger),
  ];
  /** The requests in flight are still answered. */
  const stop = () => {
    bundleWait.stop();
    void threads.close();
  };
  return { contextAt, jobs, stop };
}

const describe = (settings: Settings, key: LogKey): ServiceDocument => ({
  service: "chirograph",
  verifier_version: VERIFIER_VERSION,
  domain: settings.measurerDomain,
  schemas: [V1, V1_1],
  receipt_versions: ["0.1"],
  log_key: key.text,
  network: settings.bitcoin.network,
  calendars: settings.calendars,
  batch_seconds: settings.batchSeconds,
  token_required: settings.requireToken,
  limits: statedLimits(settings.rateLimit),
});
