import { expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { pinnedWalks, readWalk, walkInWords } from "../../src/core/conduct/walk.js";
import { newAgent } from "../../src/sandbox/samples.js";

const [seller, buyer, measurer] = ["seller", "buyer", "measurer"].map((name) => newAgent(`${name}.example`));
const party = { domain: seller.domain, publicKey: seller.signer.publicKey };
const agreement_key = {
  url: seller.keyUrl,
  public_key_ed25519_b64: party.publicKey,
  first_seen: "2026-03-01T08:00:00Z",
};

const walkWith = (changes = {}) =>
  JSON.stringify({
    schema: "jidec-path-v1",
    purpose: "a2a-conduct-walk-v1: https://seller.example/a2a",
    walked_at: "2027-01-04T10:00:00Z",
    base: "https://seller.example",
    witness: { name: "A Famous Auditor", key_url: "https://measurer.example/key" },
    assertions: [
      { claim: "card_bytes_stable: in any words", result: true },
      { claim: "extension_echoed", result: false },
      { claim: "endpoint_bound: in any words", result: null },
    ],
    verdict: { ok: false, outcome: "FAIL", n_pass: 1, n_total: 2 },
    agreement_key,
    ...changes,
  });
const signatureOf = (text) => ({
  signature_ed25519_b64: measurer.signer.sign(Buffer.from(text)).toString("base64"),
  public_key_ed25519_b64: measurer.signer.publicKey,
});
const text = walkWith();

test("a walk is told in plain words", async () => {
  const walk = await readWalk(text, { party, signature: signatureOf(text) });
  expect(walkInWords(walk, { isMeasurersKey: true })).toEqual([
    "The record says that measurer.example walked seller.example on 4 January 2027, 10:00:00 UTC.",
    "It is about this party.",
    "1 of its 2 assertions held: the agent card was the same on two fetches.",
    "These did not hold: the answer named conduct-v1.",
    "Its signature holds, under the measurer's own key.",
    "The measurer has seen the key that this party signs with since 1 March 2026, 08:00:00 UTC.",
  ]);
  expect(walkInWords(walk).join(" ")).toContain("Whether that is the measurer's key was not checked.");
});

test("its assertions are recounted, and only true counts as held", async () => {
  const assertions = [{ claim: "Trust me\u202e: wholly", result: "true" }];
  const walk = await readWalk(
    walkWith({ assertions, verdict: { ok: true, outcome: "PASS", n_pass: 1, n_total: 1 } }),
  );
  expect(walk).toMatchObject({ held: 0, applied: 1, verdict_agrees: false });
  expect(walkInWords(walk)).toContain('These did not hold: "Trust me\\u{202e}".');
});

test("its signature is read from either wrapper, and holds only over the same bytes", async () => {
  const wrapper = { record_canonical: text, ...signatureOf(text) };
  const read = (value) => readWalk(JSON.stringify(value, null, 2));
  for (const each of [wrapper, { status: "anchored", record: wrapper }])
    expect(await read(each)).toMatchObject({ sha256: sha256Hex(text), signed_by: measurer.signer.publicKey });
  expect(await read({ record_canonical: text })).toMatchObject({ signature: "absent" });
  for (const damage of [
    { record_canonical: `${text} ` },
    { signature_ed25519_b64: "?" },
    { public_key_ed25519_b64: "" },
  ])
    expect(await read({ ...wrapper, ...damage })).toMatchObject({ signature: "invalid", signed_by: null });
});

test.each([
  [{ base: "https://api.seller.example" }, true, null],
  [{ base: "https://notseller.example" }, false, null],
  [{ agreement_key: undefined }, true, null],
  [{ agreement_key: { ...agreement_key, url: buyer.keyUrl } }, true, null],
  [{ agreement_key: { ...agreement_key, public_key_ed25519_b64: buyer.signer.publicKey } }, true, false],
])(
  "only a sighting on the party's own domain speaks of its key (%#)",
  async (changes, about_party, same_key) => {
    expect(await readWalk(walkWith(changes), { party })).toMatchObject({ about_party, same_key });
  },
);

test.each([["No history yet."], [walkWith({ purpose: "something else" })], [walkWith({ schema: "other" })]])(
  "any other conduct record stays bytes (%#)",
  async (content) => {
    expect(await readWalk(content)).toBeUndefined();
  },
);

test("a pinned walk gets its signature from the pinned card of the party that it is about", async () => {
  const conduct_record = { sha256: sha256Hex(text), ...signatureOf(text) };
  const card = JSON.stringify({
    capabilities: { extensions: [{ uri: "other" }, { params: { conduct_record } }] },
  });
  const files = new Map([text, card].map((file) => [sha256Hex(file), Buffer.from(file)]));
  const facts = {
    publishers: [{ domain: buyer.domain, publicKey: buyer.signer.publicKey }, party],
    pins: [
      { what: "conduct_record", by: buyer.domain, sha256: sha256Hex(text) },
      { what: "agent_card", by: seller.domain, sha256: sha256Hex(card) },
    ],
  };
  expect(await pinnedWalks(facts, (sha256) => files.get(sha256))).toMatchObject([
    { party: seller.domain, walk: { signature: "valid", same_key: true } },
  ]);
});
