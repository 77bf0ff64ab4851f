// What every route works with: the service, the request that it reads and the answer that it gives.

import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import type { HttpBindings } from "@hono/node-server";
import type { Hono, Context as HonoContext } from "hono";
import ipaddr from "ipaddr.js";
import type { Logger } from "pino";
import type { Answer } from "../../core/api/recorder.js";
import type { HealthMonitor } from "../health-monitor.js";
import { Capacity } from "../intake/capacity.js";
import type { Catalogue } from "../intake/catalogue.js";
import type { Caller } from "../intake/clients.js";
import { badRequest, Failure, overloaded } from "../intake/failure.js";
import { BODY, LOAD, REQUEST_OVERHEAD_BYTES, tooLarge } from "../intake/limits.js";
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

export const callerOf = (incoming: IncomingMessage, proxyHops: number): Caller => ({
  address: addressOf(incoming, proxyHops),
  // RFC 6750, section 2.1.
  token: /^Bearer +(\S+)$/i.exec(incoming.headers.authorization ?? "")?.[1],
});

/** Each proxy appends the address that it heard from, so only the last `hops` items can be trusted. */
function addressOf({ headers, socket }: IncomingMessage, hops: number): string {
  const peer = socket.remoteAddress ?? "::";
  if (hops === 0) return peer;
  const [forwarded = ""] = String(headers["x-forwarded-for"] ?? "")
    .split(",")
    .slice(-hops);
  const address = forwarded.trim().replace(/^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/, "$1$2");
  return isIP(address) && ipaddr.isValid(address) ? address : peer;
}

/** The seconds in `Prefer: wait=N`. Names are of either case, and only the first counts (RFC 7240, section 2). */
export function preferredWait({ headers }: IncomingMessage): number | undefined {
  const preferences = String(headers.prefer ?? "").split(",");
  const wait = preferences.find((preference) => /^\s*wait\s*(=|;|$)/i.test(preference));
  const [, , seconds] = /^[^=]*=\s*("?)(\d+)\1\s*(;|$)/.exec(wait ?? "") ?? [];
  return seconds === undefined ? undefined : Number(seconds);
}

/** Limits the memory that clients can hold by sending slowly, or by reading slowly. */
export class Bodies {
  readonly #arriving = new Capacity(LOAD.bytesArriving);
  /** Apart, so that a few large bodies cannot evict many single records. */
  readonly #largeArriving = new Capacity(LOAD.largeBytesArriving);
  readonly #leaving = new Capacity(LOAD.bytesLeaving);

  read({ env }: Request, limit: number): Promise<Uint8Array> {
    return readBody(env.incoming, limit, limit > BODY.bytes ? this.#largeArriving : this.#arriving);
  }

  /** For an answer that can be large. */
  countUntilSent({ env: { outgoing } }: Request, bytes: number): void {
    if (!outgoing.closed)
      outgoing.once("close", this.#leaving.reserve(bytes, () => outgoing.destroy()).release);
  }
}

const tooSlow = () =>
  new Failure(408, "slow_body", `The body did not arrive within ${BODY.seconds} seconds.`);

/** Memory is counted as the bytes arrive, so a sender that announces a large body and stalls takes none. */
function readBody(incoming: IncomingMessage, limit: number, arriving: Capacity): Promise<Uint8Array> {
  if (Number(incoming.headers["content-length"]) > limit) return Promise.reject(tooLarge(limit));
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let length = 0;
    const finish = (error?: Failure) => {
      clearTimeout(timer);
      reserved.release();
      incoming.off("data", take).off("end", finish).off("close", cutShort);
      if (error) reject(error);
      else resolve(Buffer.concat(chunks, length));
      chunks.length = 0;
    };
    const take = (chunk: Buffer) => {
      chunks.push(chunk);
      length += chunk.length;
      if (length > limit) finish(tooLarge(limit));
      // Each chunk costs a buffer object, even if it holds one byte.
      else reserved.grow(Math.max(chunk.length, 256));
    };
    const cutShort = () => finish(badRequest("The body was cut short."));
    const timer = setTimeout(() => finish(tooSlow()), BODY.seconds * 1000);
    const reserved = arriving.reserve(REQUEST_OVERHEAD_BYTES, () => finish(overloaded()));
    if (incoming.destroyed) cutShort();
    else incoming.on("data", take).on("end", finish).on("close", cutShort);
  });
}
