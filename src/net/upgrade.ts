// Completes a whole proof from its calendars, and repairs it if one of its blocks has been replaced.
import pLimit from "p-limit";
import { messageOf } from "../core/base/display.js";
import { toHex } from "../core/base/encoding.js";
import { memoize } from "../core/base/memoize.js";
import type { BlockHeader, HeaderSource } from "../core/ots/block-header.js";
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
import { collectBranch, mayFollow } from "./calendars.js";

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
  return collectBranch(pending).then(
    (reply) => (typeof reply === "string" ? { result: reply } : judgeBranch(reply, headerAt)),
    (error) => ({ result: "error", why: messageOf(error) }),
  );
}

/** Checks the Bitcoin attestations in a calendar's reply against their blocks. */
export async function judgeBranch(reply: Timestamp, headerAt: HeaderSource): Promise<Upgrade> {
  const { confirmed, wrong, unchecked } = await judgeClaims(reply, headerAt);
  const [lowest] = confirmed;
  const branch = lowest && prune(reply, (claim) => isSameClaim(claim, lowest.claim));
  if (branch) {
    const { claim, header } = lowest;
    return { result: "anchored", branch, height: claim.height, header, wrong: wrong.length };
  }
  if (wrong.length > 0) return { result: "wrong", wrong: wrong.length };
  return unchecked[0] ? { result: "unchecked", why: unchecked[0].why } : { result: "pending" };
}

/** A real proof has one branch for each of a few calendars. */
const MAX_BRANCHES_ASKED = 64;

export type CalendarAnswer = { uri: string } & (Upgrade | { result: "skipped" });

interface UpgradedProof {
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
