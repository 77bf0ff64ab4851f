import { pino } from "pino";
import { describe, expect, test } from "vitest";
import { verifyBundle } from "../../../src/index.js";
import { stampJob } from "../../../src/server/jobs/stamp.js";
import { upgradeJob } from "../../../src/server/jobs/upgrade.js";
import { checkAnchors } from "../../../src/server/operator/check-anchors.js";
import { storeOn } from "../../../src/server/store/store.js";
import { DAY, HOUR, passTime } from "../../support/clock.js";
import { sealedRecord } from "../../support/sealed-record.js";

const DEFAULT_WAITS = { UPGRADE_SECONDS: "1800", RETRY_SECONDS: "30", BATCH_SECONDS: "60" };
const bitcoinOf = ({ chain }) => ({ network: "regtest", esploraUrl: chain.url });
const stampsOf = ({ calendars }) => calendars.map(({ requests }) => requests.digest);
const statesOf = async (it) =>
  (await it.status()).calendars
    .map(({ state }) => state)
    .sort()
    .join(" ");

/** A record that the first calendar has put in block 101, and the second in block 102. It has a subscriber. */
async function anchoredRecord(options) {
  const it = await sealedRecord({ env: DEFAULT_WAITS, ...options });
  const hook = JSON.stringify({ url: "https://buyer.example/hook" });
  expect((await it.post(hook, `/agreement/${it.address}/subscriptions`)).status).toBe(201);
  await it.work("stamp");
  it.mine();
  await it.after(HOUR, "upgrade");
  return {
    ...it,
    announcements: async () => (await it.sql`select from deliveries`).length,
    /** The block that the service reports, which an auditor must find true on the chain as it is now. */
    async height() {
      const { status, bitcoin } = await it.status();
      expect([status, (await it.check()).faults]).toEqual([bitcoin ? "anchored" : "pending_anchor", []]);
      if (!bitcoin) return null;
      const block = { height: bitcoin.height, hash: it.chain.headers.get(bitcoin.height).hash };
      const { text } = await it.get(`/agreement/${it.address}.bundle.json`);
      expect((await verifyBundle(text, { logKey: it.logKey, block })).verdict).toBe("ok");
      return bitcoin.height;
    },
  };
}

test("a replaced block gives way to another branch, and then to a new stamp, and subscribers hear of each", async () => {
  const it = await anchoredRecord();
  const seen = async () => [await it.height(), await it.kinds(), await it.announcements()];
  expect(await seen()).toEqual([101, "bitcoin bitcoin pending pending", 1]);

  it.chain.replaceBlock(101);
  await it.after(HOUR, "upgrade", "stamp");
  expect([await it.height(), await statesOf(it), stampsOf(it)]).toEqual([102, "anchored withdrawn", [1, 1]]);
  const announced = await it.announcements();
  expect(announced).toBeGreaterThan(1);

  // The calendars go on serving their old paths.
  it.chain.replaceBlock(102);
  await it.after(4 * HOUR, "upgrade", "upgrade");
  expect(await seen()).toEqual([null, "pending pending", announced]);
  await it.work("stamp");
  it.mine();
  await it.after(HOUR, "upgrade");
  expect(await seen()).toEqual([103, "bitcoin bitcoin pending pending pending pending", announced + 1]);
});

test("a withdrawn attestation comes back with its block, though the calendars have gone", async () => {
  const it = await anchoredRecord();
  const [proof, headers] = [(await it.proof()).bytes, new Map(it.chain.headers)];
  it.failAll("fail");
  for (const height of headers.keys()) it.chain.replaceBlock(height);
  await it.after(HOUR, "upgrade");
  expect(await it.height()).toBe(null);
  for (const [height, header] of headers) it.chain.headers.set(height, header);
  await it.after(HOUR, "upgrade");
  expect([await it.height(), (await it.proof()).bytes]).toEqual([101, proof]);
});

test("a block is watched for two days, or until the source answers, and check --online looks at any age", async () => {
  const it = await anchoredRecord();
  it.chain.fault = "behind";
  await it.after(3 * DAY, "upgrade");
  const check = () => checkAnchors({ sql: it.sql }, { bitcoin: bitcoinOf(it) });
  expect(await check()).toMatchObject({
    checked: 0,
    unchecked: 2,
    whyUnchecked: expect.stringContaining("404"),
  });
  it.chain.fault = undefined;
  it.chain.replaceBlock(101, { keepTransactions: true });
  await it.after(4 * HOUR, "upgrade");
  await passTime(it, DAY);
  expect([await it.height(), await it.jobs.upgrade.due(), stampsOf(it)]).toEqual([101, [], [1, 1]]);
  expect(await check()).toMatchObject({ checked: 2, unchecked: 0, faults: [] });

  for (const height of [101, 102]) it.chain.replaceBlock(height);
  expect((await check()).faults.map(({ why }) => why.slice(0, 27))).toEqual([
    "Block 102 has been replaced",
    "Block 101 has been replaced",
  ]);
  it.calendars[1].confirmAgainOn(it.chain);
  await it.work("upgrade");
  expect(await it.height()).toBe(103);
});

test("workers share each header, and look at a block once however many batches it holds", async () => {
  const it = await sealedRecord({ env: DEFAULT_WAITS });
  for (let i = 0; i < 3; i++) {
    await it.file(await it.agreement());
    await it.after(60, "seal", "stamp");
  }
  it.mine();
  const settings = { bitcoin: bitcoinOf(it), upgradeSeconds: 1800 };
  const newWorker = () => upgradeJob(storeOn({ sql: it.sql }), settings, pino({ level: "silent" }));
  for (const due of [8, 2]) {
    await passTime(it, HOUR);
    const [ids, before] = [await it.jobs.upgrade.due(), it.chain.requests];
    for (const id of ids) await newWorker().run(id);
    // A hash and a header, for each of two blocks.
    expect([ids.length, it.chain.requests - before]).toEqual([due, 4]);
  }
  expect((await it.check()).anchored_batches).toBe(4);
});

test("a commitment that a calendar has lost is shown, and stamped again after an hour", async () => {
  const it = await sealedRecord({ env: DEFAULT_WAITS });
  await it.work("stamp");
  it.calendars[0].forget();
  await it.after(HOUR / 2, "upgrade", "stamp");
  expect([await statesOf(it), stampsOf(it)]).toEqual(["lost pending", [1, 1]]);
  expect((await it.get("/metrics")).text).toContain(`source_up{source="${it.calendars[0].url}"} 0`);
  await it.after(HOUR / 2, "stamp", "stamp");
  expect([await statesOf(it), stampsOf(it)]).toEqual(["pending pending", [2, 1]]);
  it.mine();
  await it.after(2 * HOUR, "upgrade");
  expect(await statesOf(it)).toBe("anchored anchored");
});

describe("calendars' addresses", () => {
  /** Runs the stamp job with these addresses, and returns its warnings. */
  async function stampWith(it, calendars) {
    const warnings = [];
    const logger = pino({ level: "warn" }, { write: (line) => warnings.push(line) });
    const job = stampJob(storeOn({ sql: it.sql }), { calendars, retrySeconds: 1, upgradeSeconds: 1 }, logger);
    await passTime(it, 10);
    for (const id of await job.due()) await job.run(id);
    return warnings.join();
  }
  const aliasOf = ({ url }) => url.replace("127.0.0.1", "127.1");

  test("one calendar under two addresses counts once", async () => {
    const it = await sealedRecord();
    const [first, second] = it.calendars;
    const addresses = [first.url, aliasOf(first), second.url];
    second.fault = "fail";
    await stampWith(it, addresses);
    expect((await it.status()).calendars).toEqual([{ url: first.url, state: "pending" }]);
    second.fault = undefined;
    await stampWith(it, addresses);
    expect([await statesOf(it), stampsOf(it)]).toEqual(["pending pending", [2, 2]]);

    await it.file(await it.agreement());
    await it.work("seal");
    expect(await stampWith(it, addresses.slice(0, 2))).toContain("lead to one calendar");
    expect([await stampWith(it, addresses.slice(0, 2)), stampsOf(it)]).toEqual(["", [4, 2]]);
  });

  test("the warning names a calendar's own URI if that is not configured", async () => {
    const it = await sealedRecord();
    const [first, second] = it.calendars;
    Object.assign(first, { fault: "foreign_uri", foreignUri: second.url });
    expect(await stampWith(it, [first.url])).toMatch(new RegExp(`${second.url}.*OTS_CALENDARS`));
  });
});

test("after the clock steps back, no job waits for a time that was stored before it", async () => {
  const it = await sealedRecord({ env: DEFAULT_WAITS });
  it.calendars[1].fault = "fail";
  await it.work("stamp");
  it.calendars[1].fault = undefined;
  it.mine();
  const later = await it.file(await it.agreement());
  await it.after(-365 * DAY, "seal", "stamp", "upgrade");
  expect([await statesOf(it), (await it.get(`/agreement/${later}.json.ots`)).status]).toEqual([
    "anchored pending",
    200,
  ]);
  // Each has been scheduled afresh, by the clock as it is now.
  for (const name of ["seal", "stamp", "upgrade"]) expect(await it.jobs[name].due()).toEqual([]);

  it.chain.replaceBlock(101);
  await it.after(-HOUR, "upgrade");
  expect((await it.status()).status).toBe("pending_anchor");
});
