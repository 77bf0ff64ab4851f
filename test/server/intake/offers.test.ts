import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { identify } from "../../../src/client/records.js";
import { sampleAgreement } from "../../../src/sandbox/samples.js";
import { readSettings } from "../../../src/server/settings.js";
import { NewFilings } from "../../../src/server/store/new-filings.js";
import { erase } from "../../support/erasing.js";
import { inSeconds, newPair, outcomeOf, readFeed } from "../../support/feeds.js";
import { tally } from "../../support/http.js";
import { withSignaturesSwapped } from "../../support/records.js";
import { until } from "../../support/waiting.js";
import { BACKENDS, startWorld, worldForTest } from "../../support/world.js";

const newId = () => randomBytes(16).toString("hex");

describe.each(BACKENDS)("on %s", (backend) => {
  let world;
  beforeAll(async () => {
    world = await startWorld({ backend, env: { RECORDER_DOMAIN: "Records.Example." } });
  });
  afterAll(() => world.close());
  const send = async (text) => outcomeOf(await world.post(await text));

  test("a lapsed offer is refused with a whole report, and no key is fetched for it", async () => {
    const { buyer, offer } = newPair(world);
    const { status, json } = await world.post(await offer({ file_by: inSeconds(-1) }));
    expect([status, json.error, json.codes]).toEqual([422, "refused", ["offer_lapsed"]]);
    expect(json.report).toMatchObject({ verdict: "refused", refusals: [{ code: "offer_lapsed" }] });
    expect(world.sandbox.keyHost.requests.has(buyer.domain)).toBe(false);
  });

  test("after its deadline, an offer on file answers 200 in either signature order, and a parked one is refused", async () => {
    const [filed, parked] = [newPair(world), newPair(world)];
    expect(await send(filed.offer())).toBe(201);
    world.sandbox.keyHost.down.add(parked.seller.domain);
    const file_by = inSeconds(1.5);
    const [text, waiting] = await Promise.all([filed.offer({ file_by }), parked.offer({ file_by })]);
    expect(await Promise.all([send(text), send(waiting)])).toEqual([201, 503]);

    const ended = await until(async () => {
      await world.hurry();
      const status = await world.statusOf(identify(waiting).address);
      return status.ended_at && status;
    });
    expect(ended).toMatchObject({ status: "refused", codes: ["offer_lapsed"] });
    expect([await send(text), await send(withSignaturesSwapped(text))]).toEqual([200, 200]);
  });

  test("of simultaneous offers for one order exactly one is filed, and its erasure does not free the id", async () => {
    const { buyer, seller, offer } = newPair(world);
    const agreement_id = newId();
    const offers = await Promise.all(Array.from({ length: 12 }, () => offer({ agreement_id })));
    const outcomes = await Promise.all(offers.map(send));
    expect(tally(outcomes)).toEqual({ 201: 1, agreement_id_used: 11 });

    await erase(world, identify(offers[outcomes.indexOf(201)]).address);
    const swapped = { agreement_id, offer: { file_by: inSeconds(60), opened_by: buyer.domain } };
    expect(await send(sampleAgreement(seller, buyer, swapped))).toBe("agreement_id_used");

    expect(await send(offer({ agreement_id, opened_by: seller.domain }))).toBe(201);
    expect(await send(newPair(world).offer({ agreement_id }))).toBe(201);
    expect(await send(sampleAgreement(buyer, seller, { agreement_id }))).toBe(201);
  });

  test("an agreement has one successor, and a refused one takes none of its slots", async () => {
    const { offer } = newPair(world);
    const first = await offer();
    await world.file(first);
    const { identity } = identify(first);
    const ids = [newId(), newId()];
    const outcomes = await Promise.all([
      send(offer({ agreement_id: ids[0], amends: identity })),
      send(offer({ agreement_id: ids[1], ends: identity })),
    ]);
    expect(tally(outcomes)).toEqual({ 201: 1, already_replaced: 1 });
    expect(await send(offer({ agreement_id: ids[outcomes.indexOf("already_replaced")] }))).toBe(201);
    expect(await send(newPair(world).offer({ amends: identity }))).toBe(201);
  });

  test("writers that race for slots fill each once, and refuse nothing else", async () => {
    const writers = Array.from({ length: 4 }, () => new NewFilings(world.sql));
    const { offer } = newPair(world);
    const ids = Array.from({ length: 10 }, newId);
    const filingFor = async (agreement_id) => ({
      facts: identify(await offer({ agreement_id })),
      filedAt: new Date().toISOString(),
      note: Buffer.from("{}"),
      entry: randomBytes(32),
    });
    const groups = await Promise.all(writers.map(() => Promise.all(ids.map(filingFor))));
    const results = await Promise.all(groups.flatMap((group, i) => group.map(writers[i].add)));
    expect(tally(results.map(({ isNew, obstacles }) => `${isNew} ${obstacles}`))).toEqual({
      "true ": 10,
      "false agreement_id_used": 30,
    });
  });

  test("only an offer must name this recorder", async () => {
    const { buyer, seller, offer } = newPair(world);
    expect(await send(offer({ recorder: "other.example" }))).toBe("wrong_recorder");
    expect(await send(sampleAgreement(buyer, seller, { recorder: "other.example" }))).toBe(201);
    expect(await send(offer({ recorder: "other.example" }))).toBe("wrong_recorder");
  });

  test("an offer that races its deadline is either listed or never filed", async () => {
    const { buyer, offer } = newPair(world);
    await world.file(await offer());
    const deadlines = Array.from({ length: 40 }, (_, i) => inSeconds(0.3 + i * 0.02));
    const offers = await Promise.all(deadlines.map((file_by) => offer({ file_by })));
    const outcomes = offers.map(async (text, i) => {
      await until(() => Date.now() > Date.parse(deadlines[i]) - 30);
      return send(text);
    });
    const readings = [];
    await until(
      async () => readings[readings.push(await readFeed(world, buyer)) - 1].complete_until > deadlines[39],
    );

    for (const [i, outcome] of (await Promise.all(outcomes)).entries())
      for (const { complete_until, records } of readings)
        if (deadlines[i] < complete_until) expect(records.includes(offers[i])).toBe(outcome === 201);
  });
});

test("the cutoff that a feed has promised holds when the clock is behind it", async () => {
  const world = await worldForTest({ workers: false });
  const { buyer, offer } = newPair(world);
  await readFeed(world, buyer);
  await world.sql`update offer_cutoff set cutoff = now() + interval '1 hour'`;
  expect(outcomeOf(await world.post(await offer({ file_by: inSeconds(1800) })))).toBe("offer_lapsed");
  // With no domain of its own, the service cannot tell whom an offer names.
  expect((await world.post(await offer({ file_by: inSeconds(7200), recorder: "any.example" }))).status).toBe(
    201,
  );
});

test.each([
  [{}, undefined],
  [{ PUBLIC_URL: "http://127.0.0.1:8080" }, undefined],
  [{ PUBLIC_URL: "http://localhost:8080" }, undefined],
  [{ PUBLIC_URL: "https://Log.Example/records/" }, "log.example"],
  [{ PUBLIC_URL: "https://log.example", RECORDER_DOMAIN: "notary.example" }, "notary.example"],
])("with %o, the service's domain is %s", (environment, domain) => {
  expect(readSettings(environment).recorderDomain).toBe(domain);
});

test("a RECORDER_DOMAIN that is no domain is refused by name", () => {
  expect(() => readSettings({ RECORDER_DOMAIN: "https://log.example" })).toThrow(
    /RECORDER_DOMAIN.*domain name/,
  );
});
