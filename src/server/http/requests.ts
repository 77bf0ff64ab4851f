// Reading a request: its sender, its wishes and its body.

import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { Capacity } from "../intake/capacity.js";
import type { Caller } from "../intake/clients.js";
import { badRequest, Failure, overloaded } from "../intake/failure.js";
import { BODY, LOAD, REQUEST_OVERHEAD_BYTES, tooLarge } from "../intake/limits.js";
import type { Request } from "./context.js";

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
  const announced = Number(incoming.headers["content-length"]);
  if (announced > limit) return Promise.reject(tooLarge(limit));
  // A small body usually comes with its headers, and then there is nothing to wait for.
  if (announced > 0 && incoming.readableLength === announced) {
    const body = incoming.read();
    incoming.resume();
    return Promise.resolve(body);
  }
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
