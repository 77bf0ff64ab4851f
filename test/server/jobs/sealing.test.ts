import { expect, test } from "vitest";
import { recomputeLog } from "../../../src/core/log/audit.js";
import { parseCheckpoint } from "../../../src/core/log/checkpoint.js";
import { verifyBundle } from "../../../src/index.js";
import { WRITER_VERSION } from "../../../src/server/store/database.js";
import { SealWatch } from "../../../src/server/store/seal-watch.js";
import { tablesOn } from "../../../src/server/store/store.js";
import { HOUR, passTime } from "../../support/clock.js";
import { recordMaker } from "../../support/records.js";
import { BACKENDS, worldForTest } from "../../support/world.js";

const sizeOf = (checkpoint) => parseCheckpoint(checkpoint).size;

test("checkpoints come each second and stamps each BATCH_SECONDS, and both bundles verify", async () => {
  const world = await worldForTest({ workers: false, env: { BATCH_SECONDS: String(HOUR) } });
  const make = recordMaker(world.buyer, world.seller);
  const fileAndSeal = async () => {
    const address = await world.file(make());
    await passTime(world, 1);
    await world.work("seal", "stamp");
    return address;
  };
  const stamps = () => world.sandbox.calendars.map(({ requests }) => requests.digest);
  async function bundleOf(address, block) {
    const { text, json } = await world.get(`/agreement/${address}.bundle.json`);
    const { checks } = await verifyBundle(text, { logKey: world.logKey, block });
    return [sizeOf(json.log.checkpoint), json.ots !== null, checks.log.result, checks.time.result];
  }

  await Promise.all(Array.from({ length: 3 }, () => world.file(make())));
  await fileAndSeal();
  const [early, late] = [await fileAndSeal(), await fileAndSeal()];
  expect([sizeOf((await world.get("/log/checkpoint")).text), stamps()]).toEqual([6, [1, 1]]);
  expect([await bundleOf(early), await bundleOf(late)]).toEqual([
    [5, false, "ok", "unchecked"],
    [6, false, "ok", "unchecked"],
  ]);
  expect((await world.get("/log/tile/entries/000.p/6")).status).toBe(200);

  await passTime(world, HOUR);
  await world.anchorAll();
  const { bitcoin } = await world.statusOf(early);
  expect([await bundleOf(early, bitcoin), stamps()]).toEqual([
    [6, true, "ok", "ok"],
    [2, 2],
  ]);
  expect(await world.check()).toMatchObject({ batches: 2, faults: [] });
});

test("a wait ends when its own filing is under a checkpoint, or when it is given up", async () => {
  const world = await worldForTest({ workers: false });
  const watch = new SealWatch(world.sql);
  const patience = new AbortController();
  const first = await world.file(await world.agreement());
  const waiting = watch.whenSealed(first, patience.signal);
  await world.work("seal");
  const second = watch.whenSealed(await world.file(await world.agreement()), patience.signal);
  expect([await waiting, await watch.whenSealed(first, patience.signal)]).toEqual([true, true]);
  patience.abort();
  expect([await second, await watch.whenSealed(first, patience.signal)]).toEqual([false, false]);
});

test.each(BACKENDS)(
  "on %s a backlog of several transactions is sealed whole, beside new filings",
  async (backend) => {
    const world = await worldForTest({ backend, workers: false });
    await world.sql`insert into unsealed (filing_id, entry, writer) select n, sha256(n::text::bytea), ${WRITER_VERSION}::int from generate_series(100, 1599) as n`;
    const make = recordMaker(world.buyer, world.seller);
    await Promise.all([world.work("seal"), ...Array.from({ length: 10 }, () => world.file(make()))]);
    await world.work("seal");
    const { log, checkpoints } = tablesOn(world.sql);
    const head = await checkpoints.latest();
    await recomputeLog(head, log.tile);
    const [{ count }] =
      await world.sql`select count(*) from log_entries where entry = sha256(filing_id::text::bytea)`;
    expect([head.size, count]).toEqual([1510, 1500]);
  },
);
