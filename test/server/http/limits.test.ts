// Each limit at its edge and past it, against the real command with a 256 MiB heap.
import { once } from "node:events";
import { connect } from "node:net";
import { text as readText } from "node:stream/consumers";
import postgres from "postgres";
import { describe, expect, onTestFinished, test } from "vitest";
import { V1, V1_1 } from "../../../src/core/records/agreement/canonical.js";
import { appendEvent, issueReceipt } from "../../../src/index.js";
import { sampleReceipt } from "../../../src/sandbox/samples.js";
import { callsTo, tally } from "../../support/http.js";
import { recordMaker } from "../../support/records.js";
import { startRedis } from "../../support/servers.js";
import { until } from "../../support/waiting.js";
import { NO_SERVERS, siteForTest } from "../../support/world.js";

async function smallService(env = {}) {
  const site = await siteForTest({
    env: { NODE_OPTIONS: "--max-old-space-size=256", RETRY_SECONDS: "3600", ...env },
  });
  const service = site.spawn();
  const url = await service.ready;
  const calls = callsTo(url);
  return {
    ...site,
    ...calls,
    url,
    service,
    keyHost: site.sandbox.keyHost,
    limits: (await calls.get("/agreement")).json.limits,
  };
}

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
  const { limits, post, url, agreement, sandbox } = await smallService();
  const outcome = async (body, path) => {
    const { status, json } = await post(body, path);
    return json.report?.refusals?.[0]?.code ?? json.report?.step ?? status;
  };
  const small = await agreement({ schema: V1 });
  expect([
    await outcome(small.padEnd(limits.body_bytes)),
    await outcome(small.padEnd(limits.body_bytes + 1)),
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
    terms: { edge: zeros(limits.record_values - count(JSON.parse(small))) },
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

test("slow senders are timed out or evicted, and keep nobody from filing", async () => {
  const { limits, url, post, agreement } = await smallService();
  const slowHeaders = await rawPost(url, "x-slow: ");
  const patient = await rawPost(url, "content-length: 2\r\n\r\n{");
  expect((await post(await agreement())).status).toBe(201);
  patient.socket.write("}");
  expect(await patient.answer).toContain("HTTP/1.1 422");

  const room = Math.floor(limits.bytes_arriving / (limits.body_bytes + limits.bytes_charged_per_request));
  const stalled = await times(3 * room, () =>
    rawPost(url, `content-length: ${limits.body_bytes}\r\n\r\n`, " ".repeat(limits.body_bytes - 1)),
  );
  expect((await post(await agreement())).status).toBe(201);
  const answers = tally(
    (await Promise.all(stalled.map(({ answer }) => answer))).map(
      (text) => /"error":"(\w+)"/.exec(text)?.[1] ?? "reset",
    ),
  );
  expect(answers.slow_body).toBeGreaterThan(room / 2);
  expect(answers.slow_body).toBeLessThanOrEqual(room);
  expect(answers.unavailable).toBeGreaterThan(0);
  expect(await slowHeaders.answer).toContain("408");
});

test("a flood of the largest bodies is answered or shed", async () => {
  const { limits, post, get, agreement } = await smallService();
  const heavy = [
    `{"a":[${"[],".repeat(limits.body_bytes / 3 - 4)}0]}`,
    (await agreement({ schema: V1 })).padEnd(limits.body_bytes),
  ];
  expect(
    Object.keys(tally((await times(64, (i) => post(heavy[i % 2]))).map(({ status }) => status))),
  ).toEqual(["200", "201", "422"]);
  for (const { status, headers } of await times(600, (i) => post(heavy[i % 2]))) {
    expect(status === 503 ? headers.has("retry-after") : [200, 422].includes(status)).toBe(true);
  }
  expect((await get("/readyz")).status).toBe(200);
});

test("the rate limit is per client, by IPv6 prefix, and believes only its own proxies", async () => {
  const { post, service } = await smallService({ RATE_LIMIT: "3", TRUST_PROXY: "1" });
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

  const direct = await smallService({ RATE_LIMIT: "1" });
  expect([
    (await direct.post("{}", ...from("192.0.2.1"))).status,
    (await direct.post("{}", ...from("192.0.2.2"))).status,
  ]).toEqual([422, 429]);
});

describe.skipIf(NO_SERVERS)("with PostgreSQL and Redis", () => {
  test("the rate limit is shared between processes, and holds while Redis is down", async () => {
    const redis = await startRedis();
    onTestFinished(redis.close);
    const first = await smallService({ RATE_LIMIT: "4", TRUST_PROXY: "1", REDIS_URL: redis.url });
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

  test("while the database stalls, work past the bounds is shed and the rest times out", async () => {
    const { limits, post, get, buyer, seller, environment } = await smallService();
    const make = recordMaker(buyer, seller, { schema: V1 });
    await post(make());
    const blocker = postgres(environment.DATABASE_URL, { max: 1 });
    onTestFinished(() => blocker.end());
    await blocker`begin; lock table filings`.simple();
    const room = Math.floor(limits.bytes_in_hand / (limits.body_bytes + limits.bytes_charged_per_request));
    const outcome = ({ status, json }) =>
      `${status} ${json.why?.includes("overloaded") ? "shed" : json.error}`;
    const [posts, reads] = await Promise.all([
      times(room + 20, async () => outcome(await post(make().padEnd(limits.body_bytes)))),
      times(limits.reads_at_once + 20, async () => outcome(await get(`/agreement/${"0".repeat(64)}`))),
    ]);
    expect([tally(posts), tally(reads)]).toEqual([
      { "503 unavailable": room, "503 shed": 20 },
      { "503 unavailable": limits.reads_at_once, "503 shed": 20 },
    ]);
    await blocker`commit`;
    expect((await post(make())).status).toBe(201);
  });
});
