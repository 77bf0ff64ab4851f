import { deepStrictEqual, equal, throws } from "node:assert/strict";
import { reversed, toHex } from "../../src/core/base/encoding.js";
import { InputError } from "../../src/core/base/errors.js";
import { checkConsistency, checkInclusion } from "../../src/core/log/tree.js";
import { hasProofOfWork, parseHeader } from "../../src/core/ots/block-header.js";
import { decodeProof, encodeProof } from "../../src/core/ots/codec.js";
import { HASHES } from "../../src/core/ots/operations.js";
import { claimsOf } from "../../src/core/ots/timestamp.js";

const raw = (base64) => Buffer.from(base64 ?? "", "base64");

export function merkleCases(data) {
  const inclusion = data.lines("merkle-real", "inclusion.jsonl").map((c) => [
    `inclusion: ${c.desc}`,
    () =>
      equal(
        checkInclusion(raw(c.leafHash), c.leafIdx, (c.proof ?? []).map(raw), {
          size: c.treeSize,
          root: raw(c.root),
        }),
        !c.wantErr,
      ),
  ]);
  const consistency = data
    .lines("merkle-real", "consistency.jsonl")
    .map((c) => [
      `consistency: ${c.desc}`,
      () =>
        equal(
          checkConsistency(
            { size: c.size1, root: raw(c.root1) },
            { size: c.size2, root: raw(c.root2) },
            (c.proof ?? []).map(raw),
          ),
          !c.wantErr,
        ),
    ]);
  return [...inclusion, ...consistency];
}

function describeClaim(claim) {
  if (claim.kind === "bitcoin") return `bitcoin ${claim.height} ${toHex(reversed(claim.message))}`;
  return claim.kind === "pending"
    ? `pending ${claim.uri} ${toHex(claim.message)}`
    : `other ${toHex(claim.tag)} ${toHex(claim.message)}`;
}

function describeExpected(each) {
  if (each.kind === "bitcoin") return `bitcoin ${each.height} ${each.expectedMerkleRoot}`;
  return each.kind === "pending"
    ? `pending ${each.uri} ${each.commitment}`
    : `other ${each.tag} ${each.message}`;
}

export function otsCases(data) {
  const { files, blocks } = data.json("ots-real", "manifest.json");
  const checkFile = (expected) => {
    const bytes = data.bytes("ots-real", expected.file);
    if (expected.rejected) return throws(() => decodeProof(bytes), InputError);
    const proof = decodeProof(bytes);
    equal(proof.hash, expected.fileHashOp);
    equal(toHex(proof.timestamp.message), expected.fileDigest);
    deepStrictEqual(
      claimsOf(proof.timestamp).map(describeClaim).sort(),
      expected.attestations.map(describeExpected).sort(),
    );
    if (expected.canonical) equal(toHex(encodeProof(proof)), toHex(bytes));
    if (expected.stampedFile)
      equal(
        toHex(HASHES[proof.hash].apply(data.bytes("ots-real", expected.stampedFile))),
        expected.fileDigest,
      );
    for (let length = 0; length < bytes.length; length++)
      throws(() => decodeProof(bytes.subarray(0, length)), InputError);
  };
  const checkHeader = (block) => {
    const header = parseHeader(block.header);
    deepStrictEqual(
      [header.hash, toHex(reversed(header.merkleRoot)), hasProofOfWork(header, "mainnet")],
      [block.hash, block.merkleRoot, true],
    );
  };
  return [
    ...files.map((expected) => [expected.file, () => checkFile(expected)]),
    ...Object.entries(blocks)
      .filter(([, block]) => block.header)
      .map(([height, block]) => [`header ${height}`, () => checkHeader(block)]),
  ];
}
