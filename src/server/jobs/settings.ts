import { join } from "node:path";
import * as v from "valibot";
import { matching, oneOf } from "../../core/base/shape.js";
import { KEY_NAME } from "../../core/log/checkpoint.js";
import { type Environment, readEnvironment } from "../../net/settings.js";
import { seconds } from "../setting-shapes.js";

const VARIABLES = {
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
};

export function readLogSettings(environment: Environment, dataDir: string) {
  const read = readEnvironment(VARIABLES, environment);
  return {
    logKeyFile: read.LOG_KEY_FILE ?? join(dataDir, "log-key.pem"),
    logOrigin: read.LOG_ORIGIN,
    witnessPolicyFile: read.WITNESS_POLICY_FILE,
    witnessSeconds: read.WITNESS_SECONDS,
    isFailoverSynchronous: read.DATABASE_FAILOVER === "synchronous",
    batchSeconds: read.BATCH_SECONDS,
    upgradeSeconds: read.UPGRADE_SECONDS,
  };
}
