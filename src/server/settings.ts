import { isIP } from "node:net";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import * as v from "valibot";
import { InputError } from "../core/base/errors.js";
import { matching, oneOf } from "../core/base/shape.js";
import { KEY_NAME } from "../core/log/signed-note.js";
import { domainOf } from "../core/records/agreement/definitions.js";
import { BaseUrl, type Environment, readEnvironment, readNetworkSettings, urlOf } from "../net/settings.js";

function numberFrom(pattern: RegExp, kind: string, least: number, most: number) {
  const must = `${kind} from ${least} to ${most}`;
  return v.pipe(
    matching(pattern, must),
    v.transform(Number),
    v.minValue(least, `must be ${must}`),
    v.maxValue(most, `must be ${must}`),
  );
}
const wholeNumber = (most: number) => numberFrom(/^\d+$/, "a whole number", 0, most);
const seconds = (least: number) => numberFrom(/^\d*\.?\d+$/, "a number of seconds", least, 604_800);

/** The main thread, which reads requests and writes to the database, cannot feed more. */
const MAX_DEFAULT_THREADS = 8;

const domainIn = (name: string) => (isIP(name) ? undefined : domainOf(name));

const Domain = v.pipe(
  v.string(),
  v.transform(domainIn),
  v.string("must be a domain name, such as recorder.example"),
);

/**
 * A `/`, `?` or `#` ends a URL's host, so a driver would take part of such a password for the host or the
 * database, and print it in its errors. After the host, only a parameter's value may hold an `@`.
 */
const escapedPassword = v.check(
  (url: string) =>
    !/^\w+:\/\/[^/?#]*[/?#].*@/s.test(url.replace(/[?&](user|password|sslpassword)=[^&]*/g, "")),
  "has a password with a /, ? or # in it. Write those as %2F, %3F and %23",
);

const VARIABLES = {
  HOST: v.optional(v.string(), "127.0.0.1"),
  PORT: v.optional(wholeNumber(65_535), "8080"),
  WORKER_PORT: v.optional(wholeNumber(65_535)),
  METRICS_PORT: v.optional(wholeNumber(65_535)),
  METRICS_HOST: v.optional(v.string()),
  PUBLIC_URL: v.optional(BaseUrl),
  DATA_DIR: v.optional(v.string(), "./data"),
  DATABASE_URL: v.optional(
    v.pipe(matching(/^postgres(ql)?:\/\//, "a URL that starts with postgres://"), escapedPassword),
  ),
  REDIS_URL: v.optional(v.pipe(v.string(), escapedPassword, urlOf("redis", "rediss"))),
  RETRY_SECONDS: v.optional(seconds(0.01), "30"),
  LOG_LEVEL: v.optional(oneOf("debug", "info", "warn", "error", "silent"), "info"),

  LOG_KEY_FILE: v.optional(v.string()),
  LOG_ORIGIN: v.optional(
    v.pipe(
      matching(KEY_NAME, "a name with no space or plus sign, such as records.example/log"),
      v.maxLength(200, "must be at most 200 characters"),
    ),
  ),
  WITNESS_POLICY_FILE: v.optional(v.string()),
  WITNESS_SECONDS: v.optional(seconds(0), "1"),
  DATABASE_FAILOVER: v.optional(oneOf("synchronous")),
  BATCH_SECONDS: v.optional(seconds(0), "60"),
  UPGRADE_SECONDS: v.optional(seconds(0.01), "1800"),

  RECORDER_DOMAIN: v.optional(Domain),
  MEASURER_DOMAIN: v.optional(Domain),
  RATE_LIMIT: v.optional(wholeNumber(1_000_000_000), "600"),
  INTAKE_THREADS: v.optional(wholeNumber(256)),
  REQUIRE_TOKEN: v.optional(
    v.pipe(v.string(), v.toLowerCase(), v.picklist(["0", "1", "false", "true"], "must be 1 or 0")),
    "0",
  ),
  TRUST_PROXY: v.optional(wholeNumber(16), "0"),
};

export function readSettings(environment: Environment) {
  const read = readEnvironment(VARIABLES, environment);
  if (read.REDIS_URL && !read.DATABASE_URL)
    throw new InputError(
      "bad_setting",
      "REDIS_URL needs DATABASE_URL: the embedded database serves one process only.",
    );
  const recorderDomain =
    read.RECORDER_DOMAIN ?? (read.PUBLIC_URL ? domainIn(new URL(read.PUBLIC_URL).hostname) : undefined);
  return {
    ...readNetworkSettings(environment),
    host: read.HOST,
    port: read.PORT,
    workerPort: read.WORKER_PORT,
    metricsPort: read.METRICS_PORT,
    metricsHost: read.METRICS_HOST ?? read.HOST,
    publicUrl: read.PUBLIC_URL,
    dataDir: read.DATA_DIR,
    databaseUrl: read.DATABASE_URL,
    redisUrl: read.REDIS_URL,
    retrySeconds: read.RETRY_SECONDS,
    logLevel: read.LOG_LEVEL,

    logKeyFile: read.LOG_KEY_FILE ?? join(read.DATA_DIR, "log-key.pem"),
    logOrigin: read.LOG_ORIGIN,
    witnessPolicyFile: read.WITNESS_POLICY_FILE,
    witnessSeconds: read.WITNESS_SECONDS,
    isFailoverSynchronous: read.DATABASE_FAILOVER === "synchronous",
    batchSeconds: read.BATCH_SECONDS,
    upgradeSeconds: read.UPGRADE_SECONDS,

    recorderDomain,
    measurerDomain: read.MEASURER_DOMAIN ?? recorderDomain,
    rateLimit: read.RATE_LIMIT,
    requireToken: ["1", "true"].includes(read.REQUIRE_TOKEN),
    intakeThreads: read.INTAKE_THREADS ?? Math.min(availableParallelism(), MAX_DEFAULT_THREADS),
    trustProxy: read.TRUST_PROXY,
  };
}

export type Settings = ReturnType<typeof readSettings>;
