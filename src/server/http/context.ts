import type { HttpBindings } from "@hono/node-server";
import type { Hono, Context as HonoContext } from "hono";
import type { Logger } from "pino";
import type { Answer } from "../../core/api/recorder.js";
import type { HealthMonitor } from "../health-monitor.js";
import type { Capacity } from "../intake/capacity.js";
import type { Catalogue } from "../intake/catalogue.js";
import { Failure } from "../intake/failure.js";
import type { ServiceRecorder } from "../intake/recorder.js";
import type { Metrics } from "../metrics.js";

/** What the routes work with. The store is not among it, so no route can go round the read rules. */
export interface Context {
  publicUrl: string;
  /** The service, as the sender of this request may use it. */
  recorderFor(request: Request): ServiceRecorder;
  catalogue: Catalogue;
  reads: Capacity;
  metrics: Metrics;
  health: HealthMonitor;
  /** Undefined where /metrics is not served. */
  scrapeMetrics?: () => Promise<string>;
  logger: Logger;
}

export type Env = { Bindings: HttpBindings };
export type App = Hono<Env>;
export type Request = HonoContext<Env>;
export type HeaderMap = Record<string, string>;

export const CACHE = {
  never: "no-store",
  revalidate: "no-cache",
  forever: "public, max-age=31536000, immutable",
  // A record never changes, but it can be erased, so no copy may be kept for long.
  publicRecord: "public, max-age=3600",
  unlistedRecord: "private, max-age=3600",
};

// Nothing here depends on who asks, so any page may read it.
const COMMON_HEADERS = {
  "access-control-allow-origin": "*",
  "access-control-expose-headers": "Location, Preference-Applied, Retry-After",
  "x-content-type-options": "nosniff",
  "cache-control": CACHE.never,
};

export const answer = (
  status: number,
  type: string,
  body: string | Uint8Array,
  headers?: HeaderMap,
): Response =>
  new Response(typeof body === "string" ? body : new Uint8Array(body), {
    status,
    headers: Object.assign({ "content-type": type }, COMMON_HEADERS, headers),
  });

export const json = (status: number, document: object, headers?: HeaderMap): Response =>
  answer(status, "application/json", JSON.stringify(document), headers);

/** An answer's value. Its failure is thrown, for the app to send as JSON or as a page. */
export function unwrap<T>(answer: Answer<T>): T {
  if (!answer.error) return answer.value;
  throw new Failure(
    answer.status,
    answer.error.error,
    answer.error.why,
    answer.retryAfterSeconds,
    answer.error,
  );
}
