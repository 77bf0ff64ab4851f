// The seam: a new kind of record is one object in the table of formats. The intake, the log, the pages and the verifier follow.
import { expect, test, vi } from "vitest";
import { verifyBundle } from "../../../src/index.js";
import { newAgent } from "../../../src/sandbox/samples.js";
import { AUDITOR, example } from "../../support/examples.js";
import { worldForTest } from "../../support/world.js";

vi.mock("../../../src/core/records/formats.js", async (original) => ({
  FORMATS: [...(await original()).FORMATS, (await import("../../support/toy-format.js")).memoFormat],
}));

test("a memo, signed by one author, is filed, anchored, shown and verified", async () => {
  const { sandbox, logKey, anchored, get, post, check } = await worldForTest();
  const { signer } = newAgent("author.example");
  const keyUrl = "https://author.example/memo-key";
  sandbox.keyHost.publish(keyUrl, signer.publicKey);
  const memoOf = (memo, signed = memo) =>
    JSON.stringify({
      memo,
      author: "author.example",
      signature: signer.sign(Buffer.from(signed)).toString("base64"),
    });

  const { kind, canonical_sha256: address } = (await post(memoOf("Lunch is at noon."), "/memo")).json;
  const { bitcoin } = await anchored(address, "memo");
  const bundle = (await get(`/memo/${address}.bundle.json`)).text;
  expect([kind, await verifyBundle(bundle, { logKey, block: bitcoin })]).toMatchObject([
    "memo",
    { verdict: "ok", kind: "memo", canonical_sha256: address },
  ]);
  expect((await get(`/memo/${address}`, { accept: "text/html" })).text).toContain("Lunch is at noon.");
  expect((await check()).faults).toEqual([]);

  expect((await post(memoOf("Lunch is at one.", "Lunch is at noon."), "/memo")).status).toBe(422);
  expect((await verifyBundle(bundle.replace("at noon", "at one"), { logKey })).verdict).toBe("failed");
});

test("a filing note of an unknown kind is not read as any other", async () => {
  const bundle = example("agreement/agreement.bundle.json").replace(
    '\\"kind\\":\\"agreement\\"',
    '\\"kind\\":\\"deed\\"',
  );
  expect((await verifyBundle(bundle, AUDITOR)).checks.signatures).toEqual({
    result: "failed",
    why: expect.stringContaining("/kind must be"),
  });
});
