// The library's two functions for anyone's `.ots`.
import { failed, unchecked } from "../core/base/checks.js";
import { reversed, toHex, toUtf8 } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import type { HeaderSource } from "../core/ots/block-header.js";
import { type DetachedProof, decodeProof } from "../core/ots/codec.js";
import { HASHES, type HashName } from "../core/ots/operations.js";
import { type Claim, claimsOf } from "../core/ots/timestamp.js";
import type { ConfirmedBlock } from "./inputs.js";
import {
  givenHeaders,
  type ProofHints,
  type ProofReport,
  verifyProof,
  withProofHints,
} from "./plain-proof.js";

/** Bytes are in hex, and a Merkle root is in the order that explorers show. */
export type OtsAttestation =
  | { kind: "bitcoin"; height: number; merkle_root: string }
  | { kind: "pending"; uri: string; commitment: string }
  | { kind: "unknown"; tag: string };

export interface OtsContent {
  file_hash: HashName;
  file_digest: string;
  attestations: OtsAttestation[];
}

function attestationOf(claim: Claim): OtsAttestation {
  const { kind, message } = claim;
  if (kind === "bitcoin") return { kind, height: claim.height, merkle_root: toHex(reversed(message)) };
  return kind === "pending"
    ? { kind, uri: claim.uri, commitment: toHex(message) }
    : { kind, tag: toHex(claim.tag) };
}

/** What a proof claims, unchecked. Throws an InputError if it cannot be read. */
export function readOts(proof: Uint8Array): OtsContent {
  const { hash, timestamp } = decodeProof(proof);
  return {
    file_hash: hash,
    file_digest: toHex(timestamp.message),
    attestations: claimsOf(timestamp).map(attestationOf),
  };
}

export interface VerifyOtsOptions {
  /** The content of the stamped file. */
  file?: string | Uint8Array;
  /** Each block that you looked up in a source that you trust. */
  block?: ConfirmedBlock | readonly ConfirmedBlock[];
  /** Each of those blocks' headers, in hex. */
  header?: string | readonly string[];
}

const OPTION_HINTS: ProofHints = {
  block: "Give them as the block and header options.",
  upgrade: "Get the completed proof later.",
};

/** Verifies a proof offline. Bad input is a report, never an exception. */
export async function verifyOts(
  bytes: Uint8Array,
  { file, block, header }: VerifyOtsOptions = {},
): Promise<ProofReport> {
  let proof: DetachedProof;
  try {
    proof = decodeProof(bytes);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const checks = { file: unchecked("The proof cannot be read."), time: failed(error.message) };
    return { verdict: "failed", checks, file_digest: "", block: null };
  }
  // Made for each look-up, so that a slip in these options leaves `time` unchecked and says why.
  const headerAt: HeaderSource = async (height) =>
    givenHeaders([header ?? []].flat(), [block ?? []].flat())(height);
  const content = typeof file === "string" ? toUtf8(file) : (file ?? undefined);
  return withProofHints(
    await verifyProof(proof, content && HASHES[proof.hash].apply(content), headerAt, content),
    OPTION_HINTS,
  );
}
