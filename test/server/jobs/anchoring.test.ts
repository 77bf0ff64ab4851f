import { expect, onTestFinished, test } from "vitest";
import { parseHeader } from "../../../src/core/ots/block-header.js";
import { decodeProof } from "../../../src/core/ots/codec.js";
import { bitcoinClaimsOf } from "../../../src/core/ots/timestamp.js";
import { headerSource } from "../../../src/net/bitcoin.js";
import { SandboxCalendar } from "../../../src/sandbox/calendar.js";
import { DAY, passTime } from "../../support/clock.js";
import { recordMaker } from "../../support/records.js";
import { sealedRecord } from "../../support/sealed-record.js";
import { skipSeconds } from "../../support/stopped-clock.js";
import { until } from "../../support/waiting.js";
import { worldForTest } from "../../support/world.js";

test("until it is sealed and stamped, a record says so", async () => {
  const world = await worldForTest({ workers: false });
  const address = await world.file(await world.agreement());
  const answerFor = async (ending) => {
    const { status, json, headers } = await world.get(`/agreement/${address}${ending}`);
    return [status, json.error ?? json.ots, headers.has("retry-after")];
  };
  expect([await answerFor(".bundle.json"), await answerFor(".json.ots")]).toEqual([
    [404, "not_sealed_yet", true],
    [404, "not_stamped_yet", true],
  ]);
  await world.work("seal");
  expect([await answerFor(".bundle.json"), await answerFor(".json.ots")]).toEqual([
    [200, null, false],
    [404, "not_stamped_yet", true],
  ]);
});

test("a bad reply to a stamp is never served, and the calendar is asked again", async () => {
  const it = await sealedRecord();
  const foreign = await SandboxCalendar.start();
  onTestFinished(foreign.close);
  for (const calendar of it.calendars) calendar.foreignUri = foreign.url;
  for (const fault of ["fail", "truncate", "trail", "flood", "deep", "foreign_uri"]) {
    it.failAll(fault);
    await it.step("stamp", "upgrade");
    expect([fault, (await it.proof()).status]).toEqual([fault, 404]);
  }
  expect(foreign.requests).toEqual({ digest: 0, timestamp: 0 });

  it.calendars[0].fault = undefined;
  it.calendars[1].fault = "fail";
  await it.step("stamp");
  expect(await it.kinds()).toBe("pending");
  it.calendars[1].fault = undefined;
  await it.step("stamp");
  await it.step("stamp");
  expect([await it.kinds(), it.calendars[0].requests.digest]).toEqual(["pending pending", 7]);
});

test("a silent calendar does not hold up the other's stamp", async () => {
  const it = await sealedRecord();
  it.calendars[1].fault = "hang";
  let hasEnded = false;
  const stamping = it.work("stamp").finally(() => {
    hasEnded = true;
  });
  await until(async () => (await it.proof()).status === 200);
  expect([await it.kinds(), hasEnded]).toEqual(["pending", false]);
  await it.calendars[1].close();
  await stamping;
});

test("a calendar or Bitcoin source at fault delays the anchor, and never makes one", async () => {
  const it = await sealedRecord();
  await it.step("stamp");
  const pending = (await it.proof()).bytes;
  it.mine();
  const expectNoAnchor = async (state) => {
    await it.step("upgrade");
    expect(await it.status()).toMatchObject({
      status: "pending_anchor",
      bitcoin: null,
      calendars: [{ state }, { state }],
    });
    expect((await it.proof()).bytes).toEqual(pending);
  };
  for (const fault of ["fail", "truncate", "trail", "flood", "lie"]) {
    it.failAll(fault);
    await expectNoAnchor("pending");
  }
  it.failAll(undefined);
  for (const fault of ["down", "behind", "truncate", "wrong_header", "rate_limit"]) {
    it.chain.fault = fault;
    await expectNoAnchor("unchecked");
  }
  const metrics = (await it.get("/metrics")).text;
  expect(metrics).toContain(`chirograph_wrong_attestations_total{source="${it.calendars[0].url}"} 1`);
  expect(metrics).toContain('chirograph_source_up{source="bitcoin"} 0');
  expect(metrics).toContain('chirograph_backlog_records{step="upgrade"} 1');

  // A source that answered 429 is left alone for a while.
  it.chain.fault = undefined;
  await expectNoAnchor("unchecked");
  skipSeconds(3600);
  await it.step("upgrade");
  expect([(await it.status()).status, await it.kinds(), (await it.check()).faults]).toEqual([
    "anchored",
    "bitcoin bitcoin pending pending",
    [],
  ]);
});

test("each branch is upgraded on its own, and the lowest block is reported", async () => {
  const it = await sealedRecord({
    rewire: ({ BITCOIN_ESPLORA_URL: url }) => ({
      BITCOIN_ESPLORA_URL: "",
      BITCOIN_RPC_URL: url.replace("//", "//user:p%40ss@"),
    }),
  });
  await it.step("stamp");
  it.mine();
  it.calendars[0].fault = "fail";
  await it.step("upgrade");
  expect((await it.status()).bitcoin.height).toBe(102);
  it.calendars[0].fault = undefined;
  await it.step("upgrade");
  expect((await it.status()).bitcoin.height).toBe(101);
  expect(
    bitcoinClaimsOf(decodeProof((await it.proof()).bytes).timestamp).map(({ height }) => height),
  ).toEqual([101, 102]);
});

test("a batch with no anchor is stamped again after two days, and a silent branch is given up after a week", async () => {
  const it = await sealedRecord();
  await it.step("stamp");
  await it.after(DAY, "stamp");
  expect(await it.kinds()).toBe("pending pending");
  await it.after(DAY, "stamp");
  expect(await it.kinds()).toBe("pending pending pending pending");

  const states = async () =>
    (await it.sql`select state from branches order by id`).map(({ state }) => state).join(" ");
  await passTime(it, 6 * DAY);
  it.failAll("fail");
  await it.step("upgrade");
  expect(await states()).toBe("pending pending pending pending");
  it.failAll(undefined);
  await it.step("upgrade");
  expect(await states()).toBe("abandoned abandoned pending pending");
});

test("on mainnet, neither the simulated chain's headers nor one with only the work of 2009 is believed", async () => {
  const it = await sealedRecord({ env: { BITCOIN_NETWORK: "mainnet" } });
  await it.step("stamp");
  it.mine();
  await it.step("upgrade");
  expect((await it.status()).status).toBe("pending_anchor");
  await expect(headerSource({ network: "mainnet", esploraUrl: it.chain.url })(101)).rejects.toThrow(
    "proof of work",
  );

  // Bitcoin's first block: version, no parent, Merkle root, time, target, nonce.
  const root = "3ba3edfd7a7b12b27ac72c3e67768f617fc81bc3888a51323a9fb8aa4b1e5e4a";
  const first = parseHeader(`01000000${"00".repeat(32)}${root}29ab5f49ffff001d1dac2b7c`);
  for (const height of it.chain.headers.keys()) it.chain.headers.set(height, first);
  expect(await headerSource({ network: "mainnet", esploraUrl: it.chain.url })(101)).toEqual(first);
  await it.sql`update branches set state = 'pending'`;
  await it.step("upgrade");
  expect(await it.sql`select state from branches`).toMatchObject([
    { state: "unchecked" },
    { state: "unchecked" },
  ]);
});

test("two workers racing on every job do no harm", async () => {
  const world = await worldForTest({ workers: false });
  const make = recordMaker(world.buyer, world.seller);
  const thrice = (name) => Promise.all([world.work(name), world.work(name), world.work(name)]);
  for (let round = 0; round < 3; round++) {
    await Promise.all([thrice("seal"), ...Array.from({ length: 10 }, () => world.file(make()))]);
    await thrice("seal");
    await thrice("stamp");
    world.sandbox.mine();
    await world.hurry();
    await thrice("upgrade");
  }
  const result = await world.check();
  expect(result).toMatchObject({ filings: 30, entries: 30, anchored_batches: result.batches, faults: [] });
});
