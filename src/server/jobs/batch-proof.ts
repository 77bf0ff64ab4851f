import { fromUtf8, sameBytes } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { parseCheckpoint, stampedDigest } from "../../core/log/checkpoint.js";
import { depthLeftForCalendars } from "../../core/log/record-proof.js";
import { type BlockHeader, parseHeader } from "../../core/ots/block-header.js";
import { decodeTimestamp, encodeTimestamp, MAX_OPERATIONS, MAX_PROOF_BYTES } from "../../core/ots/codec.js";
import {
  depthOf,
  graft,
  isSameClaim,
  nodesOf,
  prune,
  type Timestamp,
  timestampOf,
} from "../../core/ots/timestamp.js";
import type { BlockPlace, ProofChange } from "../store/anchoring.js";
import type { Anchor, Batch } from "../store/batches.js";
import type { Store } from "../store/store.js";

export const digestOf = ({ checkpoint }: Batch): Uint8Array =>
  stampedDigest(parseCheckpoint(fromUtf8(checkpoint)));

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

/** Takes one block's attestation out of a batch's proof. Each branch keeps its pending attestation. */
function withdrawing(batch: Batch, { height, header }: Anchor): ProofChange {
  const withdrawn = { kind: "bitcoin", height, message: parseHeader(header).merkleRoot } as const;
  return (stored) => {
    const rest =
      stored && prune(decodeTimestamp(stored, digestOf(batch)), (claim) => !isSameClaim(claim, withdrawn));
    if (!rest)
      throw new InputError("malformed", `The proof of batch ${batch.size} is damaged; run chirograph check.`);
    return encodeTimestamp(rest);
  };
}

/** Brings the anchors at a height into line with the block that is there now. Returns the batches that had another. */
export async function followBlock(
  { anchoring, batches }: Pick<Store, "anchoring" | "batches">,
  place: BlockPlace,
  header: BlockHeader,
): Promise<{ size: number; isWithdrawn: boolean }[]> {
  const changed = [];
  for (const { size, ...anchor } of await anchoring.anchorsOtherThan({ ...place, header: header.hex })) {
    const batch = await batches.bySize(size);
    if (!batch) continue;
    const isWithdrawn = !sameBytes(parseHeader(anchor.header).merkleRoot, header.merkleRoot);
    if (isWithdrawn) await anchoring.withdrawAnchor(size, anchor, withdrawing(batch, anchor));
    else await anchoring.replaceHeader(size, anchor, header.hex);
    changed.push({ size, isWithdrawn });
  }
  return changed;
}
