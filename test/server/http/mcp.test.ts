import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { tally } from "../../support/http.js";
import { withSignaturesSwapped } from "../../support/records.js";
import { until } from "../../support/waiting.js";
import { startWorld } from "../../support/world.js";

const RATE_LIMIT = 40;
let world;
beforeAll(async () => {
  world = await startWorld({ env: { RATE_LIMIT: String(RATE_LIMIT), TRUST_PROXY: "1" } });
});
afterAll(() => world.close());

let clients = 0;
const newSender = () => ({ "x-forwarded-for": `192.0.2.${++clients}` });

async function connect(options) {
  const client = new Client({ name: "test", version: "1" }, options);
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${world.url}/mcp`), { requestInit: { headers: newSender() } }),
  );
  onTestFinished(() => client.close());
  return client;
}

const post = (body, headers) =>
  world.post(JSON.stringify(body), "/mcp", {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    ...headers,
  });

/** The error code of each call, or ok. */
async function batch(calls, headers) {
  const messages = calls.map(([name, given], id) => ({
    jsonrpc: "2.0",
    id,
    method: "tools/call",
    params: { name, arguments: given },
  }));
  const { text } = await post(messages, headers);
  const results = [...text.matchAll(/^data: (.+)$/gm)].map(([, line]) => JSON.parse(line).result);
  return tally(results.map(({ isError, content }) => (isError ? content[0].text.split(":")[0] : "ok")));
}

test.each([
  ["2025-11-25", undefined],
  ["2026-07-28", { versionNegotiation: { mode: "auto" } }],
])(
  "under revision %s, the official client files a private record and verifies its bundle",
  async (_, options) => {
    const client = await connect(options);
    const use = (name, given) => client.callTool({ name, arguments: given });
    expect((await client.listTools()).tools.map(({ name }) => name).sort()).toEqual([
      "get_bundle",
      "get_status",
      "submit",
      "verify",
    ]);

    const record = await world.agreement({ publication: "private" });
    const address = sha256Hex(record);
    const indented = JSON.stringify(JSON.parse(record), null, 2);
    expect((await use("submit", { record: indented })).structuredContent).toMatchObject({
      canonical_sha256: address,
      status: "pending_anchor",
    });
    await until(async () => (await world.statusOf(address)).log);

    expect(JSON.stringify(await use("get_status", { address }))).not.toMatch(/buyer\.example|Translate/);
    expect(await use("get_bundle", { address })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(/^private/) }],
    });
    const { bundle } = (await use("get_bundle", { record })).structuredContent;
    const { checks } = (await use("verify", { record: bundle, log_key: world.logKey })).structuredContent;
    expect(checks.slice(0, 2).map(({ result }) => result)).toEqual(["ok", "ok"]);
  },
);

test("results are short unless the record's text is asked for, and blank arguments are absent", async () => {
  const client = await connect();
  const use = async (name, given) => (await client.callTool({ name, arguments: given })).content[0].text;
  const record = await world.agreement();
  const address = sha256Hex(record);
  const submitted = await use("submit", { record, full: null });
  const { bitcoin } = await world.anchored(address);
  const results = [
    submitted,
    await use("get_status", { address, record: "" }),
    await use("verify", { address, record: null, keys: "" }),
    await use("verify", { address, log_key: world.logKey, block: bitcoin }),
  ];
  expect(results.map((text) => JSON.parse(text).canonical_sha256)).toEqual(Array(4).fill(address));
  // A token is about four characters of prose, and about two of hex.
  const tokensIn = (text) => (text.length + (text.match(/[0-9a-f]{64}/g)?.length ?? 0) * 64) / 4;
  expect(results.filter((text) => tokensIn(text) >= 500)).toEqual([]);

  expect(JSON.parse(await use("get_status", { address, full: true })).record_canonical).toBe(record);
  expect(JSON.parse(await use("submit", { record: withSignaturesSwapped(record) })).record_canonical).toBe(
    record,
  );
});

test("each call of a batch counts once against the limit that the routes use", async () => {
  const record = await world.agreement();
  const { json } = await world.post(record, "/agreement", { prefer: "wait=10" });
  const sender = newSender();
  const kinds = [
    ["submit", { record }],
    ["get_bundle", { record }],
    ["get_status", { address: json.canonical_sha256 }],
    ["verify", { record }],
  ];
  const calls = Array.from({ length: RATE_LIMIT + 4 }, (_, i) => kinds[i % 4]);
  expect(await batch(calls, sender)).toEqual({ ok: RATE_LIMIT, rate_limited: 4 });
  expect((await world.post(record, "/agreement", sender)).status).toBe(429);
});

test("a batch cannot ask for more than a few megabytes", async () => {
  const record = await world.agreement({ schema: V1, terms: { filler: Array(30).fill('"'.repeat(1000)) } });
  const { json } = await world.post(record, "/agreement", { prefer: "wait=10" });
  const { ok, too_large } = await batch(
    Array(RATE_LIMIT).fill(["get_bundle", { address: json.canonical_sha256 }]),
    newSender(),
  );
  expect([ok > 5, ok + too_large]).toEqual([true, RATE_LIMIT]);
});

test("another site's page, a GET and an oversized body are turned away", async () => {
  const list = { jsonrpc: "2.0", id: 1, method: "tools/list" };
  const answers = [
    await post(list, { origin: world.url }),
    await post(list, { origin: "https://elsewhere.example" }),
    await world.get("/mcp"),
    await post("x".repeat(8 * 1024 * 1024)),
  ];
  expect(answers.map(({ status }) => status)).toEqual([200, 403, 405, 413]);
});
