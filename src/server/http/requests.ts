// Reading who a request is from, and its body.
import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { badRequest, Failure, overloaded } from "../intake/failure.js";
import { REQUEST_OVERHEAD_BYTES } from "../intake/intake.js";
import { BODY, tooLarge } from "../intake/limits.js";
import type { MemoryBudget } from "../intake/memory-budget.js";

/** Each proxy appends the address that it heard from, so only the last `hops` items can be trusted. */
export function addressOf({ headers, socket }: IncomingMessage, hops: number): string {
  const peer = socket.remoteAddress ?? "::";
  if (hops === 0) return peer;
  const [forwarded = ""] = String(headers["x-forwarded-for"] ?? "")
    .split(",")
    .slice(-hops);
  const address = forwarded.trim().replace(/^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/, "$1$2");
  return isIP(address) && ipaddr.isValid(address) ? address : peer;
}

const tooSlow = () =>
  new Failure(408, "slow_body", `The body did not arrive within ${BODY.seconds} seconds.`);

/** Memory is counted as the bytes arrive, so a sender that announces a large body and stalls takes none. */
export function readBody(
  incoming: IncomingMessage,
  limit: number,
  arriving: MemoryBudget,
): Promise<Uint8Array> {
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

/** The seconds in `Prefer: wait=N`. Names are of either case, and only the first counts (RFC 7240, section 2). */
export function preferredWait({ headers }: IncomingMessage): number | undefined {
  const preferences = String(headers.prefer ?? "").split(",");
  const wait = preferences.find((preference) => /^\s*wait\s*(=|;|$)/i.test(preference));
  const [, , seconds] = /^[^=]*=\s*("?)(\d+)\1\s*(;|$)/.exec(wait ?? "") ?? [];
  return seconds === undefined ? undefined : Number(seconds);
}
