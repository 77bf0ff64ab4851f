import { isIP } from "node:net";
import { availableParallelism } from "node:os";
import * as v from "valibot";
import { domainOf } from "../../core/records/agreement/definitions.js";
import { BaseUrl, type Environment, readEnvironment } from "../../net/settings.js";
import { wholeNumber } from "../setting-shapes.js";

/** The main thread, which reads requests and writes to the database, cannot feed more. */
const MAX_DEFAULT_THREADS = 8;

const domainIn = (name: string) => (isIP(name) ? undefined : domainOf(name));

const Domain = v.pipe(
  v.string(),
  v.transform(domainIn),
  v.string("must be a domain name, such as recorder.example"),
);

const VARIABLES = {
  PUBLIC_URL: v.optional(BaseUrl),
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

export function readIntakeSettings(environment: Environment) {
  const read = readEnvironment(VARIABLES, environment);
  const recorderDomain =
    read.RECORDER_DOMAIN ?? (read.PUBLIC_URL ? domainIn(new URL(read.PUBLIC_URL).hostname) : undefined);
  return {
    recorderDomain,
    measurerDomain: read.MEASURER_DOMAIN ?? recorderDomain,
    rateLimit: read.RATE_LIMIT,
    requireToken: ["1", "true"].includes(read.REQUIRE_TOKEN),
    intakeThreads: read.INTAKE_THREADS ?? Math.min(availableParallelism(), MAX_DEFAULT_THREADS),
    trustProxy: read.TRUST_PROXY,
  };
}
