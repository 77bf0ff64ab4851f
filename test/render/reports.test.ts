import { expect, test } from "vitest";
import { readJson } from "../../src/core/base/json.js";
import { sha256Hex } from "../../src/core/base/platform.js";
import { V1 } from "../../src/core/records/agreement/canonical.js";
import { describeAgreement } from "../../src/core/records/agreement/describe.js";
import { priceInWords } from "../../src/core/records/description.js";
import { issueReceipt } from "../../src/core/records/receipt/issue.js";
import { clientReport } from "../../src/render/html/client-report.js";
import { overview } from "../../src/render/html/record-content.js";
import { newAgent, newMerchant, sampleAgreement, sampleReceipt } from "../../src/sandbox/samples.js";
import { verify } from "../../src/verify/index.js";
import { auditedBy, newWitness, testLog } from "../support/bundles.js";
import { textOf } from "../support/pages.js";

const parties = [newAgent("buyer.example"), newAgent("seller.example")];
const merchant = newMerchant("shop.example");
const log = testLog([...parties, merchant]);
const reportOn = async (trust, files) => clientReport(await auditedBy(trust, files), "2027-03-01T12:00:00Z");

test("a client's report stands alone, puts the worst first, and says what was brought and what was not checked", async () => {
  const terms = {
    what: `<img src="https://elsewhere.example/x">${" long".repeat(50)} end`,
    amount: "12480.00",
  };
  const [genuine] = await log.anchor(await sampleAgreement(...parties, { schema: V1, terms }));
  const [undated] = await log.anchor(await sampleAgreement(...parties));
  const altered = { ...genuine, record: genuine.record.replace("12480.00", "92480.00") };
  const block = [log.blockOf(genuine), { height: 7, hash: "7".repeat(64) }];
  const report = await reportOn({ logKey: log.logKey, block }, { "<b>genuine": genuine, undated, altered });

  expect(report).not.toMatch(/<(script|img|b|a)[ >]/);
  expect(report).toContain("default-src &#39;none&#39;");
  const text = textOf(report);
  expect(text).toMatch(/1 March 2027.*3 files: 1 failed, 1 not fully checked, 1 verified.*Simulated chain/);
  expect(text).toMatch(
    /failed altered Claims: .*EUR 92,480\.00 claimed.* undated .*verified <b>genuine .*long end.*EUR 12,480\.00 ✓ ✓ ✓ ✓/,
  );
  expect(text).toContain("The time check was not completed for 1 file.");
  expect(text).toContain(`These blocks were not confirmed: ${undated.bitcoin.height}.`);
  expect(text).toContain(`The log key ${log.logKey}`);
  expect(text).toMatch(/Block 7 \S+ was unused.*does not establish that either party performed/);
});

test("it gives each record's hash, its cosigners and their quorum, and a receipt's state", async () => {
  const [north, south] = ["north", "south"].map(newWitness);
  const policy = `witness north ${north.key.text}\nwitness south ${south.key.text}\ngroup both all north south\nquorum both\n`;
  const [agreement, receipt] = await log.anchor(
    await sampleAgreement(...parties),
    await issueReceipt(sampleReceipt(merchant), merchant),
  );
  const files = {
    a: await log.witnessed(agreement, [north]),
    r: await log.witnessed(receipt, [north, south]),
  };
  const text = textOf(await reportOn({ ...log.trust(), policy }, files));
  expect(text).toMatch(
    new RegExp(`${sha256Hex(agreement.record)}.*cosigned by north; the quorum is not met`),
  );
  expect(text).toMatch(
    new RegExp(`state inquired record's hash ${sha256Hex(receipt.record)}.*north, south; the quorum is met`),
  );
});

test("it gives auditors no advice that is meant for signers", async () => {
  const record = await sampleAgreement(...parties);
  const files = [
    record.replace("48000", "4800"),
    JSON.stringify(JSON.parse(record), null, 1),
    record.replace('"money"', '"none"'),
    record,
  ];
  const keys = { [parties[0].keyUrl]: newAgent("x.example").signer.publicKey };
  const text = textOf(await reportOn({ keys }, files));
  for (const code of ["signature_invalid", "not_canonical", "terms_contradict_roles", "key_url_mismatch"])
    expect(text).toContain(code);
  expect(text).not.toMatch(/sign again|sign with|publish the|remove \/|use the canonical/i);
});

test("an amount that has a fee basis is never shown as the flat price", async () => {
  const record = await sampleAgreement(...parties, { terms: { fee_basis: "for each page" } });
  const { content } = await verify(record);
  expect([priceInWords(content.price), content.particulars]).toEqual([
    "EUR 480.00, subject to a fee basis",
    [["terms › fee basis", "for each page"]],
  ]);
});

test.each([
  ["buyer.example pays seller.example", /as payee\. What/, []],
  [{ from: "Buyer.example", to: "seller.example" }, /as payee\. What/, []],
  [
    "seller.example pays buyer.example",
    /terms contradict those roles.*seller.example pays/,
    ["terms › who pays whom"],
  ],
  [
    { from: "seller.example", to: "buyer.example" },
    /terms contradict those roles/,
    ["terms › who pays whom › from", "terms › who pays whom › to"],
  ],
  ["the translator pays the client", /Compare those roles.*the translator pays/, ["terms › who pays whom"]],
])("a v1 who_pays_whom of %j is compared with the roles", async (who_pays_whom, said, labels) => {
  const description = describeAgreement(
    readJson(await sampleAgreement(...parties, { schema: V1, terms: { who_pays_whom } })),
  );
  expect([
    textOf(`<main>${overview(description)}</main>`),
    description.particulars.map(([label]) => label),
  ]).toEqual([expect.stringMatching(said), labels]);
});

test("a report says when the disclosure page was not pinned", async () => {
  const notesOf = async (terms) => (await verify(await sampleAgreement(...parties, { terms }))).notes.join();
  expect(await notesOf({})).toContain("disclosure_url was not pinned");
  expect(await notesOf({ disclosure_sha256: sha256Hex("page") })).not.toContain("disclosure_url");
});

test("a clause is shown even if it has no spaces and stands in a member that reports leave out", async () => {
  const clause = "逾期每日罚款一百欧元";
  const draft = { ...JSON.parse(await sampleAgreement(...parties)), offer: { nonce: clause } };
  expect(describeAgreement(readJson(JSON.stringify(draft))).particulars).toContainEqual([
    "offer › nonce",
    clause,
  ]);
});
