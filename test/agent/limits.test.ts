import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { canonicalJson, V1 } from "../../src/core/records/agreement/canonical.js";
import { draftAgreement, signAgreement } from "../../src/index.js";
import { newAgent, sampleDescription } from "../../src/sandbox/samples.js";
import { partyForTest, termsFor } from "../support/parties.js";
import { startWorld } from "../support/world.js";

let world;
beforeAll(async () => {
  world = await startWorld();
});
afterAll(() => world.close());

const limitsOf = (changes = {}) => ({
  counterparties: "any",
  roles: ["payer", "payee"],
  currencies: { EUR: { each: "50", per_day: "100.00" } },
  ...changes,
});
const NOON = () => new Date("2030-01-01T12:00:00Z");

/** A party with limits, and drafts for it to sign as the payer of seller.example. */
async function payer(changes, now = NOON) {
  const party = await partyForTest(world, { limits: limitsOf(changes), now });
  const own = { ...newAgent(party.domain), signer: party.signer };
  const draft = (terms, more = {}, other = world.seller) =>
    draftAgreement(sampleDescription(own, other, { terms, ...more }));
  return { party, draft };
}
const signs = (party, text) =>
  party.sign(text).then(
    () => true,
    (error) => (error.code === "limit_reached" ? false : error),
  );

test("what is not listed, or has no amount that can be read, is refused", async () => {
  const { party, draft } = await payer({
    counterparties: ["Seller.Example"],
    roles: ["payer"],
    publication: [],
  });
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
    [draft(fine, { publication: "public" }), 'the publication "public"'],
    [
      draft(fine, {
        recorder_fee: { basis: "flat", amount: "9000" },
        record_paid_by: party.domain.toUpperCase(),
      }),
      "recorder's fee",
    ],
    [draft(fine, { recorder: "other.example" }), "does not accept the recorder"],
    [draft({ amount: "10.00" }, { schema: V1 }), "only records whose schema"],
    [draft(fine, {}, newAgent("seller.example")), "not the one that seller.example publishes"],
  ];
  for (const [text, why] of cases) await expect(party.sign(text), why).rejects.toThrow(why);
  // None of those was counted.
  expect([await signs(party, draft(termsFor(50))), await signs(party, draft(termsFor(50)))]).toEqual([
    true,
    true,
  ]);
});

test("the day's total is exact, holds under simultaneous calls and a restart, and counts a record once", async () => {
  let now = NOON();
  const { party, draft } = await payer({ currencies: { EUR: { each: "1", per_day: "0.3" } } }, () => now);
  const twin = await partyForTest(world, {
    domain: party.domain,
    signer: party.signer,
    folder: party.folder,
    now: NOON,
    limits: limitsOf({ currencies: { EUR: { each: "1", per_day: "0.3" } } }),
  });
  const drafts = Array.from({ length: 10 }, () => draft(termsFor(0.1)));
  const signed = await Promise.all(drafts.map((text, i) => signs(i % 2 ? party : twin, text)));
  expect(signed.filter((each) => each === true).length).toBe(3);

  const restarted = await party.restart();
  expect(await Promise.all(drafts.map((text) => signs(restarted, text)))).toEqual(signed);
  now = new Date("2030-01-02T00:00:00Z");
  expect([
    await signs(restarted, drafts[signed.indexOf(true)]),
    await signs(restarted, draft(termsFor(0.3))),
  ]).toEqual([true, true]);
});

test("a damaged total stops the signing", async () => {
  const { party, draft } = await payer();
  writeFileSync(join(party.folder, party.domain, "totals", "2030-01-01"), "");
  await expect(party.sign(draft(termsFor(1)))).rejects.toThrow("the day's total is unknown");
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
    now: NOON,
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
  const replies = await Promise.all([...offers, ...offers].map(seller.reply));
  expect([replies.filter(({ outcome }) => outcome === "signed").length, seller.asked.length]).toEqual([4, 3]);
  expect(replies.slice(4)).toEqual(replies.slice(0, 4));
});

test("peers agree on no money, if that role is listed", async () => {
  const limits = limitsOf({ roles: ["peer"], currencies: {} });
  const [a, b] = [await partyForTest(world, { limits }), await partyForTest(world, { limits })];
  const terms = { what: "Swap link lists", disclosure_url: "https://a.example/terms" };
  const { report } = await a.propose({ to: b.domain, role: "peer", terms });
  expect([report.checks.signatures.result, b.asked[0].price]).toEqual(["ok", null]);
});
