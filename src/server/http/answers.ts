import type { HttpBindings } from "@hono/node-server";
import type { Context, Hono } from "hono";
import type { Answer } from "../../core/api/recorder.js";
import { Failure } from "../intake/failure.js";

export { notFound } from "../intake/failure.js";

export type Env = { Bindings: HttpBindings };
export type App = Hono<Env>;
export type Request = Context<Env>;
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
