import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { issueReceipt } from "../../../src/index.js";
import { sampleAgreement, sampleReceipt } from "../../../src/sandbox/samples.js";
import { Tokens } from "../../../src/server/store/tokens.js";
import { chirograph } from "../../support/command.js";
import { call, tally } from "../../support/http.js";
import { recordMaker } from "../../support/records.js";
import { until } from "../../support/waiting.js";
import { BACKENDS, siteForTest, startWorld, worldForTest } from "../../support/world.js";

const bearer = (token) => ({ authorization: `Bearer ${token}` });

describe.each(BACKENDS)("on %s, with REQUIRE_TOKEN", (backend) => {
  let world;
  let make;
  beforeAll(async () => {
    world = await startWorld({ backend, env: { REQUIRE_TOKEN: "1" } });
    make = recordMaker(world.buyer, world.seller);
  });
  afterAll(() => world.close());
  const command = (...args) => chirograph(["token", ...args], { env: world.environment });
  const post = (token, record = make()) => world.post(record, "/agreement", bearer(token));

  test("a token files until it is revoked, and its filings are counted once each", async () => {
    const added = await command("add", "Alder & Sons", "--json");
    const { token } = added.json;
    expect(added.stderr).toBe("");
    expect(JSON.stringify(await world.sql`select t::text from tokens t`)).not.toContain(token.slice(4));
    expect(await command("add", "Alder & Sons")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("already a token"),
    });

    const text = make();
    const away = world.sandbox.agent("away.example");
    world.sandbox.keyHost.down.add(away.domain);
    const answers = await Promise.all(
      [text, text, text, make(), "{}", await sampleAgreement(world.buyer, away)].map((record) =>
        post(token, record),
      ),
    );
    expect(tally(answers.map(({ status }) => status))).toEqual({ 200: 2, 201: 2, 422: 1, 503: 1 });
    world.sandbox.keyHost.down.clear();
    await until(async () => (await world.statusOf(answers[5].json.canonical_sha256)).filed_at);

    expect((await command("revoke", "Alder & Sons")).status).toBe(0);
    expect((await post(token)).json).toMatchObject({
      error: "unauthorized",
      why: expect.stringContaining("revoked"),
    });
    expect((await command("list", "--json")).json.tokens).toMatchObject([
      {
        name: "Alder & Sons",
        filings: 3,
        filings_by_month: { [answers[0].json.filed_at.slice(0, 7)]: 3 },
        revoked_at: expect.any(String),
      },
    ]);
    const mistaken = await command("revoke", token);
    expect([mistaken.status, mistaken.stderr.includes(token)]).toEqual([2, false]);
  });

  test("no way in files without a token, and reading stays open", async () => {
    const token = await new Tokens(world.sql).add("reader", null);
    const merchant = world.sandbox.merchant("shop.example");
    const receipt = await issueReceipt(sampleReceipt(merchant), merchant);
    const text = await world.agreement({ publication: "private" });
    for (const headers of [{}, bearer("chg_guess"), bearer("other"), { authorization: `Basic ${token}` }])
      for (const [path, body] of [
        ["/agreement", text],
        ["/receipt", receipt],
        ["/agreements", text],
      ]) {
        const answer = await world.post(body, path, headers);
        expect([answer.status, answer.json.error, answer.headers.get("www-authenticate")]).toEqual([
          401,
          "unauthorized",
          "Bearer",
        ]);
      }
    const overMcp = async (headers) => {
      const message = {
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name: "submit", arguments: { record: text } },
      };
      const accepting = { "content-type": "application/json", accept: "application/json, text/event-stream" };
      return (await world.post(JSON.stringify(message), "/mcp", { ...accepting, ...headers })).text;
    };
    expect(await overMcp({})).toContain("unauthorized");
    expect(await overMcp({ authorization: `bearer ${token}` })).toContain("pending_anchor");

    const { url } = (await world.post(text, "/agreement", { ...bearer(token), prefer: "wait=10" })).json;
    const claimed = await call(`${url}.bundle.json`, {
      method: "POST",
      body: text,
      headers: bearer("chg_revoked"),
    });
    expect([
      (await call(url)).status,
      claimed.status,
      (await world.get("/agreement")).json.token_required,
    ]).toEqual([200, 200, true]);
  });
});

test("each token has its own rate limit, and without REQUIRE_TOKEN anyone may still file", async () => {
  const world = await worldForTest({ workers: false, env: { RATE_LIMIT: "2" } });
  const add = async (...args) =>
    (await chirograph(["token", "add", ...args], { env: world.environment })).stdout.trim();
  const tokens = await Promise.all([
    add("usual"),
    add("larger", "--rate-limit", "4"),
    add("unlimited", "--rate-limit", "0"),
  ]);
  const make = recordMaker(world.buyer, world.seller);
  const sixWith = async (token) =>
    tally(
      await Promise.all(
        Array.from({ length: 6 }, async () => (await world.post(make(), "/agreement", bearer(token))).status),
      ),
    );
  // A gateway's own token is none of ours, so its sender counts by address.
  expect(await Promise.all(["a.gateway.jwt", "chg_unknown", ...tokens].map(sixWith))).toEqual([
    { 201: 2, 429: 4 },
    { 401: 6 },
    { 201: 2, 429: 4 },
    { 201: 4, 429: 2 },
    { 201: 6 },
  ]);
  expect((await world.get("/agreement")).json.token_required).toBe(false);
});

test("tokens can be managed before the first start, and a wrong folder is not made", async () => {
  const { environment, folder } = await siteForTest({ backend: "embedded" });
  const token = (args, more) => chirograph(["token", ...args], { env: { ...environment, ...more } });
  expect(await token(["add", "early", "--rate-limit", "1200"])).toMatchObject({
    stdout: expect.stringMatching(/^chg_[0-9a-f]{64}\n$/),
    stderr: expect.stringContaining(`No service has run on ${environment.DATA_DIR} yet`),
  });
  expect((await token(["list"])).stdout).toMatch(/^early +valid +1,200 a minute +0 +0$/m);
  const DATA_DIR = join(folder, "mistyped");
  expect([(await token(["list"], { DATA_DIR })).status, existsSync(DATA_DIR)]).toEqual([2, false]);
});
