// Proofs and bundles are put together on request: only the tree and one proof a batch are stored.

import { fromHex, fromUtf8, toBase64 } from "../../core/base/encoding.js";
import { sha256 } from "../../core/base/platform.js";
import { type Checkpoint, parseCheckpoint } from "../../core/log/checkpoint.js";
import { recordProof } from "../../core/log/record-proof.js";
import { LogFault } from "../../core/log/tiles.js";
import { checkInclusion, leafHash, proveInclusion } from "../../core/log/tree.js";
import { BUNDLE_SCHEMA, type Bundle } from "../../core/records/bundle.js";
import { entryOf } from "../../core/records/filing-note.js";
import { anchorOf } from "./batches.js";
import type { Filing, Placement } from "./filings.js";
import type { Pins } from "./pins.js";
import type { Tables } from "./store.js";

type Position = Pick<Placement, "index" | "batchSize">;
/** An erased record still has these. */
type Entry = Position & Pick<Placement, "address" | "noteHash">;

/**
 * The checkpoint that a filing's evidence rests on: that of its batch, or until it has one, the first that covered it.
 * Undefined if none does.
 */
export async function sealOf({ batches, checkpoints }: Tables, { index, batchSize }: Position) {
  if (index === null) return undefined;
  const batch = batchSize === null ? undefined : await batches.bySize(batchSize);
  const signed = batch ?? (await checkpoints.firstCovering(index));
  return signed && { index, size: signed.size, checkpoint: signed.checkpoint, batch };
}

/** A damaged row must end in an error here, rather than in a proof that fails years later. */
async function checkedInclusion(
  { log }: Tables,
  { address, noteHash }: Entry,
  index: number,
  checkpoint: Checkpoint,
): Promise<Uint8Array[]> {
  const inclusion = await proveInclusion(index, checkpoint.size, log.sealedNodes);
  if (!checkInclusion(leafHash(entryOf(fromHex(address), noteHash)), index, inclusion, checkpoint))
    throw new LogFault(`Entry ${index} does not lead to its checkpoint; run chirograph check.`);
  return inclusion;
}

async function evidenceFor(tables: Tables, entry: Entry) {
  const seal = await sealOf(tables, entry);
  if (!seal) return undefined;
  const { index, size, batch } = seal;
  const checkpoint = parseCheckpoint(fromUtf8(seal.checkpoint));
  const inclusion = await checkedInclusion(tables, entry, index, checkpoint);
  const hashes = {
    recordHash: fromHex(entry.address),
    noteHash: entry.noteHash,
    checkpointHash: sha256(seal.checkpoint),
  };
  const proof = batch?.proof ? recordProof({ ...hashes, index, size, inclusion }, batch.proof) : undefined;
  return { index, checkpoint, inclusion, proof, anchor: batch && anchorOf(batch) };
}

/** The filing's `.ots`. Undefined until its batch is stamped. */
export async function proofFor(tables: Tables, entry: Entry): Promise<Uint8Array | undefined> {
  return (await evidenceFor(tables, entry))?.proof;
}

/** Undefined until the filing is sealed. Given `pins`, it holds the record's pinned files. */
export async function bundleFor(tables: Tables, filing: Filing, pins?: Pins): Promise<Bundle | undefined> {
  const evidence = await evidenceFor(tables, filing);
  if (!evidence) return undefined;
  const { index, checkpoint, inclusion, proof, anchor } = evidence;
  const [key, witnessed, files] = await Promise.all([
    tables.keys.signerOf(checkpoint),
    witnessedPart(tables, filing, index),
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

async function witnessedPart(tables: Tables, entry: Entry, index: number): Promise<Bundle["witnessed"]> {
  const checkpoint = await tables.cosignatures.covering(index);
  if (!checkpoint) return undefined;
  const inclusion = await checkedInclusion(tables, entry, index, parseCheckpoint(checkpoint));
  return { checkpoint, inclusion: inclusion.map(toBase64) };
}
