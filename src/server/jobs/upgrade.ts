// Upgrading collects each branch's Bitcoin attestation from its calendar, and then watches that its block stays.

import type { Logger } from "pino";
import { InputError } from "../../core/base/errors.js";
import { decodeTimestamp } from "../../core/ots/codec.js";
import { nodeAt } from "../../core/ots/timestamp.js";
import { needsRest } from "../../net/bitcoin.js";
import { retryDelay } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import { judgeBranch, type Upgrade, upgradeBranch } from "../../net/upgrade.js";
import type { Settings } from "../settings.js";
import type { DueBranch } from "../store/anchoring.js";
import { type Batch, digestOf } from "../store/batches.js";
import { BITCOIN_SOURCE } from "../store/health.js";
import type { Store } from "../store/store.js";
import { followBlock, sharedHeaders } from "./blocks.js";
import { DAY_SECONDS, type Job, MAX_DUE } from "./job.js";
import { GIVE_UP_SECONDS, LOST_AFTER_SECONDS, merging } from "./stamp.js";

/** How long an anchor's block is watched. Bitcoin's longest reorganisation took hours. */
const WATCH_SECONDS = 2 * DAY_SECONDS;

/** An id is a branch's, or this and a height. */
const BLOCK = "block-";

export function upgradeJob(store: Store, { bitcoin, upgradeSeconds }: Settings, logger: Logger): Job {
  const { anchoring, health } = store;
  const { network } = bitcoin;
  const headerAt = sharedHeaders(store.blockHeaders, bitcoin, upgradeSeconds, { patienceSeconds: 0 });

  /** A withdrawn attestation is tried before the calendar, since its block may have come back. */
  async function findAttestation(branch: DueBranch, batch: Batch): Promise<Upgrade> {
    const { withdrawnProof, commitment, uri } = branch;
    const withdrawn = withdrawnProof && nodeAt(decodeTimestamp(withdrawnProof, digestOf(batch)), commitment);
    const restored = withdrawn && (await judgeBranch(withdrawn, headerAt));
    return restored?.result === "anchored" ? restored : upgradeBranch({ uri, message: commitment }, headerAt);
  }

  async function collect(branch: DueBranch, batch: Batch): Promise<Upgrade> {
    const upgrade = await findAttestation(branch, batch);
    if (upgrade.result !== "anchored") return upgrade;
    try {
      const anchor = { network, height: upgrade.height, header: upgrade.header.hex };
      await anchoring.anchorBranch(branch, anchor, upgradeSeconds, merging(batch, upgrade.branch, "upgrade"));
      return upgrade;
    } catch (error) {
      if (error instanceof InputError) return { result: "error", why: error.message };
      throw error;
    }
  }

  async function postpone(branch: DueBranch, batch: Batch, { result }: Upgrade): Promise<void> {
    const isLost = result === "error" ? undefined : result === "lost";
    // An outage, ours or theirs, never costs a batch its only early anchor.
    const isOutage = result === "error" || result === "unchecked";
    const isDeadEnd = batch.anchored && !isOutage && (isLost || branch.withdrawnProof !== null);
    const patience = isDeadEnd ? LOST_AFTER_SECONDS : GIVE_UP_SECONDS;
    if (branch.ageSeconds > patience && (batch.anchored || !isOutage))
      return anchoring.postponeBranch(branch.id, { state: "abandoned", isLost }, null);
    const state = result === "unchecked" ? result : "pending";
    const wait = retryDelay(branch.attempts + 1, { firstSeconds: upgradeSeconds });
    await anchoring.postponeBranch(branch.id, { state, isLost }, wait);
    // The stamp job works out when to stamp again.
    if (isLost && !batch.anchored) await anchoring.scheduleStamp(batch.size, batch.stampAttempts, 0);
  }

  async function report({ calendar, size }: DueBranch, upgrade: Upgrade): Promise<void> {
    const { result } = upgrade;
    const wrong = "wrong" in upgrade ? upgrade.wrong : 0;
    if (result === "anchored") logger.info({ calendar, size, height: upgrade.height, network }, "anchored");
    if (result === "lost")
      logger.warn({ calendar, size }, "the calendar does not know the commitment, and may have lost it");
    if ("why" in upgrade) logger.warn({ calendar, size, why: upgrade.why }, "upgrading failed");
    if (wrong > 0)
      logger.warn({ calendar, size }, "an attestation does not match its block, and was dropped");
    await health.noteAnswer(calendar, { isUp: !["error", "wrong", "lost"].includes(result), wrong });
    if (["anchored", "wrong", "unchecked"].includes(result))
      await health.noteAnswer(BITCOIN_SOURCE, { isUp: result !== "unchecked" });
  }

  async function upgradeOne(id: number): Promise<void> {
    const branch = await anchoring.branchIfDue(id);
    const batch = branch && (await store.batches.bySize(branch.size));
    if (!batch) return;
    const upgrade = await collect(branch, batch);
    if (upgrade.result !== "anchored") await postpone(branch, batch, upgrade);
    await report(branch, upgrade);
  }

  async function lookAgain(height: number): Promise<void> {
    const place = { network, height };
    const looks = await anchoring.looksIfDue(place);
    if (looks === undefined) return;
    const header = await headerAt(height).catch((error) => {
      if (!(error instanceof Unreachable)) throw error;
      logger.warn({ height, why: error.message }, "an anchor's block could not be looked at again");
    });
    for (const { size, isWithdrawn } of header ? await followBlock(store, place, header) : [])
      logger.warn({ size, height, withdrawn: isWithdrawn }, "an anchor's block was replaced");
    const wait = retryDelay(looks + 1, { firstSeconds: upgradeSeconds });
    // Only a look that succeeded can be the last.
    await anchoring.postponeBlock(place, wait, header ? WATCH_SECONDS : null);
    await health.noteAnswer(BITCOIN_SOURCE, { isUp: header !== undefined });
  }

  return {
    name: "upgrade",
    concurrency: 16,
    async due() {
      if (needsRest(bitcoin)) return [];
      const branches = await anchoring.dueBranches(network, MAX_DUE);
      return [...new Set(branches.map(({ id, height }) => (height === null ? String(id) : BLOCK + height)))];
    },
    async run(id) {
      // It stays due, and is done when the source may be asked again.
      if (needsRest(bitcoin)) return;
      await (id.startsWith(BLOCK) ? lookAgain(Number(id.slice(BLOCK.length))) : upgradeOne(Number(id)));
    },
  };
}
