import * as v from "valibot";
import { InputError } from "../core/base/errors.js";
import { matching, oneOf } from "../core/base/shape.js";
import { BaseUrl, type Environment, readEnvironment, readNetworkSettings, urlOf } from "../net/settings.js";
import { readIntakeSettings } from "./intake/settings.js";
import { readLogSettings } from "./jobs/settings.js";
import { seconds, wholeNumber } from "./setting-shapes.js";

const VARIABLES = {
  HOST: v.optional(v.string(), "127.0.0.1"),
  PORT: v.optional(wholeNumber(65_535), "8080"),
  WORKER_PORT: v.optional(wholeNumber(65_535)),
  PUBLIC_URL: v.optional(BaseUrl),
  DATA_DIR: v.optional(v.string(), "./data"),
  DATABASE_URL: v.optional(matching(/^postgres(ql)?:\/\//, "a URL that starts with postgres://")),
  REDIS_URL: v.optional(urlOf("redis", "rediss")),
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
    publicUrl: read.PUBLIC_URL,
    dataDir: read.DATA_DIR,
    databaseUrl: read.DATABASE_URL,
    redisUrl: read.REDIS_URL,
    retrySeconds: read.RETRY_SECONDS,
    logLevel: read.LOG_LEVEL,
  };
}

export type Settings = ReturnType<typeof readSettings>;
