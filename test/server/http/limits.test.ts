// Each limit at its edge and past it. Those on memory are tried on the real command, with a 256 MiB heap.

import { once } from "node:events";
import { connect } from "node:net";
import { text as readText } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { Hono } from "hono";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { V1, V1_1 } from "../../../src/core/records/agreement/canonical.js";
import { appendEvent, issueReceipt } from "../../../src/index.js";
import { sampleReceipt } from "../../../src/sandbox/samples.js";
import { listen } from "../../../src/server/http/server.js";
import { BODY } from "../../../src/server/intake/limits.js";
import { ROOT } from "../../support/examples.js";
import { callsTo, tally } from "../../support/http.js";
import { limitsForTest } from "../../support/limits.js";
import { recordMaker } from "../../support/records.js";
import { startRedis } from "../../support/servers.js";
import { until } from "../../support/waiting.js";
import { forTest, NO_SERVERS, prepare, siteForTest, worldForTest } from "../../support/world.js";

async function started(site, url) {
  const calls = callsTo(url);
  return { ...site, ...calls, url, limits: (await calls.get("/agreement")).json.limits };
}

/** In this process, for the tests that need no bound on memory. */
async function serviceForTest(env = {}) {
  const world = await worldForTest({ workers: false, env });
  return started(world, world.url);
}

/** Bodies have an hour to arrive, so that only the limits on memory end them, however slow the machine is. */
const PATIENT = `import { BODY } from "${pathToFileURL(`${ROOT}dist/src/server/intake/limits.js`)}"; BODY.seconds = 3600; globalThis.PACKAGE_VERSION = "0";`;
let site;
let small;

beforeAll(async () => {
  const NODE_OPTIONS = `--max-old-space-size=256 --import data:text/javascript,${encodeURIComponent(PATIENT)}`;
  site = await prepare({ env: { NODE_OPTIONS, INTAKE_THREADS: "2", RETRY_SECONDS: "3600" } });
  // The unbundled command, whose modules can be imported one by one.
  const service = site.spawn(["serve"], {}, `${ROOT}dist/src/cli/main.js`, []);
  small = await started(site, await service.ready);
});
afterAll(() => site.close());

const from = (address) => ["/agreement", { "x-forwarded-for": address }];
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));

async function rawPost(url, headers, body = "") {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  socket.write(`POST /agreement HTTP/1.1\r\nhost: test\r\nconnection: close\r\n${headers}${body}`);
  return { socket, answer: readText(socket).catch(() => "reset") };
}

test("sizes", async () => {
  const { limits, post, url, agreement, sandbox } = small;
  const outcome = async (body, path) => {
    const { status, json } = await post(body, path);
    return json.report?.refusals?.[0]?.code ?? json.report?.step ?? status;
  };
  const plain = await agreement({ schema: V1 });
  expect([
    await outcome(plain.padEnd(limits.body_bytes)),
    await outcome(plain.padEnd(limits.body_bytes + 1)),
  ]).toEqual([201, 413]);
  const chunk = `10000\r\n${" ".repeat(0x10000)}\r\n`;
  expect(await (await rawPost(url, "transfer-encoding: chunked\r\n\r\n", chunk.repeat(5))).answer).toContain(
    "too_large",
  );
  expect(await (await rawPost(url, "content-length: 9999999999\r\n\r\n")).answer).toContain("too_large");

  for (const [schema, most] of [
    [V1, limits.record_bytes_v1],
    [V1_1, limits.record_bytes_v1_1],
  ]) {
    const filled = (bytes) =>
      agreement({
        schema,
        terms: {
          filler: Array.from({ length: 20 }, (_, i) =>
            "x".repeat(Math.max(0, Math.min(4000, bytes - 4000 * i))),
          ),
        },
      });
    const full = await filled(most - (await filled(0)).length);
    expect([full.length, await outcome(full), await outcome(full.replace("xx", "xxx"))]).toEqual([
      most,
      201,
      "too_large",
    ]);
  }

  const nested = (depth) => (depth === 0 ? "core" : [nested(depth - 1)]);
  const edges = [
    ["🌳".repeat(limits.string_code_points), ["🌳", "🌳🌳"], "bad_text"],
    [Array(limits.array_items).fill("item"), ['"item"', '"item","item"'], "bad_text"],
    [nested(limits.record_depth - 3), ['"core"', '["core"]'], "too_deep"],
  ];
  for (const [edge, [found, more], code] of edges) {
    const text = await agreement({ schema: V1, terms: { edge } });
    expect([await outcome(text), await outcome(text.replace(found, more))]).toEqual([201, code]);
  }
  const count = (value) =>
    1 +
    (value && typeof value === "object"
      ? Object.values(value).reduce((sum, item) => sum + count(item), 0)
      : 0);
  const zeros = (values) =>
    values <= 65 ? Array(values - 1).fill(0) : [zeros(values >> 1), zeros(values - 1 - (values >> 1))];
  const crowded = await agreement({
    schema: V1,
    terms: { edge: zeros(limits.record_values - count(JSON.parse(plain))) },
  });
  expect([await outcome(crowded), await outcome(crowded.replace("[0,", "[0,0,"))]).toEqual([201, "too_deep"]);

  const merchant = sandbox.merchant("shop.example");
  let receipt = await appendEvent(
    await issueReceipt(sampleReceipt(merchant), merchant),
    { type: "commitment.charged" },
    merchant,
  );
  for (let seq = 3; seq <= limits.receipt_events; seq++)
    receipt = await appendEvent(
      receipt,
      { type: `commitment.${seq % 2 ? "reserved" : "released"}` },
      merchant,
    );
  const { events, ...head } = JSON.parse(receipt);
  expect([
    await outcome(receipt, "/receipt"),
    await outcome(JSON.stringify({ ...head, events: [...events, events[2]] }), "/receipt"),
  ]).toEqual([201, "schema"]);
});

test("slow headers and slow bodies are timed out", async () => {
  const { url } = await serviceForTest();
  limitsForTest(BODY, { seconds: 0.1 });
  expect(await (await rawPost(url, "content-length: 2\r\n\r\n{")).answer).toContain("slow_body");
  const listener = await forTest(listen("127.0.0.1", 0, () => new Hono()));
  expect(await (await rawPost(listener.url, "x-slow: ")).answer).toContain("HTTP/1.1 408");
});

test("slow senders are evicted, and keep nobody from filing", async () => {
  const { limits, url, post, agreement } = small;
  const patient = await rawPost(url, "content-length: 2\r\n\r\n{");
  expect((await post(await agreement())).status).toBe(201);
  patient.socket.write("}");
  expect(await patient.answer).toContain("HTTP/1.1 422");

  const room = Math.floor(limits.bytes_arriving / (limits.body_bytes + limits.bytes_charged_per_request));
  const stalled = await times(3 * room, () =>
    rawPost(url, `content-length: ${limits.body_bytes}\r\n\r\n`, " ".repeat(limits.body_bytes - 1)),
  );
  expect((await post(await agreement())).status).toBe(201);
  const answers = [];
  for (const { answer } of stalled)
    answer.then((text) => answers.push(/"error":"(\w+)"/.exec(text)?.[1] ?? "reset"));
  await until(() => answers.length >= stalled.length - room);
  expect(answers.length).toBeLessThan(stalled.length - room / 2);
  expect(answers).toContain("unavailable");
});

test("a flood of the largest bodies is answered or shed", async () => {
  const { limits, post, get, agreement } = small;
  const heavy = [
    `{"a":[${"[],".repeat(limits.body_bytes / 3 - 4)}0]}`,
    (await agreement({ schema: V1 })).padEnd(limits.body_bytes),
  ];
  expect(
    Object.keys(tally((await times(64, (i) => post(heavy[i % 4 && 1]))).map(({ status }) => status))),
  ).toEqual(["200", "201", "422"]);
  for (const { status, headers } of await times(160, (i) => post(heavy[i % 2]))) {
    expect(status === 503 ? headers.has("retry-after") : [200, 422].includes(status)).toBe(true);
  }
  expect((await get("/readyz")).status).toBe(200);
});

test("the rate limit is per client, by IPv6 prefix, and believes only its own proxies", async () => {
  const service = (await siteForTest({ env: { RATE_LIMIT: "3", TRUST_PROXY: "1" } })).spawn();
  const { post } = callsTo(await service.ready);
  const statuses = async (...addresses) =>
    (await Promise.all(addresses.map((address) => post("{}", ...from(address)))))
      .map(({ status }) => status)
      .sort();
  const limited = [422, 422, 422, 429];
  expect(
    await statuses(
      "192.0.2.1, 203.0.113.7",
      "192.0.2.2, 203.0.113.7",
      "::ffff:203.0.113.7",
      "203.0.113.7:4711",
    ),
  ).toEqual(limited);
  expect(
    await statuses("2001:db8:0:1::1", "2001:db8:0:1::2", "[2001:db8:0:1:ffff::3]:80", "2001:db8:0:1::4"),
  ).toEqual(limited);
  expect(await statuses("2001:db8:0:2::1", "203.0.113.8")).toEqual([422, 422]);
  expect(await statuses("junk", "more junk", "", "1")).toEqual(limited);
  const { json, headers } = await post("{}", ...from("203.0.113.7"));
  expect([json.error, Number(headers.get("retry-after")) <= 60]).toEqual(["rate_limited", true]);
  expect(service.output.join()).not.toMatch(/203\.0\.113|2001:db8/);

  const direct = await serviceForTest({ RATE_LIMIT: "1" });
  expect([
    (await direct.post("{}", ...from("192.0.2.1"))).status,
    (await direct.post("{}", ...from("192.0.2.2"))).status,
  ]).toEqual([422, 429]);
});

describe.skipIf(NO_SERVERS)("with PostgreSQL and Redis", () => {
  test("the rate limit is shared between processes, and holds while Redis is down", async () => {
    const redis = await startRedis();
    onTestFinished(redis.close);
    const first = await serviceForTest({ RATE_LIMIT: "4", TRUST_PROXY: "1", REDIS_URL: redis.url });
    const both = [first, callsTo(await first.spawn().ready)];
    const redisIs = (state) =>
      Promise.all(both.map(({ get }) => until(async () => (await get("/readyz")).json.redis === state)));
    await redisIs("up");
    expect(
      tally(await times(10, async (i) => (await both[i % 2].post("{}", ...from("192.0.2.1"))).status)),
    ).toEqual({ 422: 4, 429: 6 });
    await redis.close();
    await redisIs("down");
    const make = recordMaker(first.buyer, first.seller);
    expect(
      tally(await times(10, async () => (await first.post(make(), ...from("192.0.2.2"))).status)),
    ).toEqual({ 201: 4, 429: 6 });
  });

  test("while the database stalls, work past the bounds is shed and the rest waits", async () => {
    const { limits, post, get, buyer, seller, environment } = small;
    const make = recordMaker(buyer, seller, { schema: V1 });
    await post(make());
    const blocker = postgres(environment.DATABASE_URL, { max: 1 });
    onTestFinished(() => blocker.end());
    await blocker`begin; lock table filings`.simple();
    const room = Math.floor(limits.bytes_in_hand / (limits.body_bytes + limits.bytes_charged_per_request));
    const [posts, reads] = [[], []];
    const outcome = ({ status, json }) => (json.why?.includes("overloaded") ? "shed" : status);
    const answered = Promise.all([
      times(room + 20, async () => posts.push(outcome(await post(make().padEnd(limits.body_bytes))))),
      times(limits.reads_at_once + 20, async () =>
        reads.push(outcome(await get(`/agreement/${"0".repeat(64)}`))),
      ),
    ]);
    await until(() => posts.length >= 20 && reads.length >= 20);
    await blocker`commit`;
    await answered;
    expect([tally(posts), tally(reads)]).toEqual([
      { 201: room, shed: 20 },
      { 404: limits.reads_at_once, shed: 20 },
    ]);
    expect((await post(make())).status).toBe(201);
  });
});
