import { sameBytes, toHex, tryBase64 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { type Checkpoint, stampedDigest } from "../log/checkpoint.js";
import {
  type Block,
  blockOf,
  describeBlock,
  hasProofOfWork,
  parseHeader,
  SIMULATED,
} from "../ots/block-header.js";
import { decodeProof } from "../ots/codec.js";
import { bitcoinClaimsOf, nodeAt, type Timestamp } from "../ots/timestamp.js";
import { type Check, failed, ok, unchecked } from "./checks.js";
import type { Bundle } from "./format.js";

/** A block that the auditor looked up in a source of their own choosing. */
export interface ConfirmedBlock {
  height: number;
  hash: string;
}

/** A bundle's whole proof, and its part from the stamped digest on. Throws if it is about anything else. */
export function readBundleProof(
  ots: string,
  sha256: string,
  checkpoint: Checkpoint,
): { whole: Timestamp; batch: Timestamp } {
  const bytes = tryBase64(ots);
  if (!bytes) throw new InputError("bad_shape", "/ots must be padded Base64.");
  const { hash, timestamp } = decodeProof(bytes);
  if (hash !== "sha256" || toHex(timestamp.message) !== sha256)
    throw new InputError("mismatch", "The proof is for another record than the note names.");
  const batch = nodeAt(timestamp, stampedDigest(checkpoint));
  if (!batch)
    throw new InputError(
      "mismatch",
      "The proof does not pass through this checkpoint: it belongs to another batch.",
    );
  return { whole: timestamp, batch };
}

export function checkTime(
  { ots, bitcoin }: Pick<Bundle, "ots" | "bitcoin">,
  sha256: string,
  checkpoint: Checkpoint,
  confirmed: ConfirmedBlock | undefined,
  subject: string,
): Check & { block?: Block } {
  if (ots === null && bitcoin) return failed("The bundle names a block, but holds no proof that reaches it.");
  if (ots === null)
    return unchecked("The record was not stamped yet. Fetch the bundle again from the service.");
  const { batch } = readBundleProof(ots, sha256, checkpoint);
  if (!bitcoin)
    return unchecked("The bundle holds no block yet. Run `chirograph ots upgrade` on it, or fetch it again.");

  const { network, height } = bitcoin;
  const header = parseHeader(bitcoin.header);
  const claims = bitcoinClaimsOf(batch).filter((claim) => claim.height === height);
  if (claims.length === 0) return failed(`The proof holds no attestation for block ${height}.`);
  if (!claims.some(({ message }) => sameBytes(message, header.merkleRoot)))
    return failed("The proof does not reach the header's Merkle root.");
  if (!hasProofOfWork(header, network))
    return failed(`The header lacks the proof of work that ${network} demands.`);
  return confirmBlock(blockOf(network, height, header), confirmed, subject);
}

/** A header does not hold its height, so only the auditor's own look-up can date anything by it. */
function confirmBlock(
  block: Block,
  confirmed: ConfirmedBlock | undefined,
  subject: string,
): Check & { block?: Block } {
  const { height, hash, network } = block;
  const sameHeight = confirmed?.height === height;
  const sameHash = String(confirmed?.hash).toLowerCase() === hash;
  if (sameHeight && sameHash) return { ...ok(`${subject} existed by ${describeBlock(block)}.`), block };
  if (sameHeight) return failed(`Block ${height} has another hash than the header here, ${hash}.`);
  if (sameHash)
    return failed(`That hash is block ${confirmed?.height}, not block ${height} as claimed here.`);
  const where = network === "mainnet" ? "" : ` on a ${SIMULATED}`;
  return unchecked(
    `The proof reaches a header that claims to be block ${height}${where}. Look up that block's hash in a source you trust, and give it as --block ${height}:HASH, or use --online.`,
  );
}
