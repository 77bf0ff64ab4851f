import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readOts, verifyOts } from "../../src/verify/index.js";
import { AUDITOR, example, examplePath } from "../support/examples.js";

const proof = readFileSync(examplePath("agreement/agreement.json.ots"));
const { bitcoin } = JSON.parse(example("agreement/agreement.bundle.json"));
const inputs = { file: example("agreement/agreement.json"), block: AUDITOR.block, header: bitcoin.header };

test("a proof is read, and verified with its file, block and header", async () => {
  expect(readOts(proof).attestations).toContainEqual(expect.objectContaining({ height: bitcoin.height }));
  expect(await verifyOts(proof, inputs)).toMatchObject({ verdict: "ok", block: AUDITOR.block });
});

test.each([
  ["no file", { file: undefined }, "unchecked", "Supply the stamped file"],
  ["another file", { file: "" }, "failed", "for another file"],
  ["no block", { block: undefined }, "unchecked", "block and header options"],
  ["half a header", { header: "00" }, "unchecked", "160 hex digits"],
])("with %s it gives a report", async (_, changes, verdict, words) => {
  const report = await verifyOts(proof, { ...inputs, ...changes });
  expect([report.verdict, report.block, JSON.stringify(report.checks)]).toEqual([
    verdict,
    null,
    expect.stringContaining(words),
  ]);
});

test("a damaged proof fails", async () => {
  expect((await verifyOts(proof.subarray(0, -1), inputs)).checks.time).toEqual({
    result: "failed",
    why: "The proof is cut short.",
  });
});
