import { availableParallelism } from "node:os";
import * as v from "valibot";
import { type Environment, readEnvironment } from "../../net/settings.js";
import { wholeNumber } from "../setting-shapes.js";

/** The main thread, which reads requests and writes to the database, cannot feed more. */
const MAX_DEFAULT_THREADS = 8;

const VARIABLES = {
  RATE_LIMIT: v.optional(wholeNumber(1_000_000_000), "600"),
  INTAKE_THREADS: v.optional(wholeNumber(256)),
  REQUIRE_TOKEN: v.optional(
    v.pipe(v.string(), v.toLowerCase(), v.picklist(["0", "1", "false", "true"], "must be 1 or 0")),
    "0",
  ),
  TRUST_PROXY: v.optional(wholeNumber(16), "0"),
};

export function readIntakeSettings(environment: Environment) {
  const read = readEnvironment(VARIABLES, environment);
  return {
    rateLimit: read.RATE_LIMIT,
    requireToken: ["1", "true"].includes(read.REQUIRE_TOKEN),
    intakeThreads: read.INTAKE_THREADS ?? Math.min(availableParallelism(), MAX_DEFAULT_THREADS),
    trustProxy: read.TRUST_PROXY,
  };
}
