// Nothing that the auditor's inputs contradict passes, and nothing genuine fails.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { canonicalForms, canonicalJson, V1 } from "../../src/core/records/agreement/canonical.js";
import {
  issueReceipt,
  verifyAgreement,
  verify as verifyAnything,
  verifyBundle,
  verifyReceipt,
} from "../../src/index.js";
import { newAgent, newMerchant, sampleAgreement, sampleReceipt } from "../../src/sandbox/samples.js";
import { newWitness, testLog } from "../support/bundles.js";
import { handedOver } from "../support/succession.js";

const [buyer, seller, stranger] = ["buyer.example", "seller.example", "stranger.example"].map(newAgent);
const merchant = newMerchant("shop.example");
const log = testLog([buyer, seller, merchant]);
const [first] = await log.anchor(await sampleAgreement(buyer, seller));
const [agreement, v1, receipt] = await log.anchor(
  await sampleAgreement(buyer, seller),
  await sampleAgreement(buyer, seller, { schema: V1 }),
  await issueReceipt(sampleReceipt(merchant), merchant),
);
const trusted = { logKey: log.logKey, block: log.blockOf(agreement) };
const keys = { [buyer.keyUrl]: buyer.signer.publicKey, [seller.keyUrl]: seller.signer.publicKey };
const issuerKeys = (...listed) => ({
  origin: merchant.origin,
  document: JSON.stringify({ spec_version: "0.1", keys: listed }),
});
const [issuerKey] = merchant.keys.keys;
const [CONDUCT, CARD] = ["conduct of seller.example", "agent card of seller.example"];
const TERMS = "The planning fee is credited against the final price.\n";

const verify = (bundle, options) => verifyBundle(JSON.stringify(bundle), { ...trusted, ...options });
/** In the order signatures, log, domains, time. */
const results = async (bundle, options) =>
  Object.values((await verify(bundle, options)).checks)
    .map(({ result }) => result)
    .join(" ");

test("an issuer's document that lacks the signing kid fails the domains check", async () => {
  const other = { kid: "other", alg: "ed25519", pub: stranger.signer.publicKey };
  expect(await results(receipt, { keys: issuerKeys(other, issuerKey) })).toBe("ok ok ok ok");
  expect(await results(receipt, { keys: issuerKeys(other) })).toBe("ok ok failed ok");
  expect(await results(receipt, { keys: issuerKeys({ ...issuerKey, kid: "renamed" }) })).toBe(
    "ok ok failed ok",
  );
});

test("blocks that disagree are the auditor's mistake, in whatever order they are given", async () => {
  const wrong = { ...trusted.block, hash: "0".repeat(64) };
  expect(await results(agreement, { block: [trusted.block, log.blockOf(first)] })).toBe("ok ok ok ok");
  expect(await results(agreement, { block: [wrong, trusted.block] })).toBe("ok ok ok unchecked");
  expect(await results(agreement, { block: [trusted.block, wrong] })).toBe("ok ok ok unchecked");
});

test("an input that says nothing about the record is named, and changes no verdict", async () => {
  const mistyped = "https://buyer.example/.wellknown/agreement-key.json";
  const otherLog = testLog([]).logKey;
  const report = await verify(agreement, {
    keys: { [mistyped]: buyer.signer.publicKey },
    logKey: [otherLog, log.logKey],
    block: [log.blockOf(first), trusted.block],
    terms: TERMS,
  });
  expect([report.verdict, report.unused]).toEqual([
    "ok",
    [mistyped, otherLog, `Block ${first.bitcoin.height}`, "terms[0]"].map((name) =>
      expect.stringContaining(name),
    ),
  ]);
  expect(await verify(receipt, { keys, conduct: CONDUCT })).toMatchObject({
    verdict: "ok",
    unused: { length: 3 },
  });
  expect(await verify(agreement, { keys: issuerKeys(issuerKey) })).toMatchObject({
    verdict: "ok",
    unused: { length: 1 },
  });
  expect((await verify(agreement, { keys, conduct: CONDUCT })).unused).toEqual([]);
  expect(
    (await verifyAgreement(agreement.record, { keys: { ...keys, [mistyped]: buyer.signer.publicKey } }))
      .unused,
  ).toEqual([expect.stringContaining(mistyped)]);
});

test.each([
  ["logKey", "nonsense", "ok unchecked unchecked ok"],
  ["policy", "quorum nobody\n", "ok unchecked unchecked ok"],
  [
    "keys",
    { [buyer.keyUrl]: Buffer.from(buyer.signer.publicKey, "base64").toString("hex") },
    "ok ok unchecked ok",
  ],
  ["keys", { origin: merchant.origin, document: "{,}" }, "ok ok unchecked ok"],
  ["block", { height: "102", hash: "abc" }, "ok ok ok unchecked"],
  ["policy", 5, "ok unchecked unchecked ok"],
  ["conduct", { parsed: true }, "ok ok ok ok unchecked"],
  ["anchoredBlock", "", "ok ok unchecked ok"],
])("a %s option that cannot be read is blamed, and the bundle is not", async (name, value, expected) => {
  expect(await results(agreement, { [name]: value })).toBe(expected);
  expect(JSON.stringify((await verify(agreement, { [name]: value })).checks)).toContain(
    `The ${name} option cannot be read`,
  );
});

test("no report of the library's names a flag or a command", async () => {
  const reports = [
    await verifyBundle(JSON.stringify(receipt)),
    await verify({ ...agreement, bitcoin: null }),
    await verifyAgreement(JSON.stringify(JSON.parse(agreement.record), null, 1)),
  ];
  expect(JSON.stringify(reports)).not.toMatch(/ --\w|`chirograph /);
});

test("offline, a receipt's report says that other versions were not looked for", async () => {
  expect((await verify(receipt)).does_not_establish.join()).toContain(
    "contradicting versions of this record were not looked for",
  );
});

describe("a key that was retired after filing", () => {
  const { height } = agreement.bitcoin;
  const today = (changes) => ({ keys: { ...keys, [seller.keyUrl]: handedOver(seller, stranger, changes) } });

  test("is attributed, by the block that the auditor confirmed", async () => {
    const report = await verify(agreement, today({ effective_block: height + 1, reason: "compromise" }));
    expect([report.verdict, report.report.findings.map(({ code }) => code)]).toEqual([
      "ok",
      ["key_rotated_attributable", "key_later_compromised"],
    ]);
  });

  test("is not attributed by the bundle's own claim of a block, nor by a block that is too late", async () => {
    expect(await results(agreement, { ...today({ effective_block: height + 1 }), block: [] })).toBe(
      "ok ok unchecked unchecked",
    );
    expect(await results(agreement, today({ effective_block: height }))).toBe("ok ok unchecked ok");
  });

  test("fails with a broken chain, and when the record is younger than the handover", async () => {
    expect(await results(agreement, today({ effective_block: height + 1, signers: ["new"] }))).toBe(
      "ok ok failed ok",
    );
    const lower_bound = { kind: "bitcoin_block", ...trusted.block };
    const [late] = await log.anchor(await sampleAgreement(buyer, seller, { lower_bound }));
    expect(await results(late, { ...today({ effective_block: height }), block: log.blockOf(late) })).toBe(
      "ok ok failed ok",
    );
  });
});

describe("pinned files", () => {
  const holding = (...files) => ({
    ...agreement,
    pinned: Object.fromEntries(files.map((file) => [sha256Hex(file), btoa(file)])),
  });

  test("each pin is reported as held or not", async () => {
    const { verdict, pinned } = await verify(holding(CONDUCT, CARD));
    expect([verdict, pinned.map(({ what, by, held }) => `${what} ${by} ${held}`)]).toEqual([
      "ok",
      [
        "conduct_record buyer.example true",
        "agent_card buyer.example false",
        "conduct_record seller.example false",
        "agent_card seller.example true",
      ],
    ]);
  });

  test.each([
    ["does not match", { [sha256Hex(CONDUCT)]: btoa("a kinder record") }],
    ["is not Base64", { [sha256Hex(CONDUCT)]: "?" }],
    ["is not pinned", holding("a side letter").pinned],
    ["is not text", { [sha256Hex(CONDUCT)]: 1 }],
  ])("one that %s fails the signatures check", async (_, pinned) => {
    expect(await results({ ...agreement, pinned })).toBe("failed ok unchecked ok");
  });

  test("the auditor's own copies are compared, also inside a saved wrapper", async () => {
    const wrappers = [{ record_canonical: CONDUCT }, { record: { record_canonical: CONDUCT } }].map(
      (each) => `\uFEFF${JSON.stringify(each, null, 2)}`,
    );
    const { verdict, files } = await verify(agreement, {
      conduct: [CONDUCT, ...wrappers],
      card: Buffer.from(CARD),
    });
    expect([verdict, files.map(({ pinned_by }) => pinned_by.join())]).toEqual([
      "ok",
      [...Array(3).fill("buyer.example"), "seller.example"],
    ]);
    expect((await verify(agreement, { card: CONDUCT })).verdict).toBe("failed");
    expect(
      (
        await verifyReceipt(receipt.record, { keys: issuerKeys(issuerKey), terms: [TERMS, "other"] })
      ).files.map(({ result }) => result),
    ).toEqual(["ok", "failed"]);
  });

  test("a pin in a record that was altered vouches for nothing", async () => {
    const altered = agreement.record.replace("40-page", "90-page");
    expect((await verifyAgreement(altered, { conduct: CONDUCT })).files).toMatchObject([
      { result: "unchecked" },
    ]);
  });
});

test("a lower bound is a finding until its block is confirmed, and then dates the record from both ends", async () => {
  const earlier = log.blockOf(first);
  const bounded = (block) =>
    sampleAgreement(buyer, seller, { lower_bound: { kind: "bitcoin_block", ...block } });
  const [honest, lying] = await log.anchor(
    await bounded(earlier),
    await bounded({ ...earlier, hash: "1".repeat(64) }),
  );
  const own = log.blockOf(honest);
  const findings = ({ report }) => report.findings.map(({ code }) => code);
  expect(findings(await verify(honest, { block: own }))).toEqual(["lower_bound_unchecked"]);
  const report = await verify(honest, { block: [own, earlier] });
  expect([report.verdict, findings(report), report.unused, report.checks.time.why]).toEqual([
    "ok",
    [],
    [],
    expect.stringContaining(`signed after block ${earlier.height} and by block ${own.height}`),
  ]);
  expect(await results(lying, { block: [own, earlier] })).toBe("ok ok ok failed");
  expect(findings(await verify(lying, { block: [own, earlier] }))).toEqual([]);

  const [impossible] = await log.anchor(await bounded({ ...earlier, height: 900_000 }));
  expect((await verify(impossible, { block: log.blockOf(impossible) })).checks.time.why).toContain(
    "lower_bound cannot be true",
  );
});

test("a record that a later release's rules let in is not failed by ours, unless a signature is wrong", async () => {
  const record = { ...JSON.parse(agreement.record), agreement_id: "a spelling of the future" };
  const signedAs = (text) =>
    canonicalJson({
      ...record,
      signatures: [buyer, seller].map(({ domain, signer }) => ({
        domain,
        alg: "ed25519",
        signature: signer.sign(Buffer.from(text)).toString("base64"),
      })),
    });
  const signatureResults = async (rules) => {
    const bundles = await testLog([buyer, seller], { rules }).anchor(
      signedAs(canonicalForms(record).signed),
      signedAs("other bytes"),
    );
    return Promise.all(bundles.map(async (bundle) => (await verify(bundle)).checks.signatures.result));
  };
  expect(await signatureResults("9.0.0")).toEqual(["unchecked", "failed"]);
  expect(await signatureResults("0.1.0")).toEqual(["failed", "failed"]);
});

describe("changing any one input to a contradicting value never leaves the verdict ok", async () => {
  const witness = newWitness("alder");
  const policyOf = ({ key }) => `witness alder ${key.text}\nquorum alder\n`;
  const strangers = Array.from({ length: 4 }, () => newAgent("x.example").signer.publicKey);
  const anyKey = fc.oneof(
    fc.constantFrom(...strangers),
    fc.base64String({ minLength: 44, maxLength: 44 }),
    fc.string(),
  );
  const otherThan = (text) =>
    fc
      .tuple(fc.nat(text.length - 1), fc.constantFrom(..."0123456789abcdef"))
      .map(([at, digit]) => text.slice(0, at) + digit + text.slice(at + 1))
      .filter((changed) => changed !== text);
  const { height, hash } = trusted.block;
  const wrongBlock = fc.oneof(
    otherThan(hash).map((other) => ({ height, hash: other })),
    fc
      .nat(2000)
      .filter((other) => other !== height)
      .map((other) => ({ height: other, hash })),
  );
  const common = [
    otherThan(log.logKey).map((logKey) => ({ logKey })),
    fc
      .oneof(
        fc.constant(testLog([]).logKey),
        fc.nat(height - 1).map((last) => `${log.logKey}@${last}`),
      )
      .map((logKey) => ({ logKey })),
    fc
      .tuple(wrongBlock, fc.nat(2))
      .map(([wrong, place]) => ({ block: [[wrong], [wrong, trusted.block], [trusted.block, wrong]][place] })),
    fc.constant({ policy: policyOf(newWitness("alder")) }),
  ];
  const partyKey = fc
    .tuple(fc.constantFrom(buyer, seller), anyKey, fc.boolean())
    .map(([{ keyUrl }, key, isAlone]) => ({ keys: { ...(isAlone ? {} : keys), [keyUrl]: key } }));
  const forAgreements = [partyKey, otherThan(CONDUCT).map((conduct) => ({ conduct }))];

  test.each([
    [
      "a v1.1 agreement",
      agreement,
      { keys, conduct: CONDUCT, card: CARD },
      [...forAgreements, otherThan(CARD).map((card) => ({ card }))],
    ],
    ["a v1 agreement", v1, { keys, conduct: CONDUCT }, forAgreements],
    [
      "a receipt",
      receipt,
      { keys: issuerKeys(issuerKey), terms: TERMS },
      [
        anyKey.map((pub) => ({ keys: issuerKeys({ ...issuerKey, pub }) })),
        otherThan(issuerKey.kid).map((kid) => ({ keys: issuerKeys({ ...issuerKey, kid }) })),
        otherThan(TERMS).map((terms) => ({ terms })),
      ],
    ],
  ])("%s", async (_, plain, own, changes) => {
    const bundle = await log.witnessed(plain, [witness]);
    const truth = { ...own, policy: policyOf(witness) };
    expect(await verify(bundle, truth)).toMatchObject({ verdict: "ok", unused: [] });
    const holds = async (change) => {
      expect((await verify(bundle, { ...truth, ...change })).verdict).not.toBe("ok");
    };
    for (const change of [...common, ...changes])
      await fc.assert(fc.asyncProperty(change, holds), { seed: 20_261_226, numRuns: 12 });
  });
});

test.each([
  ["a picture", Uint8Array.of(0x89, ...Buffer.from("PNG")), "It is a picture"],
  ["an empty file", "", "It is empty"],
  ["a record that is cut short", agreement.record.slice(0, 900), "cut short"],
  ["a bundle that is cut short", JSON.stringify(agreement).slice(0, -20), "cut short"],
  ["a key set", JSON.stringify(keys), "It holds keys"],
  ["an issuer's key document", JSON.stringify(merchant.keys), "It holds keys"],
  ["a web page", "<!doctype html><title>Sign in</title>", "It is a web page"],
  ["UTF-16", Buffer.from(`\uFEFF${agreement.record}`, "utf16le"), "UTF-8"],
])("%s fails, with nothing said of any record", async (_, content, cause) => {
  const { result, nothing_checked, checks } = await verifyAnything(content, trusted);
  expect([result, nothing_checked, Object.keys(checks)]).toEqual([
    "failed",
    expect.stringContaining(cause),
    ["file"],
  ]);
});

test.each([
  ["base64url", (key) => key.toString("base64url")],
  ["SPKI", (key) => Buffer.concat([Buffer.from("302a300506032b6570032100", "hex"), key]).toString("base64")],
  ["line feed", (key) => `${key.toString("base64")}\n`],
])("a key's misspelling is named (%s), and passes under no verdict", async (cause, spell) => {
  const misspelt = { [buyer.keyUrl]: spell(Buffer.from(buyer.signer.publicKey, "base64")) };
  const { verdict, checks } = await verifyAgreement(agreement.record, { keys: misspelt });
  expect([verdict, checks.domains.why]).toEqual(["incomplete", expect.stringContaining(cause)]);
});

test("a receipt gets no state for a time that cannot be read", async () => {
  const { verdict, state, checks } = await verifyReceipt(receipt.record, {
    keys: issuerKeys(issuerKey),
    now: "soon",
  });
  expect([verdict, state, checks.domains.result]).toEqual(["incomplete", undefined, "ok"]);
});
