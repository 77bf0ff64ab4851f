// Proofs and bundles are put together on request: only the tree and one proof a batch are stored.

import { fromHex, fromUtf8, toBase64 } from "../../core/base/encoding.js";
import { sha256 } from "../../core/base/platform.js";
import { type Checkpoint, parseCheckpoint } from "../../core/log/checkpoint.js";
import { recordProof } from "../../core/log/record-proof.js";
import { LogFault } from "../../core/log/tiles.js";
import { checkInclusion, leafHash, proveInclusion } from "../../core/log/tree.js";
import { BUNDLE_SCHEMA, type Bundle } from "../../core/records/bundle.js";
import { entryOf } from "../../core/records/filing-note.js";
import { anchorOf, type Batch } from "./batches.js";
import type { Filing, Placement } from "./filings.js";
import type { Pins } from "./pins.js";
import type { LogHistory } from "./store.js";

type Position = Pick<Placement, "index" | "batchSize">;
/** An erased record still has these. */
type Entry = Position & Pick<Placement, "address" | "noteHash">;

/** The checkpoint that a filing's evidence rests on. */
interface Seal {
  index: number;
  size: number;
  checkpoint: Uint8Array;
  /** Undefined while the filing is only under a checkpoint that will not be stamped. */
  batch?: Batch;
}

/** The checkpoint of the filing's batch, or until it has one, the first that covered it. Undefined if none does. */
export async function sealOf(
  { batches, checkpoints }: LogHistory,
  { index, batchSize }: Position,
): Promise<Seal | undefined> {
  if (index === null) return undefined;
  const batch = batchSize === null ? undefined : await batches.bySize(batchSize);
  const signed = batch ?? (await checkpoints.firstCovering(index));
  return signed && { index, size: signed.size, checkpoint: signed.checkpoint, batch };
}

/** A damaged row must end in an error here, rather than in a proof that fails years later. */
async function checkedInclusion(
  { log }: LogHistory,
  { address, noteHash }: Entry,
  index: number,
  checkpoint: Checkpoint,
): Promise<Uint8Array[]> {
  const inclusion = await proveInclusion(index, checkpoint.size, log.sealedNodes);
  if (!checkInclusion(leafHash(entryOf(fromHex(address), noteHash)), index, inclusion, checkpoint))
    throw new LogFault(`Entry ${index} does not lead to its checkpoint; run chirograph check.`);
  return inclusion;
}

async function evidenceFor(history: LogHistory, entry: Entry) {
  const seal = await sealOf(history, entry);
  if (!seal) return undefined;
  const { index, size, batch } = seal;
  const checkpoint = parseCheckpoint(fromUtf8(seal.checkpoint));
  const inclusion = await checkedInclusion(history, entry, index, checkpoint);
  const hashes = {
    recordHash: fromHex(entry.address),
    noteHash: entry.noteHash,
    checkpointHash: sha256(seal.checkpoint),
  };
  const proof = batch?.proof ? recordProof({ ...hashes, index, size, inclusion }, batch.proof) : undefined;
  return { index, checkpoint, inclusion, proof, anchor: batch && anchorOf(batch) };
}

/** The filing's `.ots`. Undefined until its batch is stamped. */
export async function proofFor(history: LogHistory, entry: Entry): Promise<Uint8Array | undefined> {
  return (await evidenceFor(history, entry))?.proof;
}

/** Undefined until the filing is sealed. Given `pins`, it holds the record's pinned files. */
export async function bundleFor(
  history: LogHistory,
  filing: Filing,
  pins?: Pins,
): Promise<Bundle | undefined> {
  const evidence = await evidenceFor(history, filing);
  if (!evidence) return undefined;
  const { index, checkpoint, inclusion, proof, anchor } = evidence;
  const [key, witnessed, files] = await Promise.all([
    history.keys.signerOf(checkpoint),
    witnessedPart(history, filing, index),
    pins?.filesOf(filing.address),
  ]);
  return {
    schema: BUNDLE_SCHEMA,
    record: fromUtf8(filing.record),
    note: fromUtf8(filing.note),
    log: { index, checkpoint: checkpoint.text, inclusion: inclusion.map(toBase64), key: key.text },
    ots: proof ? toBase64(proof) : null,
    bitcoin: anchor ?? null,
    ...(witnessed && { witnessed }),
    ...(files && {
      pinned: Object.fromEntries(
        files.map(({ sha256, content }) => [sha256, Buffer.from(content).toString("base64")]),
      ),
    }),
  };
}

async function witnessedPart(history: LogHistory, entry: Entry, index: number): Promise<Bundle["witnessed"]> {
  const checkpoint = await history.cosignatures.covering(index);
  if (!checkpoint) return undefined;
  const inclusion = await checkedInclusion(history, entry, index, parseCheckpoint(checkpoint));
  return { checkpoint, inclusion: inclusion.map(toBase64) };
}
