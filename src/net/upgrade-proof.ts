// Completes a whole proof from its calendars, and repairs it if one of its blocks has been replaced.

import pLimit from "p-limit";
import { toHex } from "../core/base/encoding.js";
import { memoize } from "../core/base/memoize.js";
import type { HeaderSource } from "../core/ots/block-header.js";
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
import { mayFollow } from "./calendars.js";
import { type Upgrade, upgradeBranch } from "./upgrade.js";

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
