// Proofs and bundles are put together on request: only the tree and one proof a batch are stored.

import { fromHex, fromUtf8, toBase64 } from "../../core/base/encoding.js";
import { sha256 } from "../../core/base/platform.js";
import { BUNDLE_SCHEMA, type Bundle } from "../../core/bundle/format.js";
import { type LogPath, recordProof } from "../../core/bundle/record-proof.js";
import { parseCheckpoint } from "../../core/log/checkpoint.js";
import { LogFault } from "../../core/log/tiles.js";
import { checkInclusion, leafHash, proveInclusion } from "../../core/log/tree.js";
import { entryOf } from "../../core/records/filing-note.js";
import { anchorOf, type Batch } from "./batches.js";
import type { Filing, Placement } from "./filings.js";
import type { History } from "./store.js";

export interface Evidence {
  path: LogPath;
  batch: Batch;
}

/** Undefined until the filing is sealed. */
export async function evidenceFor(
  { log, batches }: History,
  { address, noteHash, index, batchSize: size }: Placement,
): Promise<Evidence | undefined> {
  if (index === null || size === null) return undefined;
  const [batch, inclusion] = await Promise.all([
    batches.bySize(size),
    proveInclusion(index, size, log.sealedNodes),
  ]);
  const recordHash = fromHex(address);
  // A damaged row must end in an error here, rather than in a proof that fails years later.
  if (
    !batch ||
    !checkInclusion(
      leafHash(entryOf(recordHash, noteHash)),
      index,
      inclusion,
      parseCheckpoint(fromUtf8(batch.checkpoint)),
    )
  ) {
    throw new LogFault(`Entry ${index} does not lead to its checkpoint; run chirograph check.`);
  }
  return {
    batch,
    path: { recordHash, noteHash, index, size, inclusion, checkpointHash: sha256(batch.checkpoint) },
  };
}

/** Undefined until the batch is stamped. */
export const proofOf = ({ path, batch }: Evidence): Uint8Array | undefined =>
  batch.proof ? recordProof(path, batch.proof) : undefined;

export function bundleOf(filing: Filing, evidence: Evidence, logKey: string): Bundle {
  const { path, batch } = evidence;
  const proof = proofOf(evidence);
  return {
    schema: BUNDLE_SCHEMA,
    record: fromUtf8(filing.record),
    note: fromUtf8(filing.note),
    log: {
      index: path.index,
      checkpoint: fromUtf8(batch.checkpoint),
      inclusion: path.inclusion.map(toBase64),
      key: logKey,
    },
    ots: proof ? toBase64(proof) : null,
    bitcoin: anchorOf(batch) ?? null,
  };
}
