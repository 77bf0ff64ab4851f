// Orders, haggling, approval and the ledger's queries, between two real parties.
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DeclinedError, PendingError } from "../../src/agent/index.js";
import { randomHex } from "../../src/core/base/encoding.js";
import { signAgreement } from "../../src/index.js";
import { bundlesIn, edited, failureOf, intercept, partyForTest, priced } from "../support/parties.js";
import { until } from "../support/waiting.js";
import { NO_SERVERS } from "../support/world.js";
import { STORES, storeOf, worldWithMovableClock } from "./deal-world.js";

const { world, clock } = worldWithMovableClock();

const limits = {
  counterparties: "any",
  roles: ["payer", "payee"],
  currencies: { EUR: { each: "500", per_day: "1000" } },
};
async function pair(decide, options = {}) {
  const common = { limits };
  const [buyer, seller] = [
    await partyForTest(world, { ...common, ...options }),
    await partyForTest(world, { ...common, decide }),
  ];
  const order = (amount, id = "order-1") => ({ ...buyer.order(seller, priced(amount)), id });
  return { buyer, seller, order };
}
const atLeast450 = ({ price, terms }) =>
  Number(price.amount) >= 450 || { counter: { ...terms, amount: "450" } };
const euros = async (party) => (await party.budget()).currencies.EUR;
const signedBy = async ({ signer }, text) => (await signAgreement(text, signer)).text;
const withoutOffer = (text, change = () => {}) =>
  edited(text, (record) => {
    delete record.offer;
    record.does_not_establish.pop();
    change(record);
  });

test("an offer, a counter-offer and its acceptance are one deal, counted once", async () => {
  const { buyer, seller, order } = await pair(atLeast450);
  const error = await failureOf(buyer.propose(order("400")));
  expect([error instanceof DeclinedError, error.counter.price, error.offer.deal]).toEqual([
    true,
    { currency: "EUR", amount: "450.00" },
    "order-1",
  ]);
  const again = await failureOf(buyer.propose(order("400.00")));
  expect([again.counter.signing_sha256, seller.asked.length]).toEqual([error.counter.signing_sha256, 1]);
  expect([(await buyer.deal("order-1")).state, (await seller.deals())[0].state]).toEqual([
    "awaiting_decision",
    "offered",
  ]);
  expect([(await euros(buyer)).open, (await euros(seller)).open]).toEqual(["400.00", "450.00"]);

  const { address, deal, report } = await buyer.accept("order-1");
  expect([(await buyer.accept("order-1")).address, report.pinned.every(({ held }) => held)]).toEqual([
    address,
    true,
  ]);
  expect(deal).toMatchObject({
    id: "order-1",
    state: "agreed",
    role: "payer",
    address,
    price: { amount: "450.00" },
  });
  const sold = await seller.deal(address);
  expect([existsSync(sold.file), sold.offers.map(({ by, state }) => [by, state])]).toEqual([
    true,
    [
      [buyer.domain, "declined"],
      [seller.domain, "filed"],
    ],
  ]);
  for (const party of [buyer, seller])
    expect(await euros(party)).toMatchObject({ open: "0.00", spent_today: "450.00" });

  const late = await world.post(await signedBy(seller, deal.offers[0].record));
  expect([late.json.codes, (await failureOf(buyer.propose(order("400")))).code]).toEqual([
    ["agreement_id_used"],
    "id_used",
  ]);
  expect((await buyer.propose(order("450"))).address).toBe(address);
});

test("rounds of haggling hold only the largest offer, until the recorder says that they have lapsed", async () => {
  const { buyer, seller, order } = await pair(atLeast450);
  for (const amount of ["300", "420", "350"]) await failureOf(buyer.propose(order(amount)));
  expect((await buyer.decline("order-1", "Too dear.")).state).toBe("offered");
  expect([(await euros(buyer)).open, (await failureOf(buyer.accept("order-1"))).code]).toEqual([
    "420.00",
    "not_ready",
  ]);

  await clock.advance(601);
  expect([(await buyer.deal("order-1")).state, (await seller.deals())[0].state]).toEqual([
    "declined",
    "lapsed",
  ]);
  expect([
    (await euros(buyer)).left_today,
    buyer.events.filter(({ type }) => type === "lapsed").length,
  ]).toEqual(["1000.00", 3]);
  expect((await buyer.propose(order("460"))).deal.offers.length).toBe(7);
});

test("a deferred offer waits for a person, who accepts exactly the one that they saw", async () => {
  const { buyer, seller, order } = await pair(() => ({ defer: true }));
  const send = async (request) => seller.reply((await buyer.sign(await buyer.draft(request))).record);
  const error = await buyer.untilDeferred((signal) => failureOf(buyer.propose(order("480"), { signal })));
  expect([error instanceof PendingError, (await send(order("100"))).outcome]).toEqual([true, "deferred"]);
  const [{ id, offers }] = await seller.deals({ state: "awaiting_decision" });
  await expect(seller.accept(id)).rejects.toThrow("Several offers wait");
  const { address } = await seller.accept(offers[0].signing_sha256);
  expect(await buyer.deal("order-1")).toMatchObject({
    state: "agreed",
    address,
    price: { amount: "480.00" },
  });

  await send(order("200", "order-2"));
  const [second] = await seller.deals({ state: "awaiting_decision" });
  expect((await seller.decline(second.id, "Sold out.")).state).toBe("declined");
  expect((await failureOf(buyer.propose(order("200", "order-2")))).reason).toBe("Sold out.");

  await send(order("200", "order-3"));
  const [third] = await seller.deals({ state: "awaiting_decision" });
  await clock.advance(601);
  expect([(await failureOf(seller.accept(third.id))).code, (await seller.deal(third.id)).state]).toEqual([
    "offer_lapsed",
    "lapsed",
  ]);
});

test("no name of a deal opens a second one when it is given as an order's id", async () => {
  const { buyer, seller, order } = await pair(atLeast450);
  const { counter } = await failureOf(buyer.propose(order("300")));
  await expect(buyer.propose(order("460", counter.signing_sha256))).rejects.toThrow("deal order-1");
  const back = { ...seller.order(buyer, priced("470")), role: "payee", id: counter.agreement_id };
  await expect(seller.propose(back)).rejects.toThrow(`which ${buyer.domain} opened`);
  expect((await buyer.propose(order("460", counter.agreement_id))).deal.id).toBe("order-1");
  expect([(await buyer.deals()).length, (await seller.deals()).length]).toEqual([1, 1]);
});

test("a counter-offer is accepted, and made, only within the limits", async () => {
  const tight = { ...limits, currencies: { EUR: { each: "420", per_day: "1000" } } };
  const { buyer, order } = await pair(atLeast450, { limits: tight });
  await failureOf(buyer.propose(order("400")));
  expect((await failureOf(buyer.accept("order-1"))).code).toBe("limit_reached");

  const greedy = await pair(() => ({ counter: { amount: "900" } }));
  const error = await failureOf(greedy.buyer.propose(greedy.order("400")));
  expect([error.code, error.counter, (await euros(greedy.seller)).open]).toEqual([
    "declined",
    undefined,
    "0.00",
  ]);
});

test("a counter-offer that changes more than the price says so, and only then", async () => {
  const more = { amount: "450", what: "Translate one page", penalty: "EUR 9000" };
  const { buyer, seller, order } = await pair(() => true, { limits: undefined });
  await seller.restart({
    limits: undefined,
    decide: ({ price }) => ({ counter: price.amount === "1.00" ? more : { amount: "450" } }),
  });
  expect((await failureOf(buyer.propose(order("2", "plain")))).message).toContain("of EUR 450.00. Accept");
  expect((await failureOf(buyer.propose(order("1")))).message).toMatch(/also changes.*what.*penalty/);
  const [{ changes }] = await buyer.awaiting("order-1");
  expect(changes).toContainEqual({ pointer: "/terms/what", before: "Translate a manual", after: more.what });
});

test("a counter-offer's minor units are not read by the proposer's scale", async () => {
  const { buyer, seller, order } = await pair(() => ({ counter: { amount_minor_units: 45000 } }));
  const error = await failureOf(buyer.propose(order("1.0001")));
  expect([error.code, await seller.deals()]).toEqual(["unreachable", []]);
  expect(seller.events.map(({ message }) => message).join()).toContain("minor_unit_scale");
});

test("the other party cannot get a second agreement out of one order", async () => {
  const { buyer, seller, order } = await pair(() => false);
  const counters = [
    (offer) => withoutOffer(offer),
    (offer) => edited(offer, (record) => Object.assign(record, { agreement_id: randomHex(16) })),
    (offer) => edited(offer, (record) => Object.assign(record.offer, { opened_by: seller.domain })),
    (offer) => edited(offer, (record) => Object.assign(record.recorder, { domain: "other.example" })),
    (offer) => edited(offer, (record) => Object.assign(record.offer, { file_by: "2099-01-01T00:00:00Z" })),
  ];
  const texts = [];
  for (const counter of counters) {
    intercept(world, seller, async (offer) => {
      texts.push(await signedBy(seller, counter(offer)));
      return { rejected: ["No.", texts.at(-1)] };
    });
    const error = await failureOf(buyer.propose(order("400")));
    expect([error.code, error.counter]).toEqual(["declined", undefined]);
  }
  for (const [text, why] of [
    [texts[0], "agreement_id of an earlier deal"],
    [texts[1], "opened this deal, and it did not"],
  ]) {
    expect((await buyer.reply(text)).reason).toContain(why);
    await expect(buyer.sign(text)).rejects.toThrow(why);
  }
  expect([buyer.asked, (await buyer.deals()).map(({ state }) => state)]).toEqual([[], ["offered"]]);
});

test("a proposal without `offer` is still answered, also with a counter-offer that ends", async () => {
  const { buyer, seller, order } = await pair(atLeast450);
  const offer = async (amount, id) => signedBy(buyer, withoutOffer(await buyer.draft(order(amount, id))));
  expect((await seller.reply(await offer("480", "a"))).outcome).toBe("signed");
  const { counter } = await seller.reply(await offer("400", "b"));
  expect(JSON.parse(counter).offer.opened_by).toBe(buyer.domain);
  expect(await euros(seller)).toMatchObject({ spent_today: "480.00", open: "450.00" });
});

test("a price in whole units is written in the currency's minor units", async () => {
  const { buyer, seller } = await pair(() => true, { limits: undefined });
  const unitsOf = async ([amount, currency]) => {
    const { terms } = JSON.parse(await buyer.draft(buyer.order(seller, priced(amount, { currency }))));
    return [terms.amount_minor_units, terms.minor_unit_scale];
  };
  const cases = [
    ["480", "EUR"],
    ["0.1", "EUR"],
    ["0.0025", "USD"],
    ["1.500", "EUR"],
    ["4800.00", "JPY"],
    ["1.5", "KWD"],
  ];
  expect(await Promise.all(cases.map(unitsOf))).toEqual([
    [48000, 2],
    [10, 2],
    [25, 4],
    [150, 2],
    [4800, 0],
    [1500, 3],
  ]);
});

test.each(STORES)("deals are found by name, state, party and date on %s", async (name) => {
  const store = storeOf(name);
  const { buyer, seller, order } = await pair(() => true, { store });
  const other = await partyForTest(world, { decide: () => "No.\0" });
  const { address } = await buyer.propose(order("10", 'it\'s "$1"'));
  const day = new Date().toISOString().slice(0, 10);
  await clock.advance(86_400);
  await failureOf(buyer.propose({ ...order("20", "shared"), to: other.domain }));
  await clock.advance(1);
  await buyer.propose(order("30", "shared"));

  const amounts = async (filter) => (await buyer.deals(filter)).map(({ price }) => Number(price.amount));
  const filters = [
    {},
    { state: "agreed" },
    { counterparty: other.domain.toUpperCase() },
    { until: day },
    { since: new Date().toISOString() },
    { limit: 2 },
  ];
  expect(await Promise.all(filters.map(amounts))).toEqual([
    [30, 20, 10],
    [30, 10],
    [20],
    [10],
    [30],
    [30, 20],
  ]);
  expect((await buyer.deal(address)).id).toBe('it\'s "$1"');
  await expect(buyer.deal("shared")).rejects.toThrow(seller.domain);
  await expect(buyer.deal("no\0such")).rejects.toThrow("no deal named");
  await expect(buyer.deals({ since: "2027-02-30" })).rejects.toThrow("/since must be a day");
});

test("an empty folder gets every deal back, and a ledger in use reports what it never signed", async () => {
  const { buyer, order } = await pair(() => true);
  const { address } = await buyer.propose({ ...order("10"), publication: "private" });
  const { domain, signer } = buyer;
  const thief = await partyForTest(world, { domain, signer });
  expect(await thief.sync()).toEqual({ filings: 1, statements: [], unknown_filings: [] });
  const rebuilt = await thief.deal("order-1");
  expect([rebuilt.address, existsSync(join(thief.folder, `${address}.bundle.json`))]).toEqual([
    address,
    true,
  ]);
  expect((await thief.propose({ ...order("10"), publication: "private" })).address).toBe(address);

  const stolen = await thief.propose(order("99", "order-2"));
  const running = await buyer.restart({ background: true });
  await until(() => running.events.find(({ type }) => type === "unknown_filing"));
  const unknown = async (options) =>
    (await running.sync(options)).unknown_filings.map((filing) => filing.address);
  expect([await unknown(), await unknown({ acknowledge: true }), await unknown()]).toEqual([
    [stolen.address],
    [stolen.address],
    [],
  ]);
  expect((await euros(running)).spent_today).toBe("109.00");

  rmSync(join(running.folder, `${address}.bundle.json`));
  await running.sync();
  expect(existsSync(join(running.folder, `${address}.bundle.json`))).toBe(true);
});

test("many deals at once all succeed, and stop exactly at the limit", async () => {
  const { buyer, order } = await pair(() => true);
  const errors = await Promise.all(
    Array.from({ length: 8 }, (_, i) => failureOf(buyer.propose(order("200", `order-${i}`)))),
  );
  expect(errors.filter(Boolean).map(({ code }) => code)).toEqual(Array(3).fill("limit_reached"));
  expect(await euros(buyer)).toMatchObject({ spent_today: "1000.00", open: "0.00" });
});

test("the other party may sign a draft first, and its drafter second", async () => {
  const { buyer, seller } = await pair(() => true);
  const { record } = await seller.sign(await buyer.draft(buyer.order(seller, priced("10"))));
  const address = await world.file((await buyer.sign(record)).record);
  for (const party of [buyer, seller])
    expect(await party.deals()).toMatchObject([{ state: "agreed", address }]);
});

test.skipIf(NO_SERVERS)(
  "two machines on one store have one budget, and each can get every finished bundle",
  async () => {
    const store = storeOf();
    const { buyer, order } = await pair(() => true, { store });
    const { domain, signer } = buyer;
    const other = await partyForTest(world, { domain, signer, store, limits });
    const [{ address, file }] = [
      await buyer.propose(order("500")),
      await other.propose(order("500", "order-2")),
    ];
    expect((await failureOf(buyer.propose(order("1", "order-3")))).code).toBe("limit_reached");

    await world.anchored(address);
    await other.propose(order("500"), { until: "anchored" });
    await buyer.sync();
    expect([bundlesIn(buyer.folder).length, JSON.parse(readFileSync(file, "utf8")).bitcoin?.height]).toEqual([
      2,
      expect.any(Number),
    ]);
  },
);
