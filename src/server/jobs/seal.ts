// Sealing moves filings into the tree and signs a checkpoint. Now and then it closes a batch, for one stamp to cover.

import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { LogFault } from "../../core/log/tiles.js";
import { Frontier, HASH_BYTES, leafHash, rootAt } from "../../core/log/tree.js";
import type { Log, Progress } from "../store/log.js";
import type { Store, Tables } from "../store/store.js";
import { START_PATIENCE_SECONDS } from "../store/witnesses.js";
import type { Job } from "./job.js";
import type { Sealer } from "./sealer.js";
import type { WitnessPanel } from "./witness-panel.js";

/** A few milliseconds of hashing, so that memory is flat and requests in the same process hardly wait. */
const ENTRIES_PER_TRANSACTION = { whenQuiet: 1000, whenBusy: 300, most: 4000 };
/** Between transactions, while filings arrive. */
const REST_MS = 25;
const CHECKPOINT_SECONDS = 1;

/** A busy intake gets shorter interruptions, but sealing still gains on it. */
function entriesToTake(justArrived: number): number {
  const { whenQuiet, whenBusy, most } = ENTRIES_PER_TRANSACTION;
  return justArrived > 0 ? Math.min(whenBusy + 2 * justArrived, most) : whenQuiet;
}

/** A time in the future shows that the clock has been set back, and is not waited for. */
const hasPassed = (wait: number, secondsSince: number | null) =>
  secondsSince === null || secondsSince < 0 || secondsSince >= wait;

export function sealJob(
  store: Store,
  sealer: Sealer,
  panel: WitnessPanel,
  batchSeconds: number,
  logger: Logger,
): Job {
  const isCheckpointDue = ({
    entries,
    sealed,
    isByOldKey,
    lastUnsealedId,
    secondsSinceCheckpoint,
  }: Progress) =>
    (lastUnsealedId !== null || entries > sealed || isByOldKey === true) &&
    hasPassed(Math.min(CHECKPOINT_SECONDS, batchSeconds), secondsSinceCheckpoint);
  const isBatchDue = ({ sealed, batched, secondsSinceBatch }: Progress) =>
    sealed > batched && hasPassed(batchSeconds, secondsSinceBatch);
  const hasHeardWitnesses = waitForWitnesses(store, panel, logger);
  let savedSize: number | undefined;

  async function saveLatestCheckpoint(): Promise<void> {
    const latest = await store.checkpoints.latest();
    if (latest) await sealer.guard.keep(latest, await store.keys.all());
    savedSize = latest?.size ?? 0;
  }

  /** Returns why nothing was signed, if signing is forbidden. */
  async function signAndBatch(tables: Tables): Promise<string | undefined> {
    const { log, batches, checkpoints } = tables;
    const objection = await sealer.objection(tables);
    if (objection) return objection;
    const progress = await log.progress();
    const isDue = isCheckpointDue(progress);
    const size = isDue ? progress.entries : progress.sealed;
    if (size > progress.sealed || (isDue && progress.isByOldKey)) {
      await sealer.addCheckpoint(tables, { size, root: await rootAt(size, log.nodes) });
      logger.debug({ size }, "signed a checkpoint");
    }
    if (isBatchDue({ ...progress, sealed: size })) {
      // Its row in `proofs` makes it due for stamping.
      await batches.closeAtLatestCheckpoint();
      await checkpoints.prune();
      logger.info({ size }, "sealed");
    }
    return undefined;
  }

  async function publish(): Promise<void> {
    refuseIf(await store.asOnlySealer(signAndBatch));
    await saveLatestCheckpoint();
  }

  /** A long backlog is published as it goes, and leaves room for an intake that is at work. */
  async function appendQueue(lastId: number, stopping?: AbortSignal): Promise<void> {
    let [publishedAt, newestId, justArrived] = [performance.now(), lastId, 0];
    // A filing that commits behind this cursor stays in the queue for the next run.
    for (let afterId = 0; afterId < lastId && !stopping?.aborted; ) {
      const [from, count] = [afterId, entriesToTake(justArrived)];
      const step = await store.asOnlySealer(({ log }) => appendSome(log, from, lastId, count));
      afterId = step.takenId;
      justArrived = step.newestId - newestId;
      if (afterId < lastId && justArrived > 0) await sleep(REST_MS);
      newestId = step.newestId;
      if (performance.now() - publishedAt < CHECKPOINT_SECONDS * 1000) continue;
      await publish();
      publishedAt = performance.now();
    }
  }

  return {
    name: "seal",
    concurrency: 1,

    async due() {
      const progress = await store.log.progress();
      const hasWork = isCheckpointDue(progress) || isBatchDue(progress);
      if (!hasWork && progress.sealed === savedSize) return [];
      if ((await sealer.objection()) || !(await hasHeardWitnesses())) return [];
      // Covers a crash between a commit and the file, and checkpoints signed on other machines.
      if (progress.sealed !== savedSize) await saveLatestCheckpoint();
      return hasWork ? ["next"] : [];
    },

    async run(_id, stopping) {
      refuseIf(await sealer.objection());
      if (!(await hasHeardWitnesses())) return;
      const progress = await store.log.progress();
      if (isCheckpointDue(progress)) await appendQueue(progress.lastUnsealedId ?? 0, stopping);
      // The entries are durable but unpublished. After a crash here, the next run signs for them.
      await publish();
    },
  };
}

/** An empty log is nearly always a new one, which the witnesses have not enrolled yet. */
const EMPTY_LOG_PATIENCE_SECONDS = 2;

/**
 * Only witnesses can tell a volume's snapshot from the volume, so each process gives them time to object before it
 * first signs. Their silence halts nothing, since a restart must need nobody.
 */
function waitForWitnesses(store: Store, panel: WitnessPanel, logger: Logger): () => Promise<boolean> {
  const startedAt = performance.now();
  let isOver = false;
  return async () => {
    if (isOver) return true;
    const isEmpty = (await store.log.progress()).sealed === 0;
    if (await panel.mayStillHalt(store, { countFailing: !isEmpty })) {
      const patience = isEmpty ? EMPTY_LOG_PATIENCE_SECONDS : START_PATIENCE_SECONDS;
      if (performance.now() - startedAt < patience * 1000) return false;
      logger.warn("too few witnesses have answered to say whether this database is a snapshot");
    }
    isOver = true;
    return true;
  };
}

function refuseIf(objection: string | undefined): void {
  if (objection) throw new LogFault(objection);
}

/** Returns the id up to which the queue has been taken, and the newest that it holds. */
async function appendSome(log: Log, afterId: number, lastId: number, count: number) {
  const [taken, { entries: firstIndex, lastUnsealedId }] = await Promise.all([
    log.unsealed(afterId, lastId, count),
    log.progress(),
  ]);
  const { filingIds, entries } = taken;
  const step = { takenId: filingIds.at(-1) ?? lastId, newestId: lastUnsealedId ?? 0 };
  if (filingIds.length === 0) return step;
  const tree = await Frontier.at(firstIndex, log.nodes);
  const nodes = filingIds.map((_, i) =>
    tree.append(leafHash(entries.subarray(i * HASH_BYTES, (i + 1) * HASH_BYTES))),
  );
  await log.append(firstIndex, taken, nodes);
  return step;
}
