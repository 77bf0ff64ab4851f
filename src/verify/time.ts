import { type Check, failed, ok, unchecked } from "../core/base/checks.js";
import { sameBytes, toHex, tryBase64 } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { sha256Hex } from "../core/base/platform.js";
import { valueOrThrow } from "../core/base/shape.js";
import { type Checkpoint, type LogKey, namesKey, stampedDigest } from "../core/log/checkpoint.js";
import { type Block, blockOf, describeBlock, hasProofOfWork, SIMULATED } from "../core/ots/block-header.js";
import { decodeProof } from "../core/ots/codec.js";
import { bitcoinClaimsOf, nodeAt, type Timestamp } from "../core/ots/timestamp.js";
import type { RecordFacts } from "../core/records/format.js";
import type { BundleParts } from "./bundle.js";
import { blocksLike, type Trust } from "./trust.js";

export interface TimeCheck extends Check {
  /** Set if the check is ok. */
  block?: Block;
}

const mismatch = (why: string) => new InputError("mismatch", why);

/** A bundle's whole proof, and its part from the stamped digest on. Throws if it is about anything else. */
export function readBundleProof(
  ots: string,
  sha256: string,
  checkpoint: Checkpoint,
  key?: LogKey,
): { whole: Timestamp; batch: Timestamp } {
  const bytes = tryBase64(ots);
  if (!bytes) throw new InputError("bad_shape", "/ots must be padded Base64.");
  const { hash, timestamp } = decodeProof(bytes);
  if (hash !== "sha256" || toHex(timestamp.message) !== sha256)
    throw mismatch("The proof is for other bytes than this record, so it does not date it.");
  const batch = nodeAt(timestamp, stampedDigest(checkpoint, key));
  if (!batch) throw mismatch("The proof does not pass through this checkpoint: it belongs to another batch.");
  return { whole: timestamp, batch };
}

/** The bytes of this record existed by a block that the auditor has confirmed. */
export function checkTime(parts: BundleParts, trust: Trust): TimeCheck {
  const anchored = checkAnchor(parts, trust);
  const facts = parts.filed.value?.facts;
  if (!facts?.lowerBound || anchored.result === "failed") return anchored;
  const bound = checkLowerBound(facts, trust);
  if (bound?.result === "failed") return bound;
  if (!anchored.block) return anchored;
  const [after, by] = [facts.lowerBound.height, anchored.block.height];
  const adding = (sentence: string) => ({ ...anchored, why: `${anchored.why} ${sentence}` });
  if (after < by) return bound ? adding(`It was signed after block ${after} and by block ${by}.`) : anchored;
  const impossible = `Its lower_bound cannot be true: it was not signed after block ${after} if it existed by block ${by}.`;
  // The anchor holds whatever the parties claimed. Only two blocks of the auditor's own that disagree undo it.
  return bound ? failed(impossible) : adding(impossible);
}

/** Undefined unless the record names a block that it was signed after, and the auditor has looked that block up. */
export function checkLowerBound(facts: RecordFacts | undefined, trust: Trust): Check | undefined {
  if (!facts?.lowerBound) return undefined;
  const { height, hash } = facts.lowerBound;
  const related = blocksLike(trust, facts.lowerBound);
  const other = related.find((block) => block.height !== height || block.hash !== hash);
  if (other)
    return failed(
      `The record's lower_bound is false: it says that block ${height} is ${hash}, but block ${other.height} is ${other.hash}.`,
    );
  return related.length > 0 ? ok(`It was signed after block ${height}, whose hash it holds.`) : undefined;
}

function checkAnchor({ anchor, checkpoint, logKey, header }: BundleParts, trust: Trust): TimeCheck {
  const { record, ots, bitcoin } = valueOrThrow(anchor);
  if (ots === null && bitcoin) return failed("The bundle names a block, but holds no proof that reaches it.");
  if (ots === null)
    return unchecked(
      "The bundle has no time yet: it was fetched before the record was stamped. Fetch it again from the service.",
    );
  const signed = valueOrThrow(checkpoint);
  // The block must date the signature that the log check relies on, and no other line under the log's name.
  const signer = logKey.value && namesKey(signed, logKey.value) ? logKey.value : undefined;
  const { batch } = readBundleProof(ots, sha256Hex(record), signed, signer);
  if (!bitcoin || !header) return unchecked("The bundle holds no block yet.", { input: "upgrade" });

  const { network, height } = bitcoin;
  const claims = bitcoinClaimsOf(batch).filter((claim) => claim.height === height);
  if (claims.length === 0) return failed(`The proof holds no attestation for block ${height}.`);
  if (!claims.some(({ message }) => sameBytes(message, header.merkleRoot)))
    return failed("The proof does not reach the header's Merkle root.");
  if (!hasProofOfWork(header, network))
    return failed(`The header lacks the proof of work that ${network} demands.`);
  return confirmBlock(blockOf(network, height, header), trust);
}

/** A header does not hold its height, so only the auditor's own look-up can date anything by it. */
function confirmBlock(block: Block, trust: Trust): TimeCheck {
  const confirmed = blocksLike(trust, block);
  const { height, hash, network } = block;
  if (confirmed.some((given) => given.height === height && given.hash !== hash))
    return failed(`Block ${height} has another hash than the header here, ${hash}.`);
  const elsewhere = confirmed.find((given) => given.hash === hash && given.height !== height);
  if (elsewhere)
    return failed(`That hash is block ${elsewhere.height}, not block ${height} as claimed here.`);
  if (confirmed.some((given) => given.height === height))
    return { block, ...ok(`The record existed by ${describeBlock(block)}.`) };
  const fault = trust.lookUps?.blocks.get(height)?.why;
  if (fault) return unchecked(`Block ${height} could not be looked up: ${fault}`, { input: "block", height });
  const where = network === "mainnet" ? "" : ` on a ${SIMULATED}`;
  return unchecked(
    `The proof reaches a header that claims to be block ${height}${where}. Look up that block's hash in a source you trust.`,
    { input: "block", height },
  );
}
