// Calls to OpenTimestamps calendars: stamping a digest, and completing a proof from their answers.

import pLimit from "p-limit";
import { messageOf } from "../core/base/display.js";
import { toHex } from "../core/base/encoding.js";
import { memoize } from "../core/base/memoize.js";
import type { BlockHeader, HeaderSource } from "../core/ots/block-header.js";
import { decodeTimestamp } from "../core/ots/codec.js";
import {
  type BitcoinClaim,
  bitcoinClaimsOf,
  graft,
  isSameClaim,
  judgeClaims,
  nodeAt,
  type PendingClaim,
  pendingClaimsOf,
  prune,
  type Timestamp,
} from "../core/ots/timestamp.js";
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

export type Upgrade =
  /** `branch` holds only the path to the lowest block whose header it matches. */
  | { result: "anchored"; branch: Timestamp; height: number; header: BlockHeader; wrong: number }
  | { result: "pending" }
  /** The calendar does not know the commitment. That is normal for a few minutes after stamping. */
  | { result: "lost" }
  /** The calendar named a block whose header says otherwise. */
  | { result: "wrong"; wrong: number }
  /** The calendar named a block, and the header could not be fetched. */
  | { result: "unchecked"; why: string }
  | { result: "error"; why: string };

/** Asks a calendar for the rest of one branch. Its Bitcoin attestation is only a claim until the header agrees. */
export async function upgradeBranch(
  pending: Pick<PendingClaim, "uri" | "message">,
  headerAt: HeaderSource,
): Promise<Upgrade> {
  let reply: Timestamp | "pending" | "lost";
  try {
    reply = await collectBranch(pending);
  } catch (error) {
    return { result: "error", why: messageOf(error) };
  }
  return typeof reply === "string" ? { result: reply } : judgeBranch(reply, headerAt);
}

/** Checks the Bitcoin attestations in a calendar's reply against their blocks. */
export async function judgeBranch(reply: Timestamp, headerAt: HeaderSource): Promise<Upgrade> {
  const { confirmed, wrong, unchecked } = await judgeClaims(reply, headerAt);
  const [lowest] = confirmed;
  const branch = lowest && prune(reply, (claim) => isSameClaim(claim, lowest.claim));
  if (branch)
    return {
      result: "anchored",
      branch,
      height: lowest.claim.height,
      header: lowest.header,
      wrong: wrong.length,
    };
  if (wrong.length > 0) return { result: "wrong", wrong: wrong.length };
  return unchecked[0] ? { result: "unchecked", why: unchecked[0].why } : { result: "pending" };
}

/** A real proof has one branch for each of a few calendars. */
const MAX_BRANCHES_ASKED = 64;

export type CalendarAnswer = { uri: string } & (Upgrade | { result: "skipped" });

export interface UpgradedProof {
  /** Undefined if the proof holds nothing but false claims. */
  timestamp: Timestamp | undefined;
  /** The claims that do not match their blocks, and that `timestamp` no longer holds. */
  withdrawn: BitcoinClaim[];
  answers: CalendarAnswer[];
}

/** The proofs of one batch share their commitments, so each calendar is asked about each one once. */
export function proofUpgrader(calendars: readonly string[], headerAt: HeaderSource) {
  const upgradeOnce = memoize((claim: PendingClaim) => upgradeBranch(claim, headerAt), {
    key: ({ uri, message }) => `${uri} ${toHex(message)}`,
    keep: "failures too",
  });
  async function ask(claim: PendingClaim): Promise<CalendarAnswer> {
    const { uri } = claim;
    return mayFollow(uri, calendars) ? { uri, ...(await upgradeOnce(claim)) } : { uri, result: "skipped" };
  }

  return async (original: Timestamp): Promise<UpgradedProof> => {
    const { wrong: withdrawn } = await judgeClaims(original, headerAt);
    const kept = prune(original, (claim) => !withdrawn.some((wrong) => isSameClaim(wrong, claim)));
    if (!kept) return { timestamp: undefined, withdrawn, answers: [] };
    const open = pendingClaimsOf(kept)
      .slice(0, MAX_BRANCHES_ASKED)
      .filter(({ message }) => bitcoinClaimsOf(nodeAt(kept, message) ?? kept).length === 0);
    const answers = await pLimit(4).map(open, ask);
    const branches = answers.flatMap((answer) => (answer.result === "anchored" ? [answer.branch] : []));
    return { timestamp: branches.reduce(graft, kept), withdrawn, answers };
  };
}
