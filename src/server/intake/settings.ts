import * as v from "valibot";
import { type Environment, readEnvironment } from "../../net/settings.js";
import { wholeNumber } from "../setting-shapes.js";

const VARIABLES = {
  RATE_LIMIT: v.optional(wholeNumber(1_000_000_000), "600"),
  TRUST_PROXY: v.optional(wholeNumber(16), "0"),
};

export function readIntakeSettings(environment: Environment) {
  const read = readEnvironment(VARIABLES, environment);
  return {
    rateLimit: read.RATE_LIMIT,
    trustProxy: read.TRUST_PROXY,
  };
}
