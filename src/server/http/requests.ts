// What a request's headers say about its sender and its wishes.
import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import type { Caller } from "../intake/clients.js";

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
