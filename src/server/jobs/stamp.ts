import type { Logger } from "pino";
import { isSameClaim, pendingClaimsOf, prune } from "../../core/ots/timestamp.js";
import { OtsError } from "../../core/ots/wire.js";
import { mayFollow, submitDigest } from "../../net/calendars.js";
import { Unreachable } from "../../net/download.js";
import type { Batch } from "../store/batches.js";
import type { Store } from "../store/store.js";
import { digestOf, merging } from "./batch-proof.js";
import { backOff, DAY_SECONDS, type Job, MAX_DUE } from "./job.js";

export interface StampSettings {
  calendars: string[];
  retrySeconds: number;
  upgradeSeconds: number;
}

const ENOUGH_CALENDARS = 2;
const RESTAMP_SECONDS = 2 * DAY_SECONDS;
const GIVE_UP_SECONDS = 7 * DAY_SECONDS;
const MAX_BRANCHES_PER_REPLY = 4;

/** Until a batch is anchored, a stamp counts for two days only. */
const standingBranches = ({ anchored, branches }: Batch) =>
  branches.filter(({ ageSeconds }) => anchored || ageSeconds < RESTAMP_SECONDS);
const answeredBy = (batch: Batch) => new Set(standingBranches(batch).map(({ calendar }) => calendar));

export function stampJob(
  store: Store,
  { calendars, retrySeconds, upgradeSeconds }: StampSettings,
  logger: Logger,
): Job {
  const hasEnough = (batch: Batch) =>
    answeredBy(batch).size >= Math.min(ENOUGH_CALENDARS, calendars.length) ||
    (batch.anchored === true && batch.branches.some(({ ageSeconds }) => ageSeconds > GIVE_UP_SECONDS));

  async function stampOn(calendar: string, batch: Batch): Promise<void> {
    try {
      const reply = await submitDigest(calendar, digestOf(batch));
      const pending = pendingClaimsOf(reply)
        .filter(({ uri }) => mayFollow(uri, calendars))
        .slice(0, MAX_BRANCHES_PER_REPLY);
      // Anything else in the reply, a Bitcoin attestation above all, is unchecked and stays out.
      const branch = prune(reply, (claim) => pending.some((kept) => isSameClaim(kept, claim)));
      if (!branch) throw new Unreachable("The reply names no calendar that may be followed.");
      await store.anchoring.addBranches(
        batch.size,
        calendar,
        pending,
        upgradeSeconds,
        merging(batch, branch, "stamp"),
      );
    } catch (error) {
      if (!(error instanceof Unreachable || error instanceof OtsError)) throw error;
      logger.warn({ calendar, size: batch.size, why: error.message }, "stamping failed");
      return store.health.noteAnswer(calendar, { isUp: false });
    }
    logger.info({ calendar, size: batch.size }, "stamped");
    await store.health.noteAnswer(calendar, { isUp: true });
  }

  return {
    name: "stamp",
    concurrency: 16,
    due: async () => (await store.anchoring.dueStamps(MAX_DUE)).map(String),
    async run(id) {
      const size = Number(id);
      const before = (await store.anchoring.isStampDue(size)) && (await store.batches.bySize(size));
      if (!before) return;
      const toAsk = hasEnough(before)
        ? []
        : calendars.filter((calendar) => !answeredBy(before).has(calendar));
      // Each reply is committed as it comes, so a slow calendar delays nobody's proof.
      const results = await Promise.allSettled(toAsk.map((calendar) => stampOn(calendar, before)));
      for (const result of results) if (result.status === "rejected") throw result.reason;

      const after = (await store.batches.bySize(size)) ?? before;
      if (!hasEnough(after))
        return store.anchoring.scheduleStamp(
          size,
          after.stampAttempts + 1,
          backOff(retrySeconds, after.stampAttempts),
        );
      const youngest = Math.min(...standingBranches(after).map(({ ageSeconds }) => ageSeconds));
      await store.anchoring.scheduleStamp(size, 0, after.anchored ? null : RESTAMP_SECONDS - youngest);
    },
  };
}
