// Floods of records that name other people's hosts. The clock is stopped and no fetch times out, so every bound is
// reached exactly, however slow the machine is.
import pLimit from "p-limit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { KEY_FETCH } from "../../../src/net/key-fetcher.js";
import { newAgent, sampleAgreement } from "../../../src/sandbox/samples.js";
import { tally } from "../../support/http.js";
import { recordMaker } from "../../support/records.js";
import { stoppedClock } from "../../support/stopped-clock.js";
import { until } from "../../support/waiting.js";
import { startWorld } from "../../support/world.js";

const clock = stoppedClock();
KEY_FETCH.seconds = 3600;
let world;
let keyHost;
let limits;

beforeAll(async () => {
  world = await startWorld({ workers: false, env: { TRUST_PROXY: "1", RETRY_SECONDS: "3600" } });
  keyHost = world.sandbox.keyHost;
  limits = (await world.get("/agreement")).json.limits;
  await world.file(await world.agreement());
});
afterAll(() => world.close());

const postFrom = (client, record) =>
  world.post(record, "/agreement", { "x-forwarded-for": `10.0.${client >> 8}.${client & 255}` });
const times = (count, make) => pLimit(50).map(Array(count).keys(), make);
const stranger = newAgent("stranger.example");
const naming = (domain, path) =>
  recordMaker(world.buyer, { ...stranger, domain, keyUrl: `https://${domain}${path}` })();
const requestsTo = (site) =>
  [...keyHost.requests].reduce((sum, [host, count]) => sum + (host.endsWith(site) ? count : 0), 0);

test.each([
  ["unproven_fetches_per_client_and_host", "one.example", () => "", () => 1],
  ["unproven_fetches_per_host", "two.example", () => "", (i) => i],
  ["unproven_fetches_per_site", "three.example", (i) => `host-${i}.`, (i) => i],
])("dead URLs are fetched up to %s in each window", async (limit, site, prefixOf, clientOf) => {
  const send = (i) => postFrom(clientOf(i), naming(prefixOf(i) + site, `/key-${i}`));
  await times(limits[limit] + 10, send);
  expect(requestsTo(site)).toBe(limits[limit]);
  clock.advance(limits.unproven_fetch_window_seconds * 1000 + 1);
  await send(999);
  expect(requestsTo(site)).toBe(limits[limit] + 1);
});

test("records whose hosts hang fill the room for awaiting keys, and a new party still files at once", async () => {
  const room = Math.floor(
    limits.bytes_awaiting_keys / (limits.body_bytes + limits.bytes_charged_per_request),
  );
  const hanging = [];
  const answers = [];
  const flood = Array.from({ length: room + 10 }, async (_, i) => {
    keyHost.routes.set(`hang-${i}.example`, (request) => hanging.push(request.socket));
    const record = recordMaker(world.buyer, newAgent(`hang-${i}.example`), { schema: V1 })();
    answers.push((await postFrom(1, record.padEnd(limits.body_bytes))).json);
  });
  await until(() => answers.length === 10 && hanging.length === flood.length);
  for (const { why } of answers) expect(why).toContain("while the service was busy");

  const honest = await sampleAgreement(world.buyer, world.sandbox.agent("new.example"));
  expect((await postFrom(2, honest)).status).toBe(201);
  for (const socket of hanging) socket.destroy();
  await Promise.all(flood);
  expect(tally(answers.map(({ error }) => error))).toEqual({ key_url_unreachable: flood.length });
});

test("fetches that end in a filing are not counted", async () => {
  const count = limits.unproven_fetches_per_site + 10;
  const file = async (i) =>
    (await postFrom(1, recordMaker(world.buyer, world.sandbox.agent(`tenant-${i}.hosting.example`))()))
      .status;
  expect(tally(await times(count, file))).toEqual({ 201: count });
});
