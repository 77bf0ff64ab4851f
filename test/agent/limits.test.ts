import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { canonicalJson, V1 } from "../../src/core/records/agreement/canonical.js";
import { draftAgreement, signAgreement } from "../../src/index.js";
import { newAgent, sampleDescription } from "../../src/sandbox/samples.js";
import { inSeconds } from "../support/feeds.js";
import { failureOf, partyForTest, termsFor } from "../support/parties.js";
import { forTest } from "../support/world.js";
import { dealWorldForFile, startDealWorld } from "./deal-world.js";

const world = dealWorldForFile();

const limitsOf = (changes = {}) => ({
  counterparties: "any",
  roles: ["payer", "payee"],
  currencies: { EUR: { each: "50", per_day: "100.00" } },
  ...changes,
});

/** A party with limits, and drafts for it to sign as the payer of seller.example. */
async function payer(changes, options) {
  const party = await partyForTest(world, { limits: limitsOf(changes), ...options });
  const own = { ...newAgent(party.domain), signer: party.signer };
  const offer = { file_by: inSeconds(600), opened_by: party.domain };
  const draft = (terms, more = {}, other = world.seller) =>
    draftAgreement(sampleDescription(own, other, { terms, offer, ...more }));
  return { party, draft };
}
const signs = (party, text) =>
  party.sign(text).then(
    () => true,
    (error) => (error.code === "limit_reached" ? false : error),
  );

test("what is not listed, or has no amount that can be read, is refused", async () => {
  const { party, draft: unlisted } = await payer({
    counterparties: ["Seller.Example"],
    roles: ["payer"],
    publication: ["private"],
    allow_terms: ["purchase_order"],
  });
  const draft = (terms, more, other) => unlisted(terms, { publication: "private", ...more }, other);
  const fine = termsFor(10);
  const edited = (change) => {
    const record = JSON.parse(draft(fine));
    change(record);
    return canonicalJson(record);
  };
  const cases = [
    [draft(fine, {}, world.buyer), "not a listed counterparty"],
    [draft(fine, {}, newAgent("shop.seller.example")), "not a listed counterparty"],
    [
      draftAgreement(
        sampleDescription(world.seller, { ...newAgent(party.domain), signer: party.signer }, { terms: fine }),
      ),
      "the role payee",
    ],
    [draft(termsFor(10, { currency: "USD" })), "the currency USD"],
    [draft(termsFor(50.01)), "It is EUR 50.01, and the limit is EUR 50."],
    [draft(termsFor(0.51, { minor_unit_scale: 0 })), "It is EUR 51,"],
    [draft(termsFor(0, { amount_minor_units: 500_001, minor_unit_scale: 4 })), "It is EUR 50.0001,"],
    [draft(termsFor(10, { amount_minor_units: undefined, fee_basis: "per page" })), "no fixed amount"],
    [draft(termsFor(10, { fee_basis: "and EUR 900 a page" })), "no fixed amount"],
    [draft(termsFor(10, { amount: "9000" })), "/terms/amount"],
    [edited((record) => Object.assign(record, { side_letter: "exclusive" })), "/side_letter"],
    [edited((record) => Object.assign(record.parties[0], { guarantees: "all" })), "/parties/0/guarantees"],
    [edited((record) => Object.assign(record, { publication: { penalty: 9000 } })), "/publication"],
    [edited((record) => record.establishes.push("that the payer owes a penalty")), "/establishes/2"],
    [
      edited((record) => record.does_not_establish.unshift("that the price is final")),
      "/does_not_establish/0",
    ],
    [edited((record) => Object.assign(record.recorder.fee, { currency: "and a penalty" })), "cannot be read"],
    [edited((record) => Object.assign(record.offer, { penalty: 1 })), "/offer/penalty"],
    [edited((record) => Object.assign(record, { purchase_order: "7" })), "/purchase_order"],
    [draft(fine, { offer: undefined }), "only to a record that ends"],
    [draft(fine, { offer: { file_by: inSeconds(31 * 86_400), opened_by: party.domain } }), "30 days"],
    [unlisted(fine), 'the publication "unlisted"'],
    [draft(fine, { publication: "public" }), 'the publication "public"'],
    [
      draft(fine, {
        recorder_fee: { basis: "flat", amount: "9000" },
        record_paid_by: party.domain.toUpperCase(),
      }),
      "recorder's fee",
    ],
    [draft(fine, { recorder: "other.example" }), "does not accept the recorder"],
    [draft({ amount: "10.00" }, { schema: V1, offer: undefined }), "only records whose schema"],
    [draft(fine, {}, newAgent("seller.example")), "not the one that seller.example publishes"],
  ];
  for (const [text, why] of cases) await expect(party.sign(text), why).rejects.toThrow(why);
  // None of those was counted.
  expect([
    await signs(party, draft(termsFor(50, { purchase_order: "7" }))),
    await signs(party, draft(termsFor(50))),
  ]).toEqual([true, true]);
});

test("the totals are exact, hold under simultaneous calls and a restart, and count a record once", async () => {
  const currencies = { EUR: { each: "1", per_day: "0.3" } };
  const { party, draft } = await payer({ currencies });
  const { domain, signer, folder } = party;
  const twin = await partyForTest(world, { domain, signer, folder, limits: limitsOf({ currencies }) });
  const drafts = Array.from({ length: 10 }, () => draft(termsFor(0.1)));
  const signed = await Promise.all(drafts.map((text, i) => signs(i % 2 ? party : twin, text)));
  expect(signed.filter((each) => each === true).length).toBe(3);

  const restarted = await party.restart();
  expect(await Promise.all(drafts.map((text) => signs(restarted, text)))).toEqual(signed);
  expect((await restarted.budget()).currencies.EUR).toMatchObject({ open: "0.30", left_today: "0.00" });
});

test("neither an empty folder nor a clock that runs ahead is a fresh budget, and the month has its own limit", async () => {
  const seller = await partyForTest(world);
  const { party } = await payer({ currencies: { EUR: { each: "50", per_day: "100", per_month: "60" } } });
  await party.propose(party.order(seller, termsFor(40)));
  await party.close();
  rmSync(party.folder, { recursive: true });
  const later = await party.restart({ now: () => new Date(Date.now() + 40 * 86_400_000) });
  const error = await failureOf(later.propose(party.order(seller, termsFor(21))));
  expect([error.code, error.offer, error.reason]).toEqual([
    "limit_reached",
    null,
    expect.stringContaining("month"),
  ]);
  expect((await later.budget()).currencies.EUR).toEqual({
    each: "50",
    per_day: "100",
    per_month: "60",
    open: "0.00",
    spent_today: "40.00",
    spent_this_month: "40.00",
    left_today: "60.00",
    left_this_month: "20.00",
  });
});

test("nothing is signed under limits by a ledger that is damaged, or has never read its feed", async () => {
  const { party, draft } = await payer({}, { server: `${world.url}/nowhere` });
  await expect(party.sign(draft(termsFor(1)))).rejects.toThrow("Could not read the feed");
  await party.close();
  writeFileSync(join(party.folder, party.domain, "ledger.sqlite"), "damaged".repeat(1000));
  await expect(party.restart()).rejects.toThrow("ledger.sqlite cannot be used");
});

test("the feed of another recorder is not taken for the party's own", async () => {
  const other = await forTest(startDealWorld({ RECORDER_DOMAIN: "other.example" }));
  const [buyer, seller] = [await partyForTest(other, { limits: limitsOf() }), await partyForTest(other)];
  await expect(buyer.propose(buyer.order(seller, termsFor(1)))).rejects.toThrow(
    "recorder is records.example, but its server is that of other.example",
  );
  expect(seller.asked).toEqual([]);
});

test("a declined offer still counts, and a domain that is not listed is never contacted", async () => {
  const seller = await partyForTest(world, { decide: () => false });
  const { party } = await payer({ counterparties: [seller.domain] });
  for (const why of ["declined", "declined", "day's total"])
    await expect(party.propose(party.order(seller, termsFor(40)))).rejects.toThrow(why);
  await expect(party.propose(party.order({ domain: "secret.example" }))).rejects.toThrow("not a listed");
  expect([seller.asked.length, world.sandbox.keyHost.requests.has("secret.example")]).toEqual([2, false]);
});

test("a receiver asks decide only within its limits, counts only what it signs, and gives no figure away", async () => {
  const buyer = await partyForTest(world);
  const seller = await partyForTest(world, {
    limits: limitsOf(),
    decide: ({ terms }) => terms.what !== "no",
  });
  const offer = async (terms) =>
    (await signAgreement(await buyer.draft(buyer.order(seller, terms)), buyer.signer)).text;
  for (const terms of [termsFor(51), termsFor(1, { penalty: "EUR 9000" })])
    expect(await seller.reply(await offer(terms))).toEqual({
      outcome: "declined",
      reason: expect.stringMatching(/^\D+$/),
    });
  expect(seller.asked).toEqual([]);
  await seller.reply(await offer(termsFor(50, { what: "no" })));

  const offers = await Promise.all([1, 2, 3, 4].map(() => offer(termsFor(50))));
  const replies = await Promise.all([...offers, ...offers].map((text) => seller.reply(text)));
  expect(replies.filter(({ outcome }) => outcome === "signed").length).toBe(4);
  expect(replies.slice(4)).toEqual(replies.slice(0, 4));
});

test("peers agree on no money, if that role is listed", async () => {
  const limits = limitsOf({ roles: ["peer"], currencies: {} });
  const [a, b] = [await partyForTest(world, { limits }), await partyForTest(world, { limits })];
  const terms = { what: "Swap link lists", disclosure_url: "https://a.example/terms" };
  const { report } = await a.propose({ to: b.domain, role: "peer", terms });
  expect([report.checks.signatures.result, b.asked[0].price]).toEqual(["ok", null]);
});
