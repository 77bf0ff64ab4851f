// A party presents a measurer's walk of itself.
import { expect, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { partyForTest } from "../../support/parties.js";
import { until } from "../../support/waiting.js";
import { dealWorldForFile, MEASURING, storeOf } from "../deal-world.js";

const world = dealWorldForFile(MEASURING);

const DAY = 86_400_000;
const CARD = "/.well-known/agent-card.json";
const get = (party, path) =>
  party.fetch(
    new Request(`https://${party.domain}${path}`, {
      headers: { "a2a-extensions": "urn:chirograph:agreement:v1" },
    }),
  );
const cardOf = async (party) => (await get(party, CARD)).text();
const measurersIn = ({ record }) =>
  JSON.parse(record).parties.map(({ conduct_record }) => conduct_record.measured_by_domain);
const problemsOf = ({ events }) =>
  events.filter(({ type }) => type === "problem").map(({ message }) => message);

test("both parties' first deal pins walks by their recorder, which decide is shown and limits can ask for", async () => {
  const limits = {
    counterparties: "any",
    roles: ["payee"],
    currencies: { EUR: { each: "500", per_day: "5000" } },
    measurers: ["records.example"],
  };
  const [buyer, seller] = [await partyForTest(world), await partyForTest(world, { limits })];
  const deal = await buyer.propose(buyer.order(seller));
  expect([measurersIn(deal), deal.record.includes("self_measured")]).toEqual([
    ["records.example", "records.example"],
    false,
  ]);
  expect(seller.asked[0].conduct).toMatchObject({
    self_measured: false,
    measurer_serves_same_bytes: true,
    walk: {
      subject: buyer.domain,
      signature: "valid",
      signed_by_measurer: true,
      about_party: true,
      same_key: true,
    },
  });
  expect([problemsOf(buyer), problemsOf(seller)]).toEqual([[], []]);

  const unwalked = await partyForTest(world, {
    conduct: { record: "Excellent.", url: "https://records.example/1" },
  });
  await expect(unwalked.propose(unwalked.order(seller))).rejects.toThrow("limits refuse");
});

test("with no walk it presents its own note, says so once, and tries again later", async () => {
  let ahead = 0;
  const buyer = await partyForTest(world, {
    measurer: `${world.url}/nowhere`,
    now: () => new Date(Date.now() + ahead),
  });
  const seller = await partyForTest(world);
  for (const _ of [1, 2])
    expect(measurersIn(await buyer.propose(buyer.order(seller)))).toEqual(["records.example", buyer.domain]);
  expect(problemsOf(buyer)).toEqual([expect.stringContaining("so it presents a note that it wrote itself")]);
  ahead = 61_000;
  await cardOf(buyer);
  expect(problemsOf(buyer)).toHaveLength(2);
});

test("all processes serve the weekly renewal, and both sides honour an offer that pins the cards before it", async () => {
  let ahead = 0;
  const now = () => new Date(Date.now() + ahead);
  // The seller's processes share a ledger in PostgreSQL, where that is installed.
  const store = storeOf();
  const [buyer, seller] = [await partyForTest(world, { now }), await partyForTest(world, { now, store })];
  const { record: offer } = await buyer.sign(
    await buyer.draft({ ...buyer.order(seller), fileWithin: 20 * 86_400 }),
  );
  const before = [await cardOf(buyer), await cardOf(seller)];
  for (const card of before) expect(offer).toContain(sha256Hex(card));

  // The service reuses a walk for a day, so make its walks look older.
  await world.sql`update walks set made_at = made_at - interval '8 days'`;
  const second = Math.floor(Date.now() / 1000);
  await until(() => Date.now() / 1000 >= second + 1);
  ahead = 6 * DAY;
  expect(await cardOf(seller)).toBe(before[1]);
  ahead = 8 * DAY;
  const { domain, signer, folder } = seller;
  const twin = await partyForTest(world, { now, domain, signer, folder, store });
  const after = [await cardOf(buyer), await cardOf(twin)];
  expect([after[0] === before[0], after[1] === before[1], await cardOf(seller)]).toEqual([
    false,
    false,
    after[1],
  ]);
  expect(await twin.reply(offer)).toMatchObject({ outcome: "signed" });

  ahead = 45 * DAY;
  expect((await get(seller, `${CARD}?card=${sha256Hex(before[1])}`)).status).toBe(404);
});

test("a party pins the card that its domain serves, and drafts nothing if that serves another key", async () => {
  const { keyHost } = world.sandbox;
  const [buyer, seller] = [await partyForTest(world), await partyForTest(world)];
  const rewritten = JSON.stringify(JSON.parse(await cardOf(buyer)));
  keyHost.publish(`https://${buyer.domain}${CARD}`, rewritten);
  for (const deal of [await buyer.propose(buyer.order(seller)), await seller.propose(seller.order(buyer))])
    expect(deal.record).toContain(sha256Hex(rewritten));

  const misplaced = await partyForTest(world);
  keyHost.publish(`https://${misplaced.domain}/.well-known/agreement-key.json`, {
    public_key_ed25519_b64: buyer.signer.publicKey,
  });
  await expect(misplaced.draft(misplaced.order(seller))).rejects.toThrow("serves another key");
});

test("given a declaration, it passes every assertion of a conduct-v1 walk", async () => {
  const compensation = { paid_by: "buyer", referral_fee: false, listing_fee: false };
  const witnessIntake = "https://walks.example/witness";
  const [buyer, seller] = [
    await partyForTest(world),
    await partyForTest(world, { compensation, witnessIntake }),
  ];
  const { text, walk } = await buyer.conductOf(seller.domain);
  expect(JSON.parse(text).purpose).toBe(`a2a-conduct-walk-v1: https://${seller.domain}/a2a`);
  expect([walk.held, walk.applied, seller.events]).toEqual([8, 8, []]);

  expect(await cardOf(buyer)).not.toContain("compensation");
  await expect(partyForTest(world, { compensation })).rejects.toThrow("witnessIntake: It is missing");
  await expect(partyForTest(world, { compensation: { paid_by: "buyer" }, witnessIntake })).rejects.toThrow(
    "referral_fee",
  );
});
