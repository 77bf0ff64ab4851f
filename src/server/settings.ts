import * as v from "valibot";
import { InputError } from "../core/base/errors.js";
import { matching, oneOf } from "../core/base/shape.js";
import { BaseUrl, type Environment, readEnvironment, readNetworkSettings, urlOf } from "../net/settings.js";
import { readIntakeSettings } from "./intake/settings.js";
import { readLogSettings } from "./jobs/settings.js";
import { seconds, wholeNumber } from "./setting-shapes.js";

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
    ...readLogSettings(environment, read.DATA_DIR),
    ...readIntakeSettings(environment),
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
  };
}

export type Settings = ReturnType<typeof readSettings>;
