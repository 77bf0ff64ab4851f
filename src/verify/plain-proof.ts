// Checks anyone's `.ots` against its file and a block header.

import { type Check, failed, type Hints, ok, unchecked, withHint, worstOf } from "../core/base/checks.js";
import { counted } from "../core/base/display.js";
import { reversed, sameBytes, toHex } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { readJson } from "../core/base/json.js";
import {
  type Block,
  type BlockHeader,
  blockOf,
  describeBlock,
  HEADER_HEX,
  type HeaderSource,
  hasProofOfWork,
  parseHeader,
} from "../core/ots/block-header.js";
import type { DetachedProof } from "../core/ots/codec.js";
import { HASHES } from "../core/ots/operations.js";
import { pendingClaimsOf, type Timestamp } from "../core/ots/timestamp.js";
import { judgeClaims } from "../core/ots/verify.js";
import type { RecordFacts } from "../core/records/format.js";
import { recognisedFormat } from "../core/records/kinds.js";
import { type ConfirmedBlock, readBlock } from "./inputs.js";

export interface ProofReport {
  verdict: Check["result"];
  checks: { file: Check; time: Check };
  file_digest: string;
  /** Set only if both checks are ok. */
  block: Block | null;
}

/** `fileContent` only serves to explain a mismatch, so a large file's may be left out. */
export async function verifyProof(
  proof: DetachedProof,
  fileDigest: Uint8Array | undefined,
  headerAt: HeaderSource,
  fileContent?: Uint8Array,
): Promise<ProofReport> {
  const file = checkFile(proof, fileDigest, fileContent);
  const { block, ...claims } = await checkClaims(proof.timestamp, headerAt);
  const time =
    file.result === "failed" && claims.result === "ok"
      ? unchecked("The proof dates other bytes, so it gives this file no time.")
      : claims;
  const verdict = worstOf([file, time]);
  return {
    verdict,
    checks: { file, time },
    file_digest: toHex(proof.timestamp.message),
    block: verdict === "ok" ? (block ?? null) : null,
  };
}

export type ProofHints = Pick<Hints, "block" | "upgrade">;

export function withProofHints(report: ProofReport, hints: ProofHints): ProofReport {
  const time = withHint(report.checks.time, { logKey: "", keys: "", ...hints });
  return { ...report, checks: { ...report.checks, time } };
}

/** The record in a file, if the proof is for its canonical form, however the file is laid out. */
export function stampedRecordIn(
  content: Uint8Array,
  { hash, timestamp }: DetachedProof,
): RecordFacts | undefined {
  const reading = readJson(content);
  const facts = recognisedFormat(reading)?.read(reading, {}).facts;
  return facts && sameBytes(HASHES[hash].apply(facts.record), timestamp.message) ? facts : undefined;
}

function checkFile(
  proof: DetachedProof,
  fileDigest: Uint8Array | undefined,
  content: Uint8Array | undefined,
): Check {
  const { hash, timestamp } = proof;
  const digest = toHex(timestamp.message);
  if (!fileDigest) return unchecked(`Supply the stamped file: the one whose ${hash} is ${digest}.`);
  if (sameBytes(fileDigest, timestamp.message))
    return ok(`The file's ${hash} is the one in the proof, ${digest}.`);
  const record = content && stampedRecordIn(content, proof);
  const explanation = record
    ? `It is for this ${record.kind}'s canonical form, and this file holds the same ${record.kind} laid out differently. The canonical bytes are the record in its bundle, and the service gives them at /${record.kind}/${record.address}.json.`
    : "Any change gives a file another hash, even a change of line endings.";
  return failed(`The proof is for another file: ${digest}, not ${toHex(fileDigest)}. ${explanation}`);
}

async function checkClaims(timestamp: Timestamp, headerAt: HeaderSource): Promise<Check & { block?: Block }> {
  const claims = await judgeClaims(timestamp, headerAt);
  const [[lowest], [wrong], [open]] = [claims.confirmed, claims.wrong, claims.unchecked];
  if (lowest) {
    const { claim, header } = lowest;
    const block = blockOf(hasProofOfWork(header, "mainnet") ? "mainnet" : "regtest", claim.height, header);
    const sentences = [
      `The digest in the proof existed by ${describeBlock(block)}.`,
      ...claims.wrong.map(({ height }) => `Its claim to be in block ${height} is false.`).slice(0, 1),
      ...(open && open.claim.height < claim.height
        ? [
            `The proof also claims the earlier block ${open.claim.height}, which was not checked: ${open.why}.`,
          ]
        : []),
    ];
    return { ...ok(sentences.join(" ")), block };
  }
  if (wrong)
    return failed(`The proof claims block ${wrong.height}, but does not reach that block's Merkle root.`);
  if (open)
    return unchecked(
      `The proof claims that block ${open.claim.height} has the Merkle root ${toHex(reversed(open.claim.message))}. Not checked: ${open.why.replace(/\.$/, "")}.`,
      { input: "block", height: open.claim.height },
    );
  const pending = pendingClaimsOf(timestamp).length;
  return pending > 0
    ? unchecked(`The proof is still pending at ${counted(pending, "calendar")}.`, { input: "upgrade" })
    : unchecked("The proof holds no Bitcoin attestation.");
}

function readHeader(hex: string): BlockHeader {
  const clean = hex.trim().toLowerCase();
  if (!HEADER_HEX.test(clean)) throw new InputError("bad_option", "A block header is 160 hex digits.");
  const header = parseHeader(clean);
  if (!hasProofOfWork(header, "regtest"))
    throw new InputError("bad_option", "The header does not meet its own target.");
  return header;
}

/** For use with no network: the headers that the auditor brought, each tied to its height by a hash that they looked up. */
export function givenHeaders(hexes: readonly string[], given: readonly ConfirmedBlock[]): HeaderSource {
  const [headers, blocks] = [hexes.map(readHeader), given.map(readBlock)];
  for (const { height, hash } of blocks) {
    if (blocks.some((other) => (other.height === height) !== (other.hash === hash)))
      throw new InputError("bad_option", `The blocks given contradict each other about block ${height}.`);
  }
  const stray = headers.find((header) => !blocks.some(({ hash }) => hash === header.hash));
  if (stray && blocks.length > 0)
    throw new InputError(
      "bad_option",
      `The header is not that of the block with this hash: its own is ${stray.hash}.`,
    );
  return async (height) => {
    const block = blocks.find((each) => each.height === height);
    const header = headers.find(({ hash }) => hash === block?.hash);
    if (!header) throw new Error("supply that block's height, hash and header");
    return header;
  };
}
