// What shows only when files are compared with each other.
import { expect, test, vi } from "vitest";
import { usableKey } from "../../src/core/base/ed25519.js";
import { V1 } from "../../src/core/records/agreement/canonical.js";
import { appendEvent, issueReceipt } from "../../src/core/records/receipt/issue.js";
import { newAgent, newMerchant, sampleAgreement, sampleReceipt } from "../../src/sandbox/samples.js";
import { requireTrust } from "../../src/verify/trust.js";
import { examine } from "../../src/verify/verify.js";
import { auditedBy, newWitness, offerBy, testLog } from "../support/bundles.js";
import { recordMaker, withSignaturesSwapped } from "../support/records.js";

const parties = ["buyer.example", "seller.example"].map(newAgent);
const merchant = newMerchant("shop.example");
const publishers = [...parties, merchant];
const nextRecord = recordMaker(...parties);
const records = (count) => Array.from({ length: count }, nextRecord);

/** The audit's result, its findings, and each file's result. They are the same in the opposite order. */
async function outcomeOf(log, files, trust = log.trust()) {
  const [audit, reversed] = await Promise.all(
    [Object.entries(files), Object.entries(files).reverse()].map((entries) =>
      auditedBy(trust, Object.fromEntries(entries.map(([name, file]) => [`file ${name}`, file]))),
    ),
  );
  expect({ ...reversed, files: reversed.files.toReversed() }).toEqual(audit);
  return [
    audit.result,
    audit.findings.map(({ code }) => code),
    audit.files.map(({ result }) => result).join(" "),
  ];
}

test("the same agreement twice is reported, whatever the order of its signatures", async () => {
  const log = testLog(publishers);
  const record = nextRecord();
  expect(await outcomeOf(log, await log.anchor(record, withSignaturesSwapped(record)))).toEqual([
    "ok",
    ["same_record"],
    "ok ok",
  ]);
});

test("a record passes through its bundle, and only through one that is in the trusted log", async () => {
  const log = testLog(publishers);
  const texts = [
    await sampleAgreement(...parties, { schema: V1 }),
    await sampleAgreement(...parties, { offer: offerBy(parties[0]) }),
  ];
  const bundles = await log.anchor(...texts);
  expect(await outcomeOf(log, [...texts, ...bundles])).toEqual(["ok", [], "ok ok ok ok"]);
  expect(await outcomeOf(log, [...texts, bundles[0]])).toEqual(["unchecked", [], "ok unchecked ok"]);
  const forged = await testLog(publishers, { chain: log.chain }).anchor(texts[1]);
  expect(await outcomeOf(log, [texts[1], ...forged])).toEqual(["failed", [], "unchecked failed"]);
  expect(await outcomeOf(log, [texts[1], ...forged], {})).toEqual(["unchecked", [], "unchecked unchecked"]);
});

test("every receipt that another contradicts fails, and one that they all extend does not", async () => {
  const log = testLog(publishers);
  const start = await issueReceipt(sampleReceipt(merchant), merchant);
  const add = (text, type, by) => appendEvent(text, { type: `commitment.${type}`, detail: { by } }, merchant);
  const byCard = await add(start, "charged", "card");
  const bundles = await log.anchor(
    start,
    byCard,
    await add(byCard, "reserved", "card"),
    await add(start, "charged", "transfer"),
  );
  expect(await outcomeOf(log, bundles)).toEqual(["failed", ["versions_conflict"], "ok failed failed failed"]);
});

test("two checkpoints that cannot both be true are found, even of different sizes", async () => {
  const log = testLog(publishers);
  const honest = await log.anchor(...records(5));
  const forked = await testLog(publishers, log).anchor(...records(7));
  expect(await outcomeOf(log, [honest[0], honest[1], forked[6]])).toEqual([
    "failed",
    ["checkpoints_conflict"],
    "failed failed failed",
  ]);

  const [impostor] = await testLog(publishers, { chain: log.chain }).anchor(nextRecord());
  const grown = [];
  for (const count of [1, 2, 3, 1, 4]) grown.push(...(await log.anchor(...records(count))));
  expect(await outcomeOf(log, [impostor, ...honest, ...grown])).toEqual([
    "failed",
    [],
    `failed${" ok".repeat(16)}`,
  ]);
});

test("an input counts for the files that it is about, and is unused only if there is none", async () => {
  const log = testLog(publishers);
  const other = newMerchant("other.example");
  const bundles = await log.anchor(nextRecord(), await issueReceipt(sampleReceipt(merchant), merchant));
  const { result, unused } = await auditedBy(
    {
      ...log.trust(),
      keys: { origin: other.origin, document: JSON.stringify(other.keys) },
      conduct: ["conduct of seller.example", { name: "stray", content: "another" }],
    },
    bundles,
  );
  expect([result, unused]).toEqual([
    "ok",
    ["other.example", "stray"].map((name) => expect.stringContaining(name)),
  ]);
});

test("a checkpoint that bundles share is verified once, and a forged copy of it is still caught", async () => {
  const log = testLog(publishers);
  const bundles = await log.anchor(...records(4));
  const { checkpoint } = bundles[3].log;
  bundles[3].log.checkpoint =
    checkpoint.slice(0, -20) + (checkpoint.at(-20) === "a" ? "b" : "a") + checkpoint.slice(-19);
  const ofTheLog = vi.spyOn(usableKey(log.signer.publicKey), "verify");
  const trust = requireTrust(log.trust());
  const results = [];
  for (const bundle of bundles) results.push((await examine(JSON.stringify(bundle), trust)).report.result);
  expect([results, ofTheLog.mock.calls.length]).toEqual([["ok", "ok", "ok", "failed"], 2]);
});

test("cosignatures that bundles share count for each, and a forged copy of them fails alone", async () => {
  const [log, witness] = [testLog(publishers), newWitness("alder")];
  const bundles = await Promise.all(
    (await log.anchor(...records(3))).map((each) => log.witnessed(each, [witness])),
  );
  const forger = { ...witness, signer: newWitness("alder").signer };
  bundles[1] = await log.witnessed(bundles[1], [forger]);
  const policy = `witness alder ${witness.key.text}\nquorum alder\n`;
  expect(await outcomeOf(log, bundles, { ...log.trust(), policy })).toEqual(["failed", [], "ok failed ok"]);
});
