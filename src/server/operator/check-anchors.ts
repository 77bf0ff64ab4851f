// `check --online`: looks at every anchor's block again, however old, and withdraws those that were replaced.

import type { BitcoinSource } from "../../net/bitcoin.js";
import { Unreachable } from "../../net/unreachable.js";
import { followBlock, sharedHeaders } from "../jobs/blocks.js";
import type { Database } from "../store/database.js";
import { storeOn } from "../store/store.js";
import type { OnProgress } from "./access.js";

interface AnchorCheck {
  /** Blocks whose headers were compared. */
  checked: number;
  /** Blocks whose headers could not be fetched, and the last reason. */
  unchecked: number;
  whyUnchecked: string | null;
  faults: { row: string; why: string }[];
}

/** After this many in a row the source is taken to be down, rather than waited for once for each block. */
const MAX_FAILURES = 3;

export async function checkAnchors(
  database: Database,
  { bitcoin }: { bitcoin: BitcoinSource },
  onProgress?: OnProgress,
): Promise<AnchorCheck> {
  const store = storeOn(database);
  const headerAt = sharedHeaders(store.blockHeaders, bitcoin, 0);
  const blocks = await store.anchoring.anchorBlocks();
  const result: Omit<AnchorCheck, "unchecked"> = { checked: 0, whyUnchecked: null, faults: [] };
  let failures = 0;

  for (const [i, place] of blocks.entries()) {
    onProgress?.(i, blocks.length);
    if (place.network !== bitcoin.network) {
      result.whyUnchecked = `Block ${place.height} is on ${place.network}, but BITCOIN_NETWORK is ${bitcoin.network}`;
      continue;
    }
    try {
      for (const { size, isWithdrawn } of await followBlock(store, place, await headerAt(place.height))) {
        const outcome = isWithdrawn
          ? "Its attestation is now withdrawn, and a running worker will anchor the batch again if it has no other."
          : "Its attestation holds in the new block, whose header is now stored.";
        result.faults.push({
          row: `proofs size ${size}`,
          why: `Block ${place.height} has been replaced. ${outcome}`,
        });
      }
      result.checked++;
      failures = 0;
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      result.whyUnchecked = error.message;
      if (++failures === MAX_FAILURES) break;
    }
  }
  return { ...result, unchecked: blocks.length - result.checked };
}
