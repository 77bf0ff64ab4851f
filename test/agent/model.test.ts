// A buyer with a budget, against the real intake and a seller that keeps every offer and files it when it likes.
// MODEL_RUNS and MODEL_SEED make a longer or another run.
import { existsSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { randomHex } from "../../src/core/base/encoding.js";
import { readDraft, signAgreement } from "../../src/index.js";
import { newAgent } from "../../src/sandbox/samples.js";
import { readFeed } from "../support/feeds.js";
import { edited, failureOf, intercept, partyForTest, priced } from "../support/parties.js";
import { STORES, storeOf, worldWithMovableClock } from "./deal-world.js";

const LIMIT = { each: 60, day: 100, month: 150 };
const limits = {
  counterparties: "any",
  roles: ["payer"],
  currencies: { EUR: { each: `${LIMIT.each}`, per_day: `${LIMIT.day}`, per_month: `${LIMIT.month}` } },
};
const DAY = 86_400;

const { world, clock } = worldWithMovableClock();

// Processes 0 and 1 share a ledger. Process 2 is another machine with a ledger of its own.
const aProcess = fc.constantFrom(0, 0, 1, 1, 2);
const anId = fc.constantFrom("a", "b", "c", "d");
const aCall = fc.record({
  process: aProcess,
  id: anId,
  euros: fc.constantFrom(30, 45, 60, 61),
  fileWithin: fc.constantFrom(60, 600, 3 * DAY),
  seller: fc.constantFrom(
    "signs",
    "files and is silent",
    "is silent",
    "declines",
    "counters",
    "counters",
    "crashes the buyer",
  ),
});
const aStep = fc.oneof(
  { weight: 6, arbitrary: fc.record({ propose: fc.array(aCall, { minLength: 1, maxLength: 3 }) }) },
  { weight: 2, arbitrary: fc.record({ retry: aProcess }) },
  {
    weight: 2,
    arbitrary: fc.record({ answer: fc.constantFrom("accept", "accept", "decline"), process: aProcess }),
  },
  { weight: 2, arbitrary: fc.record({ sellerFiles: fc.constantFrom("the oldest", "all") }) },
  { weight: 3, arbitrary: fc.record({ wait: fc.constantFrom(61, 601, "past midnight", 2 * DAY) }) },
  fc.record({ skew: fc.constantFrom(-DAY, 0, 2 * DAY), process: aProcess }),
  fc.record({ catchUp: aProcess }),
  fc.record({ loseLedger: fc.constant(true) }),
);

const factsOf = (text) => {
  const { signing_sha256: hash, agreement_id: deal, offer, terms } = readDraft(text);
  return { text, hash, deal, fileBy: offer.file_by, euros: terms.amount_minor_units / 100 };
};
const total = (records) => records.reduce((sum, { euros }) => sum + euros, 0);

async function play(steps, store, seen) {
  const buyer = newAgent(`b${randomHex(4)}.example`);
  const seller = await partyForTest(world);
  const [held, ledgerThatSigned, ordersOf, faults] = [[], new Map(), new Map(), []];
  const folders = [0, 1, 2].map(() => join(world.folder, randomHex(4)));
  const processes = folders.map((folder, index) => ({
    folder: index === 1 && !store ? folders[0] : folder,
    store: index < 2 ? store : undefined,
    ledger: index < 2 ? "shared" : folder,
    calls: 0,
    skew: 0,
  }));

  async function start(process) {
    const sign = (bytes) => {
      const [schema, text] = Buffer.from(bytes).toString().split("\n");
      if (schema.startsWith("a2a-agreement")) {
        if (process.calls === 0) faults.push("An agreement was signed outside a call.");
        ledgerThatSigned.set(factsOf(text).hash, process.ledger);
      }
      return buyer.signer.sign(bytes);
    };
    const { folder, store } = process;
    const now = () => new Date(Date.now() + process.skew * 1000);
    const signer = { publicKey: buyer.signer.publicKey, sign };
    process.party = await partyForTest(world, {
      domain: buyer.domain,
      signer,
      folder,
      store,
      limits,
      now,
    });
    // The domain stays served while any one process is down.
    const card = await process.party.fetch(new Request("https://party/.well-known/agent-card.json"));
    const conduct = await process.party.fetch(new Request("https://party/.well-known/conduct-record"));
    const { keyHost } = world.sandbox;
    keyHost.publish(`https://${buyer.domain}/.well-known/agent-card.json`, await card.text());
    keyHost.publish(`https://${buyer.domain}/.well-known/conduct-record`, await conduct.text());
    keyHost.publish(buyer.keyUrl, { public_key_ed25519_b64: buyer.signer.publicKey });
  }
  for (const process of processes) await start(process);

  const countersigned = async ({ text }) => (await signAgreement(text, seller.signer)).text;
  const file = async (offer) =>
    seen.add(`filing ${(await world.post(await countersigned(offer))).json.codes ?? "ok"}`);
  let running = [];
  intercept(world, seller, async (text) => {
    const offer = factsOf(text);
    held.push(offer);
    const id = JSON.parse(text).terms.what;
    ordersOf.set(offer.deal, id);
    const call = running.find((each) => each.id === id);
    if (!call) return void faults.push("An offer was sent outside a call.");
    if (call.seller === "signs") return countersigned(offer);
    if (call.seller === "declines") return { rejected: ["No."] };
    if (call.seller === "counters") {
      const counter = edited(text, (record) => {
        record.terms.amount_minor_units = 5500;
        record.offer.nonce = randomHex(16);
      });
      return { rejected: ["More.", (await signAgreement(counter, seller.signer)).text] };
    }
    if (call.seller === "files and is silent") await file(offer);
    if (call.seller === "crashes the buyer") {
      processes[call.process].isDown = true;
      await processes[call.process].party.close();
    }
    return undefined;
  });

  const onFile = async () =>
    (await readFeed(world, buyer)).filings.map((each) => ({
      ...factsOf(each.record_canonical),
      at: each.filed_at,
    }));
  const stillFileable = (offers, filed, ledger) =>
    offers.filter(
      ({ hash, deal, fileBy }) =>
        ledgerThatSigned.get(hash) === ledger &&
        Date.parse(fileBy) >= Date.now() &&
        !filed.some((each) => each.deal === deal),
    );

  async function inCall(process, call) {
    process.calls++;
    const error = await failureOf(call(process.party));
    process.calls--;
    seen.add(error?.code ?? "agreed");
    return error;
  }

  async function propose(calls) {
    running = calls;
    const before = [...held];
    const errors = await Promise.all(
      calls.map(({ process, id, euros, fileWithin }) => {
        const terms = priced(`${euros}`, { what: id });
        return inCall(processes[process], (party) =>
          party.propose({ to: seller.domain, role: "payer", id, terms, fileWithin }),
        );
      }),
    );
    running = [];
    const filed = await onFile();
    for (const [index, error] of errors.entries()) {
      const { id, process } = calls[index];
      if (!error) expect(filed.map(({ deal }) => ordersOf.get(deal))).toContain(id);
      if (!error || (calls.length > 1 && processes[process].isDown)) continue;
      // Invariant 4: the error names an end no earlier than that of any offer that the seller can still file.
      const open = stillFileable(calls.length > 1 ? before : held, filed, processes[process].ledger);
      for (const { fileBy } of open.filter(({ deal }) => ordersOf.get(deal) === id))
        expect(Date.parse(error.offer?.file_by), error.message).toBeGreaterThanOrEqual(Date.parse(fileBy));
      expect(error.message).toContain(error.offer ? `open until ${error.offer.file_by}` : "No offer is open");
    }
    for (const process of processes.filter(({ isDown }) => isDown))
      await start(Object.assign(process, { isDown: false }));
  }

  async function checkInvariants() {
    const filed = await onFile();
    // Invariant 1.
    const orders = filed.map(({ deal }) => ordersOf.get(deal));
    expect(orders).toEqual([...new Set(orders)]);
    // Invariant 2, if the seller filed the dearest offer of every deal now.
    for (const ledger of new Set(ledgerThatSigned.values())) {
      const dearest = new Map();
      for (const { deal, euros } of stillFileable(held, filed, ledger))
        dearest.set(deal, Math.max(euros, dearest.get(deal) ?? 0));
      const atWorst = [
        ...filed.filter(({ hash }) => ledgerThatSigned.get(hash) === ledger),
        ...[...dearest.values()].map((euros) => ({ euros, at: new Date().toISOString() })),
      ];
      for (const { at, euros } of atWorst) {
        const within = (length) => total(atWorst.filter((each) => each.at.startsWith(at.slice(0, length))));
        expect([euros <= LIMIT.each, within(10) <= LIMIT.day, within(7) <= LIMIT.month]).toEqual([
          true,
          true,
          true,
        ]);
      }
    }
    expect(faults).toEqual([]);
    return filed;
  }

  let last;
  for (const step of steps) {
    await clock.advance(1);
    const process = processes[step.process ?? step.retry ?? step.catchUp ?? 2];
    if (step.propose) {
      last = step.propose[0];
      await propose(step.propose);
    } else if ("retry" in step && last) await propose([{ ...last, process: step.retry, seller: "signs" }]);
    else if (step.answer) {
      const [waiting] = await process.party.deals({ state: "awaiting_decision" });
      if (waiting)
        seen.add(
          `${step.answer} ${(await inCall(process, (party) => party[step.answer](waiting.id)))?.code ?? "ok"}`,
        );
    } else if (step.sellerFiles) {
      const offers =
        step.sellerFiles === "all" ? held.toSorted((a, b) => b.euros - a.euros) : held.slice(0, 1);
      await Promise.all(offers.map(file));
    } else if (step.wait)
      await clock.advance(step.wait === "past midnight" ? DAY - ((Date.now() / 1000) % DAY) : step.wait);
    else if ("skew" in step) process.skew = step.skew;
    else if ("catchUp" in step) await process.party.catchUp();
    else if (step.loseLedger) {
      await process.party.close();
      process.folder = join(world.folder, randomHex(4));
      await start(Object.assign(process, { ledger: process.folder }));
    }
    await checkInvariants();
  }

  // Invariant 3, once every offer has ended.
  await clock.advance(6 * DAY);
  const filed = await checkInvariants();
  for (const { party } of processes) {
    await party.sync();
    const deals = await party.deals();
    const agreed = deals.filter(({ state }) => state === "agreed");
    expect(agreed.map(({ signing_sha256 }) => signing_sha256).sort()).toEqual(
      filed.map(({ hash }) => hash).sort(),
    );
    expect(agreed.filter(({ file }) => !existsSync(file))).toEqual([]);
    expect(deals.filter(({ state }) => ["offered", "awaiting_decision"].includes(state))).toEqual([]);
    expect((await party.budget()).currencies.EUR.open).toBe("0.00");
    await party.close();
  }
}

test.each(STORES)("the four invariants hold on %s", async (name) => {
  const store = storeOf(name);
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(fc.array(aStep, { minLength: 14, maxLength: 18 }), (steps) => play(steps, store, seen)),
    {
      numRuns: Number(process.env.MODEL_RUNS ?? 3),
      seed: Number(process.env.MODEL_SEED ?? name.length),
      endOnFailure: true,
    },
  );
  // The runs must have reached the cases that the invariants are about.
  expect([...seen]).toEqual(
    expect.arrayContaining(["agreed", "declined", "unreachable", "limit_reached", "id_used"]),
  );
});
