import type { Logger } from "pino";
import { quoted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { isSameClaim, pendingClaimsOf, prune } from "../../core/ots/timestamp.js";
import { mayFollow, submitDigest } from "../../net/calendars.js";
import { retryDelay } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import { type Batch, type Branch, calendarsOf } from "../store/batches.js";
import type { Store } from "../store/store.js";
import { digestOf, merging } from "./batch-proof.js";
import { DAY_SECONDS, type Job, MAX_DUE } from "./job.js";

interface StampSettings {
  calendars: string[];
  retrySeconds: number;
  upgradeSeconds: number;
}

const ENOUGH_CALENDARS = 2;
const RESTAMP_SECONDS = 2 * DAY_SECONDS;
/** A calendar may not know a commitment for its first minutes. One that still does not after this long has lost it. */
export const LOST_AFTER_SECONDS = 60 * 60;
export const GIVE_UP_SECONDS = 7 * DAY_SECONDS;
const MAX_BRANCHES_PER_REPLY = 4;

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
  store: Store,
  { calendars, retrySeconds, upgradeSeconds }: StampSettings,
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
      await store.anchoring.addBranches(
        batch.size,
        calendar,
        pending,
        upgradeSeconds,
        merging(batch, branch, "stamp"),
      );
    } catch (error) {
      if (!(error instanceof Unreachable || error instanceof InputError)) throw error;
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
          retryDelay(after.stampAttempts, { firstSeconds: retrySeconds }),
        );
      if (calendarCount(after) < Math.min(ENOUGH_CALENDARS, answeredBy(after).size) && toAsk.length > 0)
        logger.warn(
          { size },
          "the addresses in OTS_CALENDARS all lead to one calendar, so the batch has only one",
        );
      const wait = after.anchored ? null : Math.min(...standingBranches(after).map(secondsLeft));
      await store.anchoring.scheduleStamp(size, 0, wait);
    },
  };
}

const whyNotFollowed = (uri: string | undefined) =>
  uri === undefined
    ? "The reply has no pending attestation."
    : `The reply is to be collected from ${quoted(uri)}, which is not a known calendar. If you trust it, add that address to OTS_CALENDARS.`;
