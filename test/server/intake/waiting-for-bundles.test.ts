import { expect, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { verifyBundle } from "../../../src/index.js";
import { preferredWait } from "../../../src/server/http/requests.js";
import { LOAD } from "../../../src/server/intake/limits.js";
import { limitsForTest } from "../../support/limits.js";
import { recordMaker, withSignaturesSwapped } from "../../support/records.js";
import { until } from "../../support/waiting.js";
import { worldForTest } from "../../support/world.js";

test.each([
  ["wait=5", 5],
  ["respond-async, Wait = 7; foo", 7],
  ['wait="3", wait=9', 3],
  ["wait=soon, wait=9", undefined],
  ["wait=-1", undefined],
  ["await=5", undefined],
  [undefined, undefined],
])("Prefer: %s", (prefer, seconds) => expect(preferredWait({ headers: { prefer } })).toBe(seconds));

test("the answer is held until the record is sealed, and no longer than was asked", async () => {
  const world = await worldForTest({ workers: false });
  const post = (text, seconds) => world.post(text, "/agreement", { prefer: `wait=${seconds}` });
  const filed = (count) => until(async () => (await world.sql`select from filings`).length === count);

  const late = await post(await world.agreement(), 1);
  expect([late.status, late.json.log, late.json.bundle]).toEqual([201, null, undefined]);

  const text = await world.agreement({ publication: "private" });
  const waiting = post(text, 60);
  await filed(2);
  await world.work("seal");
  const { status, headers, json } = await waiting;
  expect([status, headers.get("preference-applied"), json.log]).toEqual([
    201,
    "wait=10",
    { index: 1, size: 2 },
  ]);
  expect(await verifyBundle(JSON.stringify(json.bundle), { logKey: world.logKey })).toMatchObject({
    canonical_sha256: sha256Hex(text),
    checks: { signatures: { result: "ok" }, log: { result: "ok" }, time: { result: "unchecked" } },
  });

  const again = await post(withSignaturesSwapped(text), 10);
  expect([again.status, again.json.bundle]).toEqual([200, json.bundle]);
  expect((await post("{}", 10)).status).toBe(422);
});

test("those who wait take no room from those who file, and are answered when the service stops", async () => {
  limitsForTest(LOAD, { bytesInHand: 1024 * 1024 });
  const world = await worldForTest({ workers: false });
  const { limits } = (await world.get("/agreement")).json;
  const make = recordMaker(world.buyer, world.seller, { schema: V1 });
  const waiting = [];
  while (waiting.length * limits.body_bytes < limits.bytes_in_hand) {
    for (let i = 0; i < 3; i++)
      waiting.push(world.post(make().padEnd(limits.body_bytes), "/agreement", { prefer: "wait=10" }));
    await until(async () => (await world.sql`select from filings`).length === waiting.length);
  }
  await world.stop();
  expect(new Set((await Promise.all(waiting)).map(({ status }) => status))).toEqual(new Set([201]));
});
