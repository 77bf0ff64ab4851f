import { join } from "node:path";
import * as v from "valibot";
import { InputError } from "../core/base/errors.js";
import { matching, oneOf } from "../core/base/shape.js";
import { KEY_NAME } from "../core/log/checkpoint.js";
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

const VARIABLES = {
  HOST: v.optional(v.string(), "127.0.0.1"),
  PORT: v.optional(wholeNumber(65_535), "8080"),
  WORKER_PORT: v.optional(wholeNumber(65_535)),
  PUBLIC_URL: v.optional(BaseUrl),
  DATA_DIR: v.optional(v.string(), "./data"),
  DATABASE_URL: v.optional(matching(/^postgres(ql)?:\/\//, "a URL that starts with postgres://")),
  REDIS_URL: v.optional(urlOf("redis", "rediss")),
  LOG_KEY_FILE: v.optional(v.string()),
  LOG_ORIGIN: v.optional(
    v.pipe(
      matching(KEY_NAME, "a name with no space or plus sign, such as records.example/log"),
      v.maxLength(200, "must be at most 200 characters"),
    ),
  ),
  BATCH_SECONDS: v.optional(seconds(0), "60"),
  UPGRADE_SECONDS: v.optional(seconds(0.01), "1800"),
  RETRY_SECONDS: v.optional(seconds(0.01), "30"),
  RATE_LIMIT: v.optional(wholeNumber(1_000_000_000), "600"),
  TRUST_PROXY: v.optional(wholeNumber(16), "0"),
  LOG_LEVEL: v.optional(oneOf("debug", "info", "warn", "error", "silent"), "info"),
};

export function readSettings(environment: Environment) {
  const read = readEnvironment(VARIABLES, environment);
  if (read.REDIS_URL && !read.DATABASE_URL)
    throw new InputError(
      "bad_setting",
      "REDIS_URL needs DATABASE_URL: the embedded database serves one process only.",
    );
  return {
    ...readNetworkSettings(environment),
    host: read.HOST,
    port: read.PORT,
    workerPort: read.WORKER_PORT,
    publicUrl: read.PUBLIC_URL,
    dataDir: read.DATA_DIR,
    databaseUrl: read.DATABASE_URL,
    redisUrl: read.REDIS_URL,
    logKeyFile: read.LOG_KEY_FILE ?? join(read.DATA_DIR, "log-key.pem"),
    logOrigin: read.LOG_ORIGIN,
    batchSeconds: read.BATCH_SECONDS,
    upgradeSeconds: read.UPGRADE_SECONDS,
    retrySeconds: read.RETRY_SECONDS,
    rateLimit: read.RATE_LIMIT,
    trustProxy: read.TRUST_PROXY,
    logLevel: read.LOG_LEVEL,
  };
}

export type Settings = ReturnType<typeof readSettings>;
