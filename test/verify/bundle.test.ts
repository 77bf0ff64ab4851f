import { expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { decodeProof, encodeProof } from "../../src/core/ots/codec.js";
import { append, SHA256 } from "../../src/core/ots/operations.js";
import { graft, pathOf } from "../../src/core/ots/timestamp.js";
import { canonicalForms, canonicalJson, V1 } from "../../src/core/records/agreement/canonical.js";
import { issueReceipt, verify, verifyBundle } from "../../src/index.js";
import { newAgent, newMerchant, sampleAgreement, sampleReceipt } from "../../src/sandbox/samples.js";
import { offerBy, testLog } from "../support/bundles.js";

const parties = ["buyer.example", "seller.example"].map(newAgent);
const [buyer, seller] = parties;
const merchant = newMerchant("shop.example");
const log = testLog([...parties, merchant]);
const [older] = await log.anchor(await sampleAgreement(...parties));
const [bundle] = await log.anchor(
  ...(await Promise.all([1, 2, 3, 4].map(() => sampleAgreement(...parties, { schema: V1 })))),
);
const auditor = { logKey: log.logKey, block: log.blockOf(bundle) };
const keys = Object.fromEntries(parties.map(({ keyUrl, signer }) => [keyUrl, signer.publicKey]));

const results = async (input, options) =>
  Object.values((await verifyBundle(JSON.stringify(input), options)).checks)
    .map(({ result }) => result)
    .join(" ");

// Results are in the order signatures, log, domains, time.
test("a bundle is believed only as far as the auditor's inputs reach", async () => {
  expect(await results(bundle, {})).toBe("ok unchecked unchecked unchecked");
  expect(await results(bundle, { logKey: auditor.logKey })).toBe("ok ok ok unchecked");
  expect(await results(bundle, { keys })).toBe("ok unchecked ok unchecked");
  expect(await results(bundle, { keys: { [buyer.keyUrl]: keys[buyer.keyUrl] } })).toBe(
    "ok unchecked unchecked unchecked",
  );
  expect(await results(bundle, { block: log.blockOf(older) })).toBe("ok unchecked unchecked unchecked");
  expect(await results(bundle, auditor)).toBe("ok ok ok ok");
});

test("each unchecked answer says what to supply", async () => {
  const { checks, block } = await verifyBundle(JSON.stringify(bundle));
  expect([checks.log.why, checks.domains.why, checks.time.why, block]).toEqual([
    expect.stringContaining("the logKey option"),
    expect.stringContaining("the keys option"),
    expect.stringContaining("the block option"),
    null,
  ]);
});

test("inputs that contradict the bundle fail it", async () => {
  const otherKey = { [buyer.keyUrl]: newAgent("x.example").signer.publicKey };
  expect(await results(bundle, { ...auditor, keys: otherKey })).toBe("ok ok failed ok");
  expect(await results(bundle, { ...auditor, block: { ...auditor.block, hash: "0".repeat(64) } })).toBe(
    "ok ok ok failed",
  );
  expect(await results(bundle, { ...auditor, block: { ...auditor.block, height: 1 } })).toBe(
    "ok ok ok failed",
  );
});

const flipped = (text, at) => text.slice(0, at) + (text[at] === "a" ? "b" : "a") + text.slice(at + 1);

test.each([
  ["record", (b) => ({ record: b.record.replace("480.00", "48.00") }), "failed failed unchecked failed"],
  ["record's layout", (b) => ({ record: `${b.record}\n` }), "failed failed unchecked failed"],
  ["record, for another valid one", () => ({ record: older.record }), "failed failed unchecked failed"],
  [
    "note's time",
    (b) => ({ note: b.note.replace('"filed_at":"20', '"filed_at":"19') }),
    "ok failed unchecked ok",
  ],
  [
    "note's key",
    (b) => ({ note: b.note.replace(keys[buyer.keyUrl], keys[seller.keyUrl]) }),
    "failed failed unchecked ok",
  ],
  [
    "note's key URL",
    (b) => ({ note: b.note.replace("https://buyer.", "https://other.") }),
    "failed failed failed ok",
  ],
  ["index", (b) => ({ log: { ...b.log, index: b.log.index ^ 1 } }), "ok failed unchecked ok"],
  ["index's type", (b) => ({ log: { ...b.log, index: "1" } }), "ok failed unchecked ok"],
  [
    "path",
    (b) => ({ log: { ...b.log, inclusion: b.log.inclusion.with(0, flipped(b.log.inclusion[0], 3)) } }),
    "ok failed unchecked ok",
  ],
  [
    "checkpoint's size",
    (b) => ({ log: { ...b.log, checkpoint: b.log.checkpoint.replace("\n5\n", "\n6\n") } }),
    "ok failed unchecked failed",
  ],
  [
    "checkpoint's signature",
    (b) => ({ log: { ...b.log, checkpoint: flipped(b.log.checkpoint, b.log.checkpoint.length - 20) } }),
    "ok failed unchecked failed",
  ],
  ["proof", (b) => ({ ots: flipped(b.ots, 100) }), "ok ok ok failed"],
  ["proof's length", (b) => ({ ots: b.ots.slice(0, -8) }), "ok ok ok failed"],
  ["proof, removed", () => ({ ots: null }), "ok ok ok failed"],
  [
    "header's root",
    (b) => ({ bitcoin: { ...b.bitcoin, header: flipped(b.bitcoin.header, 80) } }),
    "ok ok ok failed",
  ],
  [
    "header's time",
    (b) => ({ bitcoin: { ...b.bitcoin, header: flipped(b.bitcoin.header, 140) } }),
    "ok ok ok failed",
  ],
  ["height", (b) => ({ bitcoin: { ...b.bitcoin, height: 1 } }), "ok ok ok failed"],
  ["network", (b) => ({ bitcoin: { ...b.bitcoin, network: "mainnet" } }), "ok ok ok failed"],
  ["block, removed", () => ({ bitcoin: null }), "ok ok ok unchecked"],
  ["schema", () => ({ schema: "chirograph-bundle-v2" }), "failed failed failed failed"],
])("a changed %s", async (_, change, expected) => {
  const changed = { ...bundle, ...change(bundle) };
  expect(await results(changed, auditor)).toBe(expected);
  expect((await verifyBundle(JSON.stringify(changed), auditor)).block).toBeNull();
});

test("an older batch's proof cannot be borrowed, whole or spliced", async () => {
  const earlier = { ...auditor, block: log.blockOf(older) };
  expect(await results({ ...bundle, ots: older.ots, bitcoin: older.bitcoin }, earlier)).toBe(
    "ok ok ok failed",
  );
  expect(
    await results(
      {
        ...bundle,
        ots: older.ots,
        bitcoin: older.bitcoin,
        log: { ...bundle.log, checkpoint: older.log.checkpoint },
      },
      earlier,
    ),
  ).toBe("ok failed unchecked failed");
});

test("a true block of that height, which the proof does not reach, dates nothing", async () => {
  const bitcoin = { ...older.bitcoin, height: bundle.bitcoin.height };
  const block = { ...log.blockOf(older), height: bitcoin.height };
  expect(await results({ ...bundle, bitcoin }, { ...auditor, block })).toBe("ok ok ok failed");
});

test("a note made to fit cannot pass what the intake would not file", async () => {
  const checksOf = async (record, edit = (note) => note) => {
    const note = edit({ ...JSON.parse(older.note), sha256: sha256Hex(record) });
    const changed = { ...older, record, note: JSON.stringify(note) };
    return (await verifyBundle(JSON.stringify(changed), { keys })).checks;
  };
  const failing = (why) => ({ result: "failed", why: expect.stringContaining(why) });
  expect(await checksOf(older.record)).toMatchObject({
    signatures: { result: "ok" },
    domains: { result: "ok" },
  });
  expect((await checksOf(`${bundle.record}\n`)).signatures).toEqual(failing("canonical form"));

  const secondKey = { public_key: newAgent("x.example").signer.publicKey };
  const twice = (note) => ({ ...note, keys: [{ ...note.keys[0], ...secondKey }, ...note.keys] });
  expect((await checksOf(older.record, twice)).signatures).toEqual(failing("two keys under one name"));

  const moved = (text) => text.replace(buyer.keyUrl, "https://other.example/key.json");
  const record = JSON.parse(moved(older.record));
  record.signatures = [buyer, seller].map(({ domain, signer }) => ({
    domain,
    alg: "ed25519",
    signature: signer.sign(Buffer.from(canonicalForms(record).signed)).toString("base64"),
  }));
  expect(
    await checksOf(canonicalJson(record), (note) => JSON.parse(moved(JSON.stringify(note)))),
  ).toMatchObject({
    signatures: { result: "ok" },
    domains: failing("not on that domain"),
  });
});

test("a block that dates the record but not its checkpoint does not count", async () => {
  const { timestamp } = decodeProof(Buffer.from(bundle.ots, "base64"));
  const aside = pathOf(
    timestamp.message,
    [append(Buffer.of(1)), SHA256],
    (message) => log.chain.mine([message])[0],
  );
  const height = Math.max(...log.chain.headers.keys());
  const ots = Buffer.from(
    encodeProof({
      hash: "sha256",
      timestamp: graft(timestamp, aside),
    }),
  ).toString("base64");
  const changed = {
    ...bundle,
    ots,
    bitcoin: { network: "regtest", height, header: log.chain.headers.get(height).hex },
  };
  expect(await results(changed, { ...auditor, block: log.blockOf(changed) })).toBe("ok ok ok failed");
});

test("a self-made bundle for someone else's domains is never all ok", async () => {
  // The forger's own log, with the forger's keys under the same two domains.
  const impostors = parties.map(({ domain }) => newAgent(domain));
  const forger = testLog(impostors);
  const [fake] = await forger.anchor(await sampleAgreement(...impostors));
  const block = forger.blockOf(fake);
  expect(await results(fake, { block })).toBe("ok unchecked unchecked ok");
  expect(await results(fake, { block, logKey: log.logKey })).toBe("ok failed unchecked ok");
  expect(await results(fake, { block, keys })).toBe("ok unchecked failed ok");
  expect(
    await results({ ...fake, log: { ...fake.log, key: log.logKey } }, { block, logKey: log.logKey }),
  ).toBe("ok failed unchecked ok");
});

test("a receipt's bundle is checked the same way", async () => {
  const [filed] = await log.anchor(await issueReceipt(sampleReceipt(merchant), merchant));
  const given = (keysOf, origin = merchant.origin) => ({
    keys: { origin, document: JSON.stringify(keysOf.keys) },
  });
  expect(await results(filed, { logKey: log.logKey, block: log.blockOf(filed) })).toBe("ok ok ok ok");
  expect(await results(filed, given(merchant))).toBe("ok unchecked ok unchecked");
  expect(await results(filed, given(newMerchant("shop.example")))).toBe("ok unchecked failed unchecked");
  expect(await results(filed, given(merchant, "https://bank.example"))).toBe(
    "ok unchecked unchecked unchecked",
  );
  expect(await results({ ...filed, record: filed.record.replace("150.00", "950.00") }, {})).toBe(
    "failed failed unchecked failed",
  );
});

test("an offer stands only in a bundle that was filed by its time", async () => {
  const record = await sampleAgreement(...parties, { offer: offerBy(buyer, "2027-01-04T10:10:00Z") });
  async function filedAt(time) {
    const recorder = testLog(parties, { now: () => new Date(time) });
    const [filed] = await recorder.anchor(record);
    return results(filed, recorder.trust());
  }
  expect(await filedAt("2027-01-04T10:10:00.000Z")).toBe("ok ok ok ok");
  expect(await filedAt("2027-01-04T10:10:00.001Z")).toBe("ok failed unchecked ok");
  expect(await verify(record, { keys })).toMatchObject({
    result: "unchecked",
    checks: { domains: { result: "ok" }, log: { needs: { input: "bundle" } } },
  });
});
