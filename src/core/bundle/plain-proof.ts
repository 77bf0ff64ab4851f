// Anyone's `.ots`, held against its file and a block header.

import { type Check, failed, ok, unchecked, worstOf } from "../base/checks.js";
import { counted } from "../base/display.js";
import { reversed, sameBytes, toHex } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import {
  type Block,
  blockOf,
  describeBlock,
  HEADER_HEX,
  type HeaderSource,
  hasProofOfWork,
  parseHeader,
} from "../ots/block-header.js";
import type { DetachedProof } from "../ots/codec.js";
import { pendingClaimsOf, type Timestamp } from "../ots/timestamp.js";
import { judgeClaims } from "../ots/verify.js";
import type { ConfirmedBlock } from "./inputs.js";

export interface ProofReport {
  verdict: Check["result"];
  checks: { file: Check; time: Check };
  file_digest: string;
  /** Set only if both checks are ok. */
  block: Block | null;
}

export async function verifyProof(
  { hash, timestamp }: DetachedProof,
  fileDigest: Uint8Array | undefined,
  headerAt: HeaderSource,
): Promise<ProofReport> {
  const digest = toHex(timestamp.message);
  const file = !fileDigest
    ? unchecked(`Supply the stamped file: the one whose ${hash} is ${digest}.`)
    : sameBytes(fileDigest, timestamp.message)
      ? ok(`The file's ${hash} is the one in the proof, ${digest}.`)
      : failed(
          `The proof is for another file: ${digest}, not ${toHex(fileDigest)}. Even a changed line ending makes a file another.`,
        );
  const { block, ...time } = await checkClaims(timestamp, headerAt);
  const verdict = worstOf([file, time]);
  return {
    verdict,
    checks: { file, time },
    file_digest: digest,
    block: verdict === "ok" ? (block ?? null) : null,
  };
}

async function checkClaims(timestamp: Timestamp, headerAt: HeaderSource): Promise<Check & { block?: Block }> {
  const claims = await judgeClaims(timestamp, headerAt);
  const [[lowest], [wrong], [open]] = [claims.confirmed, claims.wrong, claims.unchecked];
  if (lowest) {
    const block = blockOf(
      hasProofOfWork(lowest.header, "mainnet") ? "mainnet" : "regtest",
      lowest.claim.height,
      lowest.header,
    );
    const aside = wrong ? ` Its claim to be in block ${wrong.height} is false.` : "";
    return { ...ok(`The digest in the proof existed by ${describeBlock(block)}.${aside}`), block };
  }
  if (wrong)
    return failed(`The proof claims block ${wrong.height}, but does not reach that block's Merkle root.`);
  if (open)
    return unchecked(
      `The proof claims that block ${open.claim.height} has the Merkle root ${toHex(reversed(open.claim.message))}. Not checked: ${open.why}.`,
    );
  const pending = pendingClaimsOf(timestamp).length;
  return unchecked(
    pending > 0
      ? `The proof is still pending at ${counted(pending, "calendar")}. Run \`chirograph ots upgrade\` on it.`
      : "The proof holds no Bitcoin attestation.",
  );
}

/** For use with no network: the one header that the auditor brought, tied to its height by the hash they looked up. */
export function givenHeader(hex: string | undefined, block: ConfirmedBlock | undefined): HeaderSource {
  if (hex !== undefined && !HEADER_HEX.test(hex.toLowerCase()))
    throw new InputError("bad_option", "A block header is 160 hex digits.");
  const header = hex === undefined ? undefined : parseHeader(hex.toLowerCase());
  if (header && block && header.hash !== block.hash.toLowerCase())
    throw new InputError("bad_option", "The header is not that of the block with this hash.");
  if (header && !hasProofOfWork(header, "regtest"))
    throw new InputError("bad_option", "The header does not meet its own target.");
  return async (height) => {
    if (!header || block?.height !== height) throw new Error("supply that block's height, hash and header");
    return header;
  };
}
