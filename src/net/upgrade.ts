import { messageOf } from "../core/base/display.js";
import type { BlockHeader, HeaderSource } from "../core/ots/block-header.js";
import { isSameClaim, judgeClaims, type PendingClaim, prune, type Timestamp } from "../core/ots/timestamp.js";
import { collectBranch } from "./calendars.js";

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

/** What the rest of a branch is worth, once it is in hand. */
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
