import type { HttpBindings } from "@hono/node-server";
import type { Context, Hono } from "hono";
import type { ErrorDocument } from "../../core/api/documents.js";

export type Env = { Bindings: HttpBindings };
export type App = Hono<Env>;
export type Request = Context<Env>;
export type HeaderMap = Record<string, string>;

export const CACHE = {
  never: "no-store",
  revalidate: "no-cache",
  forever: "public, max-age=31536000, immutable",
  foreverInPrivate: "private, max-age=31536000, immutable",
};

// Nothing here depends on who asks, so any page may read it.
const COMMON_HEADERS = {
  "access-control-allow-origin": "*",
  "access-control-expose-headers": "Location, Retry-After",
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
    headers: { ...COMMON_HEADERS, "content-type": type, ...headers },
  });

export const json = (status: number, document: object, headers?: HeaderMap): Response =>
  answer(status, "application/json", JSON.stringify(document), headers);

export const retryAfter = (seconds: number): HeaderMap => ({
  "retry-after": String(Math.max(1, Math.ceil(seconds))),
});

/** An answer other than the one asked for. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    why: string,
    readonly headers?: HeaderMap,
  ) {
    super(why);
  }

  get document(): ErrorDocument {
    return { error: this.code, why: this.message };
  }
}

export const notFound = (why: string): HttpError => new HttpError(404, "not_found", why);
export const badRequest = (why: string): HttpError => new HttpError(400, "bad_request", why);
export const unavailable = (why: string): HttpError => new HttpError(503, "unavailable", why, retryAfter(2));
export const overloaded = (): HttpError => unavailable("The service is overloaded. Try again shortly.");
