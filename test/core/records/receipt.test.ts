import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { lifecycleFault } from "../../../src/core/records/receipt/events.js";
import { addIssuerKey, appendEvent, InputError, issueReceipt, verifyReceipt } from "../../../src/index.js";
import { newMerchant, sampleReceipt } from "../../../src/sandbox/samples.js";
import { example } from "../../support/examples.js";

const merchant = newMerchant("shop.example");
const [AT, EXPIRY, LATE] = ["2026-10-01T00:00:00Z", "2026-11-01T00:00:00Z", "2026-11-01T00:00:00.0001Z"];
const keys = { origin: merchant.origin, document: JSON.stringify(merchant.keys) };
const verify = (text, options = {}) => verifyReceipt(text, { keys, now: AT, ...options });

// The lifecycle and the hashes, stated here a second time and in another way.
const VERBS = {
  Q: "intent.quote_requested",
  C: "commitment.charged",
  R: "commitment.reserved",
  D: "commitment.redeemed",
  L: "commitment.released",
};
const LEGAL = /^Q(C(RL)*(RD?)?)?$/;
const LEGAL_SEQUENCES = ["Q", "QC", "QCR", "QCRD", "QCRL", "QCRLR", "QCRLRD", "QCRLRL", "QCRLRLR"];
const STATES = { Q: "inquired", C: "charged", L: "charged", R: "reserved", D: "redeemed" };
const sorted = (value) =>
  value && typeof value === "object"
    ? `{${Object.keys(value)
        .sort()
        .map((name) => `${JSON.stringify(name)}:${sorted(value[name])}`)}}`
    : JSON.stringify(value);
const digest = (text) => createHash("sha256").update(text).digest("hex");

const first = await issueReceipt(sampleReceipt(merchant, EXPIRY), merchant, { at: AT });
const { events: _, ...HEAD } = JSON.parse(first);

/** Signs whatever it is told to. */
function forge(events, letter, changes = {}, head = HEAD) {
  const core = {
    seq: events.length + 1,
    type: VERBS[letter],
    at: AT,
    actor: "issuer",
    prev_hash: events.at(-1)?.hash ?? null,
    kid: "first",
    ...changes,
  };
  const hash = `sha256:${digest(`symbolon:v0.1:event\n${digest(`symbolon:v0.1:receipt\n${sorted(head)}`)}\n${sorted(core)}`)}`;
  return [
    ...events,
    {
      ...core,
      hash,
      sig: `ed25519:${merchant.signer.sign(Buffer.from(`symbolon:v0.1:sig\n${hash}`)).toString("base64")}`,
    },
  ];
}
const forged = (letters, last = {}, head = HEAD) =>
  JSON.stringify({
    ...head,
    events: [...letters].reduce(
      (events, letter, i) => forge(events, letter, i === letters.length - 1 ? last : {}, head),
      [],
    ),
  });

describe("every verb sequence up to length 7", () => {
  test("the verifier agrees with the lifecycle", async () => {
    const legal = [];
    const extend = async (letters) => {
      for (const letter of Object.keys(VERBS)) {
        const sequence = letters + letter;
        const events = [...sequence].map((each) => ({ type: VERBS[each], at: AT }));
        if (!lifecycleFault(events, EXPIRY)) legal.push(sequence);
        // Signing is slow, so the whole verifier sees the short sequences and every step from a legal one.
        if (sequence.length <= 3 || LEGAL.test(letters)) {
          const { state, step } = await verify(forged(sequence));
          expect(state ?? step, sequence).toBe(LEGAL.test(sequence) ? STATES[letter] : "lifecycle");
        }
        if (sequence.length < 7) await extend(sequence);
      }
    };
    await extend("");
    expect(legal).toEqual(LEGAL_SEQUENCES);
  });

  test("the issuer can make the legal ones, and stops at the first illegal verb of every other", async () => {
    const made = [];
    const extend = async (letters, text) => {
      made.push(letters);
      expect(await verify(text)).toMatchObject({ verdict: "valid", state: STATES[letters.at(-1)] });
      for (const [letter, type] of letters.length < 7 ? Object.entries(VERBS) : []) {
        const appended = appendEvent(text, { type, at: AT }, merchant);
        if (LEGAL.test(letters + letter)) await extend(letters + letter, await appended);
        else await expect(appended).rejects.toThrow(type);
      }
    };
    await extend("Q", first);
    expect(made).toEqual(LEGAL_SEQUENCES);
  });
});

test.each([
  ["QCR", { at: EXPIRY }, "valid"],
  ["QCR", { at: LATE }, "lifecycle"],
  ["QCRD", { at: LATE }, "lifecycle"],
  ["QCRL", { at: LATE }, "valid"],
  ["QC", { at: LATE }, "valid"],
  ["QC", { at: "2026-10-01T00:59:59+01:00" }, "lifecycle"],
  ["QC", { seq: 3 }, "hash_chain"],
  ["QC", { prev_hash: null }, "hash_chain"],
  ["QC", { kid: "other" }, "signatures"],
  ["QQ", { kid: "other" }, "signatures"],
  ["QC", { constructor: 1 }, "schema"],
  ["QC", { detail: JSON.parse('{"__proto__":1,"constructor":"x"}') }, "valid"],
  ["QC", { detail: { constructor: { deep: 1 } } }, "schema"],
  ["QC", { detail: { price: 1.5 } }, "schema"],
  ["QC", { detail: null }, "schema"],
])("%s ending with %j: %s", async (letters, last, expected) => {
  const report = await verify(forged(letters, last));
  expect(report.step ?? report.verdict).toBe(expected);
});

test("a member slipped into detail after signing breaks the chain, whatever its name", async () => {
  const text = forged("QC", { detail: { a: 1 } }).replace('{"a":1}', '{"a":1,"__proto__":2}');
  expect((await verify(text)).step).toBe("hash_chain");
});

test.each([
  "https://shop.example@evil.example",
  "https://shop.example\\@evil.example",
  "https://shop.example:8443",
  "http://shop.example",
])("the issuer id %s is not shop.example", async (id) => {
  expect((await verify(forged("Q", {}, { ...HEAD, issuer: { ...HEAD.issuer, id } }))).step).toBe("schema");
});

test("expiry is judged at the time given, and never undoes a redemption", async () => {
  const stateAt = async (letters, now) => (await verify(forged(letters), { now })).state;
  expect([
    await stateAt("QCR", "2026-10-31T23:59:59.999999Z"),
    await stateAt("QCR", EXPIRY),
    await stateAt("QCRD", LATE),
  ]).toEqual(["reserved", "expired", "redeemed"]);
});

test("without the issuer's own keys, nothing is valid", async () => {
  expect(await verify(first, { keys: undefined })).toMatchObject({
    verdict: "incomplete",
    steps: { signatures: "not_checked" },
  });
  expect(await verify(first, { keys: { ...keys, origin: "https://bank.example" } })).toMatchObject({
    verdict: "incomplete",
    steps: { signatures: "not_checked" },
  });
  expect((await verify(first, { keys: { ...keys, document: "{" } })).verdict).toBe("invalid");
  expect((await verify(first, { now: "soon" })).result).toBe("unchecked");
});

describe("the issuer", () => {
  const reserve = { type: "commitment.reserved" };

  test("gives the reason for a refusal", async () => {
    await expect(appendEvent(forged("QC"), { ...reserve, at: LATE }, merchant)).rejects.toThrow("too late");
    await expect(
      appendEvent(forged("QC"), { ...reserve, at: "2026-09-01T00:00:00Z" }, merchant),
    ).rejects.toThrow("backwards");
    await expect(
      appendEvent(forged("QC").replace("150.00", "1.00"), { ...reserve, at: AT }, merchant),
    ).rejects.toThrow("changed after signing");
    await expect(
      appendEvent(forged("QC"), { ...reserve, detail: { n: Number.NaN } }, merchant),
    ).rejects.toThrow(InputError);
    await expect(
      appendEvent(forged("QC"), reserve, { ...merchant, signer: newMerchant("x.example").signer }),
    ).rejects.toThrow("not in the issuer's key document");
  });

  test("keeps room for a release, and stops at 64 events", async () => {
    const nearlyFull = forged(`QC${"RL".repeat(30)}R`);
    await expect(appendEvent(nearlyFull, { ...reserve, at: AT }, merchant)).rejects.toThrow(
      "could never be released",
    );
    const full = await appendEvent(nearlyFull, { type: "commitment.released", at: AT }, merchant);
    await expect(appendEvent(full, { ...reserve, at: AT }, merchant)).rejects.toThrow("at most 64");
  });

  test("rotates without changing past events or dropping a key", async () => {
    const { signer } = newMerchant("shop.example");
    let document = addIssuerKey(merchant.keys, "second", signer.publicKey);
    const text = await appendEvent(first, { type: "commitment.charged", at: AT }, { keys: document, signer });
    expect(JSON.parse(text).events).toEqual([
      JSON.parse(first).events[0],
      expect.objectContaining({ kid: "second" }),
    ]);
    expect((await verify(text, { keys: { ...keys, document: JSON.stringify(document) } })).verdict).toBe(
      "valid",
    );
    expect(() => addIssuerKey(document, "first", signer.publicKey)).toThrow("taken");
    for (let i = 3; i <= 16; i++) document = addIssuerKey(document, `key-${i}`, signer.publicKey);
    expect(() => addIssuerKey(document, "key-17", signer.publicKey)).toThrow("at most 16");
  });
});

test.each([
  ["redeemed", "redeemed"],
  ["released-then-expired", "expired"],
  ["tampered", "hash_chain"],
])("examples/receipts/%s.json", async (name, expected) => {
  const issuer = { origin: "https://kitchens.example", document: example("receipts/symbolon.json") };
  const report = await verify(example(`receipts/${name}.json`), {
    keys: issuer,
    now: "2026-12-01T00:00:00Z",
  });
  expect(report.state ?? report.step).toBe(expected);
});
