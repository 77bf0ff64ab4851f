import type { Logger } from "pino";
import { quoted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { depthLeftForCalendars } from "../../core/log/record-proof.js";
import { decodeTimestamp, encodeTimestamp, MAX_OPERATIONS, MAX_PROOF_BYTES } from "../../core/ots/codec.js";
import {
  depthOf,
  graft,
  isSameClaim,
  nodesOf,
  pendingClaimsOf,
  prune,
  type Timestamp,
  timestampOf,
} from "../../core/ots/timestamp.js";
import { mayFollow, submitDigest } from "../../net/calendars.js";
import { retryDelay } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import type { Settings } from "../settings.js";
import type { ProofChange } from "../store/anchoring.js";
import { type Batch, type Branch, calendarsOf, digestOf } from "../store/batches.js";
import type { Store } from "../store/store.js";
import { DAY_SECONDS, type Job, MAX_DUE } from "./job.js";

const ENOUGH_CALENDARS = 2;
const RESTAMP_SECONDS = 2 * DAY_SECONDS;
/** A calendar may not know a commitment for its first minutes. One that still does not after this long has lost it. */
export const LOST_AFTER_SECONDS = 60 * 60;
export const GIVE_UP_SECONDS = 7 * DAY_SECONDS;
const MAX_BRANCHES_PER_REPLY = 4;

/** Stamps may fill only part of a proof, so that upgrades, and then a record's own path, still fit. */
const SHARE_OF_LIMITS = { stamp: 0.4, upgrade: 0.9 };

/** Merges a calendar's branch into a batch's proof, unless some record's `.ots` would then be unreadable. */
export function merging(batch: Batch, branch: Timestamp, step: keyof typeof SHARE_OF_LIMITS): ProofChange {
  const digest = digestOf(batch);
  return (stored) => {
    const merged = graft(stored ? decodeTimestamp(stored, digest) : timestampOf(digest, [], []), branch);
    const encoded = encodeTimestamp(merged);
    const filled = Math.max(encoded.length / MAX_PROOF_BYTES, nodesOf(merged).length / MAX_OPERATIONS);
    if (filled > SHARE_OF_LIMITS[step] || depthOf(merged) > depthLeftForCalendars(batch.size)) {
      throw new InputError("too_large", "The reply would push a record's proof past the format's limits.");
    }
    return encoded;
  };
}

/** For how much longer a branch counts as a stamp of a batch that has no anchor. */
function secondsLeft({ state, ageSeconds }: Branch): number {
  if (state === "withdrawn") return 0;
  return (state === "lost" ? LOST_AFTER_SECONDS : RESTAMP_SECONDS) - ageSeconds;
}

const standingBranches = ({ anchored, branches }: Batch) =>
  branches.filter((branch) => anchored || secondsLeft(branch) > 0);
const answeredBy = (batch: Batch) => new Set(standingBranches(batch).map(({ calendar }) => calendar));

/** A calendar names itself in its reply, so one that has two addresses counts once. */
const calendarCount = (batch: Batch) => calendarsOf({ ...batch, branches: standingBranches(batch) }).length;

export function stampJob(
  { anchoring, batches, health }: Store,
  { calendars, retrySeconds, upgradeSeconds }: Settings,
  logger: Logger,
): Job {
  const hasEnough = (batch: Batch) =>
    calendarCount(batch) >= ENOUGH_CALENDARS ||
    calendars.every((calendar) => answeredBy(batch).has(calendar)) ||
    (batch.anchored === true && batch.branches.some(({ ageSeconds }) => ageSeconds > GIVE_UP_SECONDS));

  async function stampOn(calendar: string, batch: Batch): Promise<void> {
    try {
      const reply = await submitDigest(calendar, digestOf(batch));
      const pending = pendingClaimsOf(reply)
        .filter(({ uri }) => mayFollow(uri, calendars))
        .slice(0, MAX_BRANCHES_PER_REPLY);
      // Anything else in the reply, a Bitcoin attestation above all, is unchecked and stays out.
      const branch = prune(reply, (claim) => pending.some((kept) => isSameClaim(kept, claim)));
      if (!branch) throw new Unreachable(whyNotFollowed(pendingClaimsOf(reply)[0]?.uri));
      await anchoring.addBranches(
        batch.size,
        calendar,
        pending,
        upgradeSeconds,
        merging(batch, branch, "stamp"),
      );
    } catch (error) {
      if (!(error instanceof Unreachable || error instanceof InputError)) throw error;
      logger.warn({ calendar, size: batch.size, why: error.message }, "stamping failed");
      return health.noteAnswer(calendar, { isUp: false });
    }
    logger.info({ calendar, size: batch.size }, "stamped");
    await health.noteAnswer(calendar, { isUp: true });
  }

  return {
    name: "stamp",
    concurrency: 16,
    due: async () => (await anchoring.dueStamps(MAX_DUE)).map(String),
    async run(id) {
      const size = Number(id);
      const before = (await anchoring.isStampDue(size)) && (await batches.bySize(size));
      if (!before) return;
      const toAsk = hasEnough(before)
        ? []
        : calendars.filter((calendar) => !answeredBy(before).has(calendar));
      // Each reply is committed as it comes, so a slow calendar delays nobody's proof.
      const results = await Promise.allSettled(toAsk.map((calendar) => stampOn(calendar, before)));
      for (const result of results) if (result.status === "rejected") throw result.reason;

      const after = (await batches.bySize(size)) ?? before;
      if (!hasEnough(after)) {
        const wait = retryDelay(after.stampAttempts, { firstSeconds: retrySeconds });
        return anchoring.scheduleStamp(size, after.stampAttempts + 1, wait);
      }
      if (calendarCount(after) < Math.min(ENOUGH_CALENDARS, answeredBy(after).size) && toAsk.length > 0)
        logger.warn(
          { size },
          "the addresses in OTS_CALENDARS all lead to one calendar, so the batch has only one",
        );
      const wait = after.anchored ? null : Math.min(...standingBranches(after).map(secondsLeft));
      await anchoring.scheduleStamp(size, 0, wait);
    },
  };
}

const whyNotFollowed = (uri: string | undefined) =>
  uri === undefined
    ? "The reply has no pending attestation."
    : `The reply is to be collected from ${quoted(uri)}, which is not a known calendar. If you trust it, add that address to OTS_CALENDARS.`;
