// Checks anyone's `.ots` against its file and a block header.

import { type Check, failed, ok, type Result, unchecked } from "../core/base/checks.js";
import { counted } from "../core/base/display.js";
import { fromHex, reversed, sameBytes, toHex } from "../core/base/encoding.js";
import { readJson } from "../core/base/json.js";
import { valueOrFault } from "../core/base/shape.js";
import {
  type Block,
  blockOf,
  describeBlock,
  type HeaderSource,
  hasProofOfWork,
} from "../core/ots/block-header.js";
import { type DetachedProof, decodeProof } from "../core/ots/codec.js";
import { HASHES, type HashName } from "../core/ots/operations.js";
import {
  bitcoinClaimsOf,
  type Claim,
  claimsOf,
  judgeClaims,
  pendingClaimsOf,
  type Timestamp,
} from "../core/ots/timestamp.js";
import type { RecordFacts } from "../core/records/format.js";
import { recognisedFormat } from "../core/records/kinds.js";
import { namesOf } from "./inputs.js";
import { type Report, reportOn, type Verification } from "./report.js";
import type { HeldFile, Trust } from "./trust.js";

export type ProofReport = Report & {
  verdict: Result;
  checks: { file: Check; time: Check };
  file_digest: string;
};

const digestOf = ({ hash }: DetachedProof, { sha256, bytes }: HeldFile) =>
  hash === "sha256" ? fromHex(sha256) : bytes && HASHES[hash].apply(bytes);

function stamps(proof: DetachedProof, file: HeldFile): boolean {
  const digest = digestOf(proof, file);
  return digest !== undefined && sameBytes(digest, proof.timestamp.message);
}

/** Whether these bytes are a proof of this small file, or of the record in it. */
export function isProofOf(bytes: Uint8Array, content: Uint8Array): boolean {
  const proof = valueOrFault(() => decodeProof(bytes)).value;
  if (!proof) return false;
  const isExact = sameBytes(HASHES[proof.hash].apply(content), proof.timestamp.message);
  return isExact || stampedRecordIn(content, proof) !== undefined;
}

export async function verifyTimestamp(bytes: Uint8Array, trust: Trust): Promise<Verification> {
  const { value: proof, fault } = valueOrFault(() => decodeProof(bytes));
  if (fault) {
    const checks = { file: unchecked("The proof cannot be read."), time: failed(fault.why) };
    const report = { ...reportOn({ evidence: "timestamp", checks }), file_digest: "" };
    return { report, used: [] };
  }
  const held = trust.files.filter(({ what }) => what === "file");
  const file = held.find((each) => stamps(proof, each)) ?? held[0];
  const report = await verifyProof(proof, file && digestOf(proof, file), givenHeaders(trust), file?.bytes);
  const blocks = bitcoinClaimsOf(proof.timestamp).flatMap(({ height }) => trust.blocks.get(height) ?? []);
  const headers = trust.headers.filter((header) => blocks.some(({ hash }) => hash === header.hash));
  const files = file && [{ file: file.name, what: file.what }];
  return {
    report: { ...report, ...reportOn(report, trust.mistakes) },
    used: namesOf({ blocks, headers, files }),
  };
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
  const report = reportOn({
    evidence: "timestamp",
    checks: { file, time },
    block: file.result === "ok" ? block : null,
    simulated: block?.network === "regtest",
    notes: ["No signature was checked. A timestamp shows when a file existed, not who made it."],
  });
  const file_digest = toHex(proof.timestamp.message);
  return { ...report, verdict: report.result, checks: { file, time }, file_digest };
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

function checkFile(proof: DetachedProof, fileDigest?: Uint8Array, content?: Uint8Array): Check {
  const { hash, timestamp } = proof;
  const digest = toHex(timestamp.message);
  if (!fileDigest)
    return unchecked(`Supply the stamped file: the one whose ${hash} is ${digest}.`, { input: "file" });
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
    const sentences = [`The digest in the proof existed by ${describeBlock(block)}.`];
    if (wrong) sentences.push(`Its claim to be in block ${wrong.height} is false.`);
    if (open && open.claim.height < claim.height)
      sentences.push(
        `The proof also claims the earlier block ${open.claim.height}, which was not checked: ${open.why}.`,
      );
    return { ...ok(sentences.join(" ")), block };
  }
  if (wrong)
    return failed(`The proof claims block ${wrong.height}, but does not reach that block's Merkle root.`);
  if (open)
    return unchecked(
      `The proof claims that block ${open.claim.height} has the Merkle root ${toHex(reversed(open.claim.message))}. Not checked: ${open.why.replace(/\.$/, "")}.`,
      { input: "header", height: open.claim.height },
    );
  const pending = pendingClaimsOf(timestamp).length;
  return pending > 0
    ? unchecked(`The proof is still pending at ${counted(pending, "calendar")}.`, { input: "upgrade" })
    : unchecked("The proof holds no Bitcoin attestation.");
}

/** For use with no network: the headers that the auditor brought, each tied to its height by a hash that they looked up. */
export const givenHeaders =
  ({ blocks, headers }: Trust): HeaderSource =>
  async (height) => {
    const block = blocks.get(height);
    const header = headers.find(({ hash }) => hash === block?.hash);
    if (header) return header;
    const stray = block && headers.find(({ hash }) => !blocks.has(hash));
    throw new Error(
      stray
        ? `the header is not that of the block with this hash: its own is ${stray.hash}`
        : "that takes the block's height, hash and header",
    );
  };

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
