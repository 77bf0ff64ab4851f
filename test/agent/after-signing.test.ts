// Amendments, disclosures, statements and the deal file, between two real parties.
import { expect, test } from "vitest";
import { dealFileWithin } from "../../src/agent/exchange/statements.js";
import { randomHex } from "../../src/core/base/encoding.js";
import { sha256Hex } from "../../src/core/base/platform.js";
import { readPayment, signAgreement, verify } from "../../src/index.js";
import { readFeed } from "../support/feeds.js";
import { edited, failureOf, partyForTest, priced } from "../support/parties.js";
import { until } from "../support/waiting.js";
import { witnessesForTest } from "../support/witnesses.js";
import { forTest } from "../support/world.js";
import { dealWorldForFile, startDealWorld } from "./deal-world.js";

const world = dealWorldForFile();

const limits = {
  counterparties: "any",
  roles: ["payer", "payee"],
  currencies: { EUR: { each: "500", per_day: "2000" }, USD: { each: "500", per_day: "2000" } },
};

async function agreed(request = {}, sellerOptions = {}) {
  const buyer = await partyForTest(world, { limits });
  const seller = await partyForTest(world, { limits, ...sellerOptions });
  const first = await buyer.propose({ ...buyer.order(seller, priced("100")), id: "order", ...request });
  return { buyer, seller, first };
}
const spent = async (party, currency = "EUR") => (await party.budget()).currencies[currency].spent_today;

test("an amendment counts its rise, or its whole price if the currency or the roles change", async () => {
  const { buyer, seller, first } = await agreed({ publication: "private" });
  const amend = (terms, more) => buyer.propose({ amends: "order", terms, ...more });
  const raised = await amend(priced("150"), { id: "change-1" });
  expect([seller.asked[1].changes, seller.asked[1].publication]).toEqual([
    [{ pointer: "/terms/amount_minor_units", before: 10000, after: 15000 }],
    "private",
  ]);
  const lowered = await amend(priced("120"));
  expect([
    (await amend(priced("120"))).address,
    (await amend(priced("150"), { id: "change-1" })).address,
  ]).toEqual([lowered.address, raised.address]);
  expect([await spent(buyer), await spent(seller)]).toEqual(["150.00", "150.00"]);
  expect((await failureOf(amend(priced("501")))).reason).toContain("each agreement");

  await amend(priced("120"), { role: "payee" });
  await seller.propose({ amends: first.address, terms: priced("90", { currency: "USD" }) });
  expect([await spent(buyer), await spent(buyer, "USD")]).toEqual(["270.00", "90.00"]);
  expect(await buyer.deals()).toMatchObject([
    { id: "order", address: first.address, role: "payee", price: { currency: "USD" } },
  ]);
});

test("a party amends only what it holds and what is in force, and an ended deal stays ended", async () => {
  const { buyer, seller, first } = await agreed();
  const stale = await buyer.draft({ amends: "order", terms: priced("110"), id: "stale" });
  const replyTo = async (change) =>
    (await seller.reply((await signAgreement(edited(stale, change), buyer.signer)).text)).reason;
  expect(await replyTo((record) => Object.assign(record, { amends: randomHex(32) }))).toContain(
    "does not hold",
  );
  expect(await replyTo((record) => Object.assign(record, { publication: "public" }))).toContain(
    "same publication",
  );

  const ending = await buyer.propose({ ends: "order" });
  expect([ending.deal.ended, (await buyer.propose({ ends: "order" })).address]).toEqual([
    true,
    ending.address,
  ]);
  expect(await replyTo(() => {})).toContain("already been replaced");
  for (const amends of ["order", first.deal.signing_sha256])
    expect((await failureOf(buyer.propose({ amends, terms: priced("1") }))).code).toBe("already_replaced");
  expect([seller.asked.length, await spent(buyer)]).toEqual([2, "100.00"]);
});

test("the disclosure travels with the offer and its counter-offer, and the bundle holds it", async () => {
  const [disclosure, upstream] = ["Delivery in 30 days.", { protocol: "x402", reference: "0xabc" }];
  const buyer = await partyForTest(world, { limits });
  const seller = await partyForTest(world, { limits, decide: () => ({ counter: { amount: "120" } }) });
  const receipt = btoa(JSON.stringify({ success: true, network: "base", transaction: "0xabc" }));
  const request = { ...buyer.order(seller, priced("100")), disclosure, upstream: readPayment(receipt) };
  const credential = btoa(JSON.stringify({ x402Version: 2, payload: {} }));
  for (const secret of [credential, { protocol: "x402", reference: credential }])
    await expect(buyer.propose({ ...request, upstream: secret })).rejects.toThrow("payment credential");
  const { counter } = await failureOf(buyer.propose(request));
  const shown = { disclosure: { text: disclosure, sha256: sha256Hex(disclosure) }, upstream };
  expect([seller.asked[0], counter]).toMatchObject([shown, shown]);
  const { bundle } = await buyer.accept(counter.deal);
  expect(atob(JSON.parse(bundle).pinned[sha256Hex(disclosure)])).toBe(disclosure);

  const { record } = await buyer.sign(await buyer.draft(request));
  for (const file of [undefined, Buffer.from("Delivery never.")])
    expect((await seller.reply(record, file)).reason).toContain("exactly the disclosure file");
});

test("statements reach the other party, and the deal file holds the whole deal", async () => {
  const { buyer, seller, first } = await agreed({}, { background: true });
  await buyer.propose({ amends: "order", terms: priced("130") });
  const paid = await buyer.state("order", { type: "paid", payment: { protocol: "sepa", reference: "R-1" } });
  const { statement } = await until(() => seller.events.find(({ type }) => type === "statement"));
  expect(statement).toMatchObject({ address: paid.address, by: buyer.domain, payment: { reference: "R-1" } });

  await seller.state(first.address, {
    type: "delivered",
    files: [{ name: "manual.pdf", content: "Handbuch" }],
  });
  const { statements } = await buyer.sync();
  expect(statements).toMatchObject([
    { type: "delivered", files: [{ name: "manual.pdf", sha256: sha256Hex("Handbuch") }] },
  ]);
  await buyer.state("order", { type: "disputed", text: "Chapter 3\nis missing." });

  const { address, text } = await seller.exportDeal(first.address);
  const records = JSON.parse(text).bundles.map(({ record }) => JSON.parse(record));
  expect([address, records.map(({ type }) => type), records[4].previous, records[4].seen]).toEqual([
    first.address,
    [undefined, undefined, "paid", "delivered", "disputed"],
    paid.address,
    statements[0].address,
  ]);
  expect((await verify(text, { logKey: world.logKey })).result).not.toBe("failed");

  const { domain, signer } = buyer;
  const rebuilt = await partyForTest(world, { domain, signer });
  expect(await rebuilt.deal("order")).toMatchObject({
    price: { amount: "130.00" },
    statements: { length: 3 },
  });
  expect(buyer.events.filter(({ type }) => type === "unknown_filing")).toEqual([]);
});

test("a deal file that a verifier would not read sheds pinned files, or is not written", async () => {
  const disclosure = "Delivery in 30 days. ".repeat(5000);
  const { buyer } = await agreed({ disclosure });
  await buyer.propose({ amends: "order", terms: priced("130"), disclosure });
  const { bundles } = JSON.parse((await buyer.exportDeal("order")).text);
  const warnings = [];
  const within = (limit) => dealFileWithin(limit, bundles, (warning) => warnings.push(warning));
  const outcomes = [];
  for (const limit of [400_000, 200_000, 100_000]) {
    const text = within(limit);
    const { checks } = await verify(text, { logKey: world.logKey });
    const copies = JSON.parse(text).bundles.filter(({ pinned }) => pinned?.[sha256Hex(disclosure)]);
    outcomes.push([checks.deal.result, checks.signatures.result, copies.length, warnings.length]);
  }
  expect(outcomes).toEqual([
    ["ok", "ok", 2, 0],
    ["ok", "ok", 1, 0],
    ["ok", "ok", 0, 1],
  ]);
  expect(() => within(1000)).toThrow("evidence folder");
});

test("a deal file has the cosignatures that came after the block", async () => {
  const { witnesses, policy, env } = await witnessesForTest();
  for (const witness of witnesses) witness.fault = "fail";
  const witnessed = await forTest(startDealWorld(env));
  const [buyer, seller] = [await partyForTest(witnessed), await partyForTest(witnessed)];
  await witnessed.work("witness");
  const { address } = await buyer.propose(buyer.order(seller));
  await witnessed.anchored(address);
  const exported = async () => (await buyer.exportDeal(address)).text;
  const [before] = JSON.parse(await exported()).bundles;
  expect([Boolean(before.bitcoin), Boolean(before.witnessed)]).toEqual([true, false]);

  for (const witness of witnesses) witness.fault = undefined;
  await until(async () => {
    await witnessed.work("witness");
    return (await verify(await exported(), { logKey: witnessed.logKey, policy })).checks.log.result === "ok";
  });
});

test("repeated and simultaneous calls of two processes never fork or double a chain", async () => {
  const { buyer } = await agreed();
  const { domain, signer, folder } = buyer;
  const twin = await partyForTest(world, { domain, signer, folder });
  const requests = [
    { type: "note", text: "one" },
    { type: "note", text: "two" },
    { type: "note", text: "three" },
  ];
  await Promise.all(
    requests.flatMap((request) => [buyer, twin].map((party) => party.state("order", request))),
  );
  const repeats = [];
  for (const request of [
    requests[0],
    { type: "disputed" },
    { type: "disputed" },
    { type: "accepted" },
    { type: "disputed" },
  ])
    repeats.push((await twin.state("order", request)).repeated);
  expect(repeats).toEqual([true, false, true, false, false]);

  const chain = (await readFeed(world, buyer)).filings.slice(1);
  expect(chain.map(({ record_canonical }) => JSON.parse(record_canonical).previous)).toEqual([
    null,
    ...chain.slice(0, 5).map(({ canonical_sha256 }) => canonical_sha256),
  ]);
  expect((await twin.sync()).unknown_filings).toEqual([]);
});

test("nothing is stated about a deal that is not agreed, or with another deal's payment", async () => {
  const { buyer, seller, first } = await agreed({}, { decide: ({ price }) => price.amount === "100.00" });
  await failureOf(buyer.propose({ ...buyer.order(seller, priced("5")), id: "open" }));
  const cases = [
    ["open", { type: "paid" }, "no agreement on file"],
    ["order", { type: "shipped" }, "/type must be"],
    [
      "order",
      { type: "paid", payment: { protocol: "sepa", reference: "R", carried: randomHex(32) } },
      "not this deal's",
    ],
    ["order", { type: "note", text: "x".repeat(20_000) }, "shorten it"],
  ];
  for (const [deal, request, why] of cases) await expect(buyer.state(deal, request)).rejects.toThrow(why);
  expect([(await buyer.deal("order")).statements, first.deal.payment_reference]).toEqual([
    [],
    expect.stringMatching(/^[0-9a-f]{64}$/),
  ]);
});
