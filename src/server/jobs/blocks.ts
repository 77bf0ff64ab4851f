// The blocks that anchors rest on: fetching their headers, and following the chain when one is replaced.

import { sameBytes } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { memoize } from "../../core/base/memoize.js";
import { type BlockHeader, type HeaderSource, parseHeader } from "../../core/ots/block-header.js";
import { decodeTimestamp, encodeTimestamp } from "../../core/ots/codec.js";
import { isSameClaim, prune } from "../../core/ots/timestamp.js";
import { type BitcoinSource, headerSource } from "../../net/bitcoin.js";
import type { RetryOptions } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import type { BlockHeaders, BlockPlace, HeaderAnswer, ProofChange } from "../store/anchoring.js";
import { type Anchor, type Batch, digestOf } from "../store/batches.js";
import type { Store } from "../store/store.js";

/** Bitcoin's blocks have been harder than this since 2017. The protocol's own floor can be met on a laptop. */
const EASIEST_RECENT_TARGET = 2n ** 184n;

/** Long enough that hundreds of batches do not each ask a source that is down. */
const FAILURE_SECONDS = 60;

/**
 * Hundreds of batches end in one block, and public explorers limit requests by the hour. So an answer is kept in
 * the database for `seconds`, for every worker to use.
 */
export function sharedHeaders(
  kept: BlockHeaders,
  source: BitcoinSource,
  seconds: number,
  waiting?: RetryOptions,
): HeaderSource {
  const { network } = source;
  const fetchHeader = headerSource(source, undefined, waiting);

  async function ask(height: number): Promise<HeaderAnswer> {
    try {
      const { hex, target } = await fetchHeader(height);
      if (network !== "mainnet" || target <= EASIEST_RECENT_TARGET) return { header: hex, problem: null };
      return { header: null, problem: "The Bitcoin source gave a header far too easy for a recent block" };
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      return { header: null, problem: error.message };
    }
  }

  async function lookUp(height: number): Promise<BlockHeader> {
    // Sharing only saves requests, and a failure of the database must not be blamed on the Bitcoin source.
    const found = await kept.find(network, height).catch(() => undefined);
    const isFresh = found && found.ageSeconds < (found.header ? seconds : Math.min(seconds, FAILURE_SECONDS));
    const answer = isFresh ? found : await ask(height);
    if (!isFresh) await kept.keep(network, height, answer).catch(() => {});
    if (answer.header === null) throw new Unreachable(answer.problem);
    return parseHeader(answer.header);
  }

  return memoize(lookUp, { keep: "nothing" });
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
  { anchoring, batches }: Store,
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
