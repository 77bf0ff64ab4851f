import type { Logger } from "pino";
import type { Signer } from "../../core/base/ed25519.js";
import { concatBytes } from "../../core/base/encoding.js";
import { type LogKey, parseCheckpoint, signCheckpoint } from "../../core/log/checkpoint.js";
import { Frontier } from "../../core/log/frontier.js";
import { LogFault } from "../../core/log/tiles.js";
import { leafHash, rootAt } from "../../core/log/tree.js";
import type { Log } from "../store/log.js";
import type { Store } from "../store/store.js";
import type { Job } from "./job.js";
import type { LastCheckpointFile } from "./last-checkpoint-file.js";

export interface Sealer {
  key: LogKey;
  signer: Signer;
  noted: LastCheckpointFile;
}

/** A few milliseconds of hashing, so that memory is flat and requests in the same process hardly wait. */
const ENTRIES_PER_TRANSACTION = 1000;

export function sealJob(
  store: Store,
  { key, signer, noted }: Sealer,
  batchSeconds: number,
  logger: Logger,
): Job {
  const isTime = (secondsSinceSeal: number | null) =>
    secondsSinceSeal === null || secondsSinceSeal >= batchSeconds;
  let lastObjection: string | undefined;

  const asTrustedSealer = <T>(work: (log: Log) => Promise<T>) =>
    store.asOnlySealer(async (log) => {
      const objection = await noted.objectionTo(log);
      if (objection) throw new LogFault(objection);
      return work(log);
    });

  async function signWhatIsAppended(log: Log): Promise<string | undefined> {
    const { entries: size, sealed, secondsSinceSeal } = await log.progress();
    if (size === sealed || !isTime(secondsSinceSeal)) return undefined;
    const checkpoint = await signCheckpoint({ size, root: await rootAt(size, log.nodes) }, key, signer);
    await log.addBatch(sealed, size, checkpoint);
    return checkpoint;
  }

  return {
    name: "seal",
    concurrency: 1,

    async due() {
      const objection = await noted.objectionTo(store.log);
      if (objection && objection !== lastObjection) logger.error({ why: objection }, "sealing is halted");
      lastObjection = objection;
      if (objection) return [];
      // Covers a crash between commit and note, and checkpoints signed on other machines.
      const latest = await store.log.latestCheckpoint();
      if (latest) await noted.advanceTo(latest);
      const { entries, sealed, lastUnsealedId, secondsSinceSeal } = await store.log.progress();
      return (lastUnsealedId !== null || entries > sealed) && isTime(secondsSinceSeal) ? ["next"] : [];
    },

    async run(_id, stopping) {
      const { lastUnsealedId, secondsSinceSeal } = await store.log.progress();
      if (!isTime(secondsSinceSeal)) return;
      // A filing that commits behind this cursor stays in the queue for the next batch.
      for (let afterId: number | undefined = 0; afterId !== undefined && !stopping?.aborted; ) {
        const from: number = afterId;
        afterId = await asTrustedSealer((log) => appendSome(log, from, lastUnsealedId ?? 0));
      }
      // The entries are durable but unpublished. After a crash here, the next seal signs for them.
      const checkpoint = await asTrustedSealer(signWhatIsAppended);
      if (!checkpoint) return;
      // Committed, so it may now leave the process. Its row in `proofs` makes it due for stamping.
      const signed = parseCheckpoint(checkpoint);
      await noted.advanceTo(signed);
      logger.info({ size: signed.size }, "sealed");
    },
  };
}

/** Returns the last id taken, or undefined when none is left. */
async function appendSome(log: Log, afterId: number, lastId: number): Promise<number | undefined> {
  const filings = await log.unsealed(afterId, lastId, ENTRIES_PER_TRANSACTION);
  if (filings.length === 0) return undefined;
  const tree = await Frontier.at((await log.progress()).entries, log.nodes);
  await log.append(
    filings.map(({ filingId, entry }) => ({
      filingId,
      entry,
      index: tree.size,
      nodes: concatBytes(...tree.append(leafHash(entry))),
    })),
  );
  return filings.length < ENTRIES_PER_TRANSACTION ? undefined : filings.at(-1)?.filingId;
}
