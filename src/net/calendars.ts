import { toHex } from "../core/base/encoding.js";
import { decodeTimestamp } from "../core/ots/codec.js";
import type { PendingClaim, Timestamp } from "../core/ots/timestamp.js";
import { bodyOf, download, textOf } from "./request.js";
import { withoutTrailingSlash } from "./urls.js";

export const DEFAULT_CALENDARS = [
  "https://a.pool.opentimestamps.org",
  "https://b.pool.opentimestamps.org",
  "https://a.pool.eternitywall.com",
  "https://ots.btc.catallaxy.com",
];

const PUBLIC_CALENDAR =
  /^https:\/\/([a-z0-9-]+\.)+calendar\.(opentimestamps\.org|eternitywall\.com|catallaxy\.com)$/;
const REQUEST = { limit: 10_000, headers: { accept: "application/vnd.opentimestamps.v1" } };

/** A pending URI is text that anyone can write, so it may lead only to a known calendar. */
export function mayFollow(uri: string, configured: readonly string[]): boolean {
  if (!URL.canParse(uri)) return false;
  const { origin } = new URL(uri);
  return PUBLIC_CALENDAR.test(origin) || configured.some((calendar) => new URL(calendar).origin === origin);
}

export async function submitDigest(calendar: string, digest: Uint8Array): Promise<Timestamp> {
  const reply = await download(`${calendar}/digest`, {
    ...REQUEST,
    method: "POST",
    body: Uint8Array.from(digest),
  });
  return decodeTimestamp(bodyOf(reply, calendar), digest);
}

/**
 * The rest of a branch, or why there is none yet. A calendar answers 404 either way, with `Not found` if it does
 * not know the commitment, and otherwise with a sentence about its progress.
 */
export async function collectBranch({
  uri,
  message,
}: Pick<PendingClaim, "uri" | "message">): Promise<Timestamp | "pending" | "lost"> {
  const reply = await download(`${withoutTrailingSlash(uri)}/timestamp/${toHex(message)}`, REQUEST);
  if (reply.status === 404) return /^not found\.?$/i.test(textOf(reply)) ? "lost" : "pending";
  return decodeTimestamp(bodyOf(reply, uri), message);
}
