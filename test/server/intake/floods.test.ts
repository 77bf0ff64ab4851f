// Floods of records that name other people's hosts. The clock is stopped and no fetch times out, so every bound is
// reached exactly, however slow the machine is.
import pLimit from "p-limit";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { keyDocument } from "../../../src/index.js";
import { KEY_FETCH } from "../../../src/net/key-fetcher.js";
import { newAgent, sampleAgreement } from "../../../src/sandbox/samples.js";
import { FETCH_BUDGET } from "../../../src/server/intake/fetch-budget.js";
import { LOAD } from "../../../src/server/intake/limits.js";
import { PARKING } from "../../../src/server/store/parking.js";
import { passTime } from "../../support/clock.js";
import { tally } from "../../support/http.js";
import { limitsForFile } from "../../support/limits.js";
import { recordMaker } from "../../support/records.js";
import { stoppedClock } from "../../support/stopped-clock.js";
import { until } from "../../support/waiting.js";
import { startWorld } from "../../support/world.js";

const clock = stoppedClock();
limitsForFile(KEY_FETCH, { seconds: 3600 });
limitsForFile(FETCH_BUDGET, { seconds: 59, perSite: { most: 60, reserved: 24, share: 2 } });
limitsForFile(PARKING, { perClient: 24, perKeyHost: { most: 60, reserved: 16, share: 4 } });
limitsForFile(LOAD, { bytesAwaitingKeys: 2 * 1024 * 1024 });
const WELL_KNOWN = "/.well-known/agreement-key.json";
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
  ["unproven_fetches_per_site", "four.example", (i) => `host-${i}.`, (i) => i, WELL_KNOWN],
])("dead URLs are fetched up to %s in each window", async (limit, site, prefixOf, clientOf, path) => {
  const send = (i) => postFrom(clientOf(i), naming(prefixOf(i) + site, path ?? `/key-${i}`));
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

describe("honest parties are not crowded out", () => {
  beforeEach(async () => {
    await world.sql`delete from parked`;
    clock.advance(60_000);
  });
  const outcome = ({ status, json }) => (status === 503 ? (json.status ?? "no room") : status);
  const parkDeadUrls = async (client, host, count) =>
    tally(
      await times(count, async (i) => outcome(await postFrom(client, naming(host, `/dead-${client}-${i}`)))),
    );
  function partyAt(domain, path) {
    const party = { ...newAgent(domain), keyUrl: `https://${domain}${path}` };
    return {
      record: recordMaker(world.buyer, party),
      publish: () => keyHost.publish(party.keyUrl, keyDocument(party.signer.publicKey)),
    };
  }

  test("three clients fill a host's parking with dead URLs, and its own parties still park, retry and file", async () => {
    const {
      parked_per_client: perClient,
      parked_per_key_host: perHost,
      parked_reserved_per_key_host: reserved,
    } = limits;
    expect([
      await parkDeadUrls(1, "crowded.example", perClient + 2),
      await parkDeadUrls(2, "crowded.example", perHost - reserved - perClient + 2),
      await parkDeadUrls(3, "crowded.example", limits.unproven_fetches_per_client_and_host),
    ]).toEqual([
      { waiting_for_key: perClient, "no room": 2 },
      { waiting_for_key: perHost - reserved - perClient, "no room": 2 },
      { waiting_for_key: limits.parked_reserve_share, "no room": expect.any(Number) },
    ]);

    const [wellKnown, other, late] = [WELL_KNOWN, "/key", "/late-key"].map((path) =>
      partyAt("crowded.example", path),
    );
    // At the well-known URL, a party has all the room that it would have with no flood.
    const parked = [
      ...(await times(10, () => postFrom(4, wellKnown.record()))),
      await postFrom(5, other.record()),
    ];
    expect(tally(parked.map(outcome))).toEqual({ waiting_for_key: 11 });
    late.publish();
    expect(outcome(await postFrom(6, late.record()))).toBe(201);

    wellKnown.publish();
    other.publish();
    clock.advance(1001);
    // The flood has been due for longer, and has used up all that it may of the host's fetches.
    await passTime(world, 3600);
    await world.work("retry");
    const statuses = await Promise.all(parked.map(({ json }) => world.statusOf(json.canonical_sha256)));
    expect(tally(statuses.map(({ status }) => status))).toEqual({ pending_anchor: 11 });
  });

  test("when parking is nearly full, a client that has parked little still gets its share", async () => {
    const fillTo = (count) => world.sql`
      insert into parked (address, kind, status, due_at) select sha256(uuid_send(gen_random_uuid())), 'agreement', 'waiting_for_key', 'infinity'
      from generate_series(1, ${count} - (select count(*) from parked))`;
    await fillTo(limits.parked_total - limits.parked_reserved_total);
    expect(await parkDeadUrls(1, "a.example", 6)).toEqual({
      waiting_for_key: limits.parked_reserve_share,
      "no room": 2,
    });
    await fillTo(limits.parked_total - 1);
    expect(await parkDeadUrls(2, "b.example", 2)).toEqual({ waiting_for_key: 1, "no room": 1 });
    const { json, headers } = await postFrom(3, naming("c.example", "/key"));
    expect([json.error, json.why, headers.has("retry-after")]).toEqual([
      "key_url_unreachable",
      expect.stringContaining("resend"),
      true,
    ]);
    expect(outcome(await postFrom(1, await world.agreement()))).toBe(201);
  });

  test("a platform files 50 at a time for new parties on one slow host, and none is parked", async () => {
    const count = 60;
    const held = [];
    let mostHeld = 0;
    let served = 0;
    // The host answers only once it has all the requests that one client may have open, or all that are left.
    const slowly = (party) => (_request, response) => {
      mostHeld = Math.max(
        mostHeld,
        held.push(() => response.end(JSON.stringify(keyDocument(party.signer.publicKey)))),
      );
      if (held.length < Math.min(limits.unproven_fetches_per_client_and_host, count - served)) return;
      served += held.length;
      for (const answer of held.splice(0)) answer();
    };
    const records = Array.from({ length: count }, (_, i) => {
      const party = { ...newAgent("platform.example"), keyUrl: `https://platform.example/agents/${i}` };
      keyHost.routes.set(party.keyUrl, slowly(party));
      return recordMaker(world.buyer, party)();
    });
    expect(tally(await times(count, async (i) => outcome(await postFrom(1, records[i]))))).toEqual({
      201: count,
    });
    expect(mostHeld).toBe(limits.unproven_fetches_per_client_and_host);
  });

  test("a parked record is tried again although the clock was set back", async () => {
    const party = partyAt("later.example", WELL_KNOWN);
    const { json } = await postFrom(1, party.record());
    party.publish();
    clock.advance(1001);
    await passTime(world, -86_400);
    await world.work("retry");
    expect((await world.statusOf(json.canonical_sha256)).status).toBe("pending_anchor");
  });
});
