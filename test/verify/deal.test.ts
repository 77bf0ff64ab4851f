import { describe, expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { readDraft } from "../../src/core/records/agreement/read-draft.js";
import { writeDealFile } from "../../src/core/records/bundle.js";
import { signStatement } from "../../src/core/records/statement/statement.js";
import { auditCsv } from "../../src/render/csv.js";
import { clientReport } from "../../src/render/html/client-report.js";
import { fileLines, reportLines, textOf } from "../../src/render/terminal.js";
import { newAgent, sampleAgreement } from "../../src/sandbox/samples.js";
import { verify } from "../../src/verify/index.js";
import { auditedBy, offerBy, testDeal, testLog } from "../support/bundles.js";
import { textOf as textOfPage } from "../support/pages.js";

const [buyer, seller, stranger] = ["buyer.example", "seller.example", "stranger.example"].map(newAgent);
const log = testLog([buyer, seller, stranger]);
const payment = { protocol: "x402", reference: "0xabc" };
const fileOf = (content) => [{ name: "manual.pdf", sha256: sha256Hex(content) }];

async function wholeDeal() {
  const deal = await testDeal(log, buyer, seller);
  await deal.amend({ terms: { amount_minor_units: 52_000, penalty: "EUR 10 a day" } });
  await deal.state(buyer, "paid", { payment });
  await deal.state(seller, "payment_received");
  await deal.state(seller, "delivered", { files: fileOf("the manual") });
  await deal.state(buyer, "disputed", { text: "Pages <b>12</b> to 15\u202e are missing." });
  return deal;
}
const [deal, other] = [await wholeDeal(), await wholeDeal()];
const check = (bundles, options) => verify(writeDealFile(bundles), { ...log.trust(), ...options });

test("a deal file verifies, and its timeline says who said what, by which block, and who confirms it", async () => {
  const report = await check(deal.bundles);
  expect(report).toMatchObject({
    result: "ok",
    evidence: "deal",
    canonical_sha256: sha256Hex(deal.bundles[0].record),
    content: { price: { amount: "520.00" } },
    block: log.blockOf(deal.bundles[1]),
  });
  expect(report.deal.timeline.map(({ type, standing, block }) => [type, standing, block.height])).toEqual(
    ["agreement", "amendment", "paid", "payment_received", "delivered", "disputed"].map((type, i) => [
      type,
      i < 4 ? "both" : "one_side",
      deal.bundles[i].bitcoin.height,
    ]),
  );

  const page = await clientReport(
    await auditedBy(log.trust(), { "d.json": writeDealFile(deal.bundles) }),
    "2027-01-01T00:00:00Z",
  );
  expect(page).not.toMatch(/<b>12|\u202e/);
  for (const text of [textOf(reportLines(report)), textOfPage(page)]) {
    expect(text).toMatch(/2\. buyer.example and seller.example amend.*EUR 520\.00.*EUR 10 a day/s);
    expect(text).toMatch(/3\. buyer.example states that it has paid ?\. Both sides confirm this: see step 4/);
    expect(text).toContain("x402 0xabc (declared, not verified)");
    expect(text).toMatch(
      /6\. buyer.example states that it disputes the deal ?\. This is one side's word.*<b>12/s,
    );
    expect(text).toContain("Statements by seller.example after its last one shown, step 5, may be missing");
    expect(text).toContain("Statements by buyer.example after its last one shown, step 6, may be missing");
  }
});

test("among many files, its statements are in the text and in the spreadsheet", async () => {
  const { files } = await auditedBy(log.trust(), { "d.json": writeDealFile(deal.bundles) });
  for (const text of [textOf(fileLines(files)), auditCsv(files)])
    expect(text).toMatch(/disputes the deal.*Pages <b>12/s);
});

test("a timeline whose keys nothing ties to the parties says so at every step", async () => {
  const text = textOf(reportLines(await verify(writeDealFile(deal.bundles))));
  expect(text.match(/Whose keys signed is not established/g)).toHaveLength(deal.bundles.length);
});

test("the recorder's clock cannot put an amendment before the one that it replaces", async () => {
  let filings = 0;
  const backwards = testLog([buyer, seller], { now: () => new Date(Date.now() - 60_000 * filings++) });
  const { bundles, amend, state } = await testDeal(backwards, buyer, seller);
  for (const amount_minor_units of [100, 200]) await amend({ terms: { amount_minor_units } });
  await state(seller, "delivered");
  await state(buyer, "rejected");
  const report = await verify(writeDealFile(bundles), backwards.trust());
  expect([report.content.price.amount, report.deal.timeline.map(({ address }) => address)]).toEqual([
    "2.00",
    bundles.map(({ record }) => sha256Hex(record)),
  ]);
});

test("its result is the worst of its bundles', and it lists every block that it needs", async () => {
  const {
    result,
    checks,
    deal: undated,
  } = await check(deal.bundles, { block: log.blockOf(deal.bundles[0]) });
  expect([result, checks.time.why, undated.timeline[1].block]).toEqual([
    "unchecked",
    expect.stringContaining(
      deal.bundles
        .slice(1)
        .map(({ bitcoin }) => bitcoin.height)
        .join(", "),
    ),
    null,
  ]);
  expect((await verify(writeDealFile(deal.bundles))).result).toBe("unchecked");
});

test("the auditor's file is the one that was delivered, or fails", async () => {
  expect((await check(deal.bundles, { file: "the manual" })).files).toMatchObject([
    { result: "ok", why: expect.stringContaining("seller.example stated it delivered, in step 5") },
  ]);
  expect((await check(deal.bundles, { file: "another manual" })).result).toBe("failed");
});

test("changing a bundle, swapping in another deal's, repeating one or dropping one that another names is never ok", async () => {
  const { bundles } = deal;
  const flipped = (text, at) => {
    const i = at % text.length;
    return text.slice(0, i) + (text[i] === "1" ? "2" : "1") + text.slice(i + 1);
  };
  const changes = [
    (bundle, at) => ({ record: flipped(bundle.record, at) }),
    (bundle, at) => ({ note: flipped(bundle.note, at) }),
    ({ log: entry }, at) => ({ log: { ...entry, index: entry.index + 1 + at } }),
    ({ log: entry }, at) => ({ log: { ...entry, checkpoint: flipped(entry.checkpoint, at) } }),
    ({ bitcoin }, at) => ({ bitcoin: { ...bitcoin, header: flipped(bitcoin.header, at) } }),
    () => ({ ots: null }),
  ];
  const tampered = bundles.flatMap((bundle, i) => [
    ...changes.map((change, j) => bundles.with(i, { ...bundle, ...change(bundle, 37 + 811 * i + 131 * j) })),
    bundles.with(i, other.bundles[i]),
    bundles.toSpliced(i + 1, 0, bundle),
    bundles.toSpliced(i + 1, 0, other.bundles[i]),
    // The last statement has read all the others, so every bundle but that one is named.
    ...(i < bundles.length - 1 ? [bundles.toSpliced(i, 1)] : []),
  ]);
  for (const changed of tampered) expect((await check(changed)).result).not.toBe("ok");
  expect((await check(bundles.slice(0, -1))).result).toBe("ok");
});

describe("records that a dishonest recorder filed do not make one deal", () => {
  const [agreement, amendment, paid] = deal.bundles.map(({ record }) => record);
  const [first, amended] = [agreement, amendment].map((text) => readDraft(text).signing_sha256);
  const statement = ({ domain, signer }, changes) =>
    signStatement(
      { agreement: amended, by: { domain }, type: "note", previous: null, seen: null, ...changes },
      signer,
    );
  const successor = (payee, changes) =>
    sampleAgreement(buyer, payee, { offer: offerBy(buyer), amends: amended, ...changes });

  test.each([
    ["not a party", () => statement(stranger)],
    ["the same place as another", () => statement(buyer)],
    ["not its own party's", () => statement(seller, { previous: sha256Hex(paid) })],
    ["not the other party's", () => statement(buyer, { previous: sha256Hex(paid), seen: sha256Hex(paid) })],
    ["on the same agreement", () => statement(seller, { agreement: first, seen: sha256Hex(paid) })],
    ["between other parties", () => successor(stranger)],
    ["another publication", () => successor(seller, { publication: "public" })],
    ["another bundle replaces too", () => successor(seller, { amends: first })],
  ])("%s", async (words, record) => {
    const report = await check(
      [...deal.bundles.slice(0, 3), ...(await log.anchor(await record()))],
      log.trust(),
    );
    expect([report.checks.deal, report.deal.timeline]).toEqual([
      { result: "failed", why: expect.stringContaining(words) },
      [],
    ]);
  });
});

test.each([
  [
    "a payment under another reference",
    [
      [buyer, "paid", { payment }],
      [seller, "payment_received", { payment: { ...payment, reference: "0xdef" } }],
    ],
    [undefined, undefined],
  ],
  [
    "a party's own acceptance",
    [
      [seller, "delivered"],
      [seller, "accepted"],
    ],
    [undefined, undefined],
  ],
  [
    "one receipt for two payments",
    [
      [buyer, "paid"],
      [buyer, "paid"],
      [seller, "payment_received"],
    ],
    [undefined, 4, 3],
  ],
  [
    "a delivery that the acceptance had not read",
    [
      [seller, "delivered", { files: fileOf("one") }],
      [seller, "delivered", { files: fileOf("two"), isUnread: true }],
      [buyer, "accepted"],
    ],
    [4, undefined, 2],
  ],
  [
    "a file named after the acceptance",
    [
      [buyer, "accepted"],
      [seller, "delivered", { files: fileOf("late") }],
    ],
    [undefined, undefined],
  ],
])("both sides do not confirm %s", async (_, statements, confirmations) => {
  const { bundles, state } = await testDeal(log, buyer, seller);
  for (const each of statements) await state(...each);
  const { timeline } = (await check(bundles)).deal;
  expect(timeline.slice(1).map(({ confirmed_with }) => confirmed_with)).toEqual(confirmations);
});

test.each([[[]], [[1]], [{}], [Array(2001).fill({})]])(
  "a file with no usable bundles fails (%#)",
  async (bundles) => {
    expect((await verify(JSON.stringify({ schema: "chirograph-deal-v1", bundles }))).result).toBe("failed");
  },
);
