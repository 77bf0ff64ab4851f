// Whatever a reader is given, it answers with a result or a typed error.

import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { InputError } from "../../src/core/base/errors.js";
import { readJson } from "../../src/core/base/json.js";
import { parseCheckpoint, parseLogKey } from "../../src/core/log/checkpoint.js";
import { decodeProof, encodeProof } from "../../src/core/ots/codec.js";
import { canonicalJson } from "../../src/core/records/agreement/canonical.js";
import { verifyAgreement, verifyBundle, verifyReceipt } from "../../src/index.js";
import { AUDITOR, example, examplePath } from "../support/examples.js";

const seed = 20_261_001;
const forAll = (arbitrary, holds, numRuns = 300) =>
  fc.assert(fc.asyncProperty(arbitrary, holds), { seed, numRuns });

/** Noise, and far more often the sample with a few bytes cut, added or changed. */
function near(sample) {
  const edit = fc.tuple(
    fc.nat(sample.length),
    fc.nat(3),
    fc.oneof(
      fc.uint8Array({ maxLength: 3 }),
      fc.string({ maxLength: 2 }).map((text) => Buffer.from(text)),
    ),
  );
  const edited = fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) =>
      edits.reduce(
        (bytes, [at, cut, added]) => Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + cut)]),
        Buffer.from(sample),
      ),
    );
  return fc.oneof(
    { weight: 9, arbitrary: edited },
    { weight: 1, arbitrary: fc.uint8Array().map((bytes) => Buffer.from(bytes)) },
  );
}

/** For each value anywhere in the sample, the sample with that value replaced by any JSON. */
function withEachMemberReplaced(text) {
  const pathsIn = (value, path) => [
    path,
    ...(value && typeof value === "object"
      ? Object.keys(value).flatMap((name) => pathsIn(value[name], [...path, name]))
      : []),
  ];
  const paths = pathsIn(JSON.parse(text), []).slice(1);
  return fc.sample(fc.jsonValue({ maxDepth: 2 }), { seed, numRuns: 2 * paths.length }).map((value, i) => {
    const [copy, path] = [JSON.parse(text), paths[i % paths.length]];
    path.slice(0, -1).reduce((parent, name) => parent[name], copy)[path.at(-1)] = value;
    return Buffer.from(canonicalJson(copy));
  });
}

const forAllDamaged = (text, holds) =>
  Promise.all([...withEachMemberReplaced(text).map(holds), forAll(near(text), holds, 200)]);

function attempt(read, ErrorType) {
  try {
    return read();
  } catch (error) {
    if (error instanceof ErrorType) return undefined;
    throw error;
  }
}

const record = example("agreement/agreement.json");
const bundle = example("agreement/agreement.bundle.json");
const receipt = example("receipts/redeemed.json");

test("JSON: what we read, JSON.parse reads; and what it reads as an object, we read", () =>
  forAll(
    near('{"a":[1,-2.5e3,true,null,{"b":"c\\n\\u00e9"}], "d":{}}'),
    async (bytes) => {
      const { value, fault } = readJson(bytes);
      const theirs = attempt(
        () => JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes)),
        Error,
      );
      const isObject = typeof theirs === "object" && theirs !== null && !Array.isArray(theirs);
      expect(value !== undefined || fault.code === "duplicate_json_key").toBe(isObject);
    },
    1500,
  ));

test(".ots: what is read can be written and read again", () =>
  forAll(near(readFileSync(examplePath("agreement/agreement.json.ots"))), async (bytes) => {
    const proof = attempt(() => decodeProof(bytes), InputError);
    if (proof) expect(encodeProof(decodeProof(encodeProof(proof)))).toEqual(encodeProof(proof));
  }));

test("checkpoints and log keys", async () => {
  await forAll(near(JSON.parse(bundle).log.checkpoint), async (bytes) => {
    const checkpoint = attempt(() => parseCheckpoint(bytes.toString()), InputError);
    if (checkpoint) expect(bytes.toString().startsWith(checkpoint.text)).toBe(true);
  });
  await forAll(
    near(AUDITOR.logKey),
    async (bytes) => {
      expect([undefined, AUDITOR.logKey]).toContain(
        attempt(() => parseLogKey(bytes.toString()), InputError)?.text,
      );
    },
    300,
  );
});

test("an agreement is accepted only as the one that was signed", async () => {
  const { signing_sha256 } = await verifyAgreement(record);
  await forAllDamaged(record, async (bytes) => {
    const report = await verifyAgreement(bytes);
    expect(report.verdict === "refused" || report.signing_sha256 === signing_sha256).toBe(true);
  });
});

test("a receipt is valid only as the one that was signed", async () => {
  const keys = { origin: "https://kitchens.example", document: example("receipts/symbolon.json") };
  const { canonical_sha256 } = await verifyReceipt(receipt, { keys });
  await forAllDamaged(receipt, async (bytes) => {
    const report = await verifyReceipt(bytes, { keys });
    expect(report.verdict === "invalid" || report.canonical_sha256 === canonical_sha256).toBe(true);
  });
});

test("a bundle is ok only for its own record and block, and any change to what it says is noticed", async () => {
  const { verdict, canonical_sha256, block } = await verifyBundle(bundle, AUDITOR);
  const seen = { ok: 0, failed: 0, unchecked: 0 };
  await forAllDamaged(bundle, async (bytes) => {
    const report = await verifyBundle(bytes, AUDITOR);
    seen[report.verdict]++;
    if (report.verdict !== "ok") return;
    expect(report).toMatchObject({ canonical_sha256, block });
    const [changed, original] = [bytes, bundle].map((each) => JSON.parse(each.toString()));
    // The proof's other branches, such as a calendar's promise, are no part of the verdict.
    expect({ ...changed, ots: original.ots }).toEqual(original);
  });
  expect([verdict, seen.ok > 0, seen.failed > 0]).toEqual(["ok", true, true]);
});
