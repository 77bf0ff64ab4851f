import { sameBytes } from "../../core/base/encoding.js";
import { type BlockHeader, parseHeader } from "../../core/ots/block-header.js";
import type { BlockPlace } from "../store/anchoring.js";
import type { Store } from "../store/store.js";
import { withdrawing } from "./batch-proof.js";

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
