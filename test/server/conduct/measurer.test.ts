import { createPublicKey, verify } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readJson } from "../../../src/core/base/json.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { CONDUCT_URI, CONDUCT_URIS, EXTENSION_URI, readWalk } from "../../../src/core/conduct/walk.js";
import { canonicalJson } from "../../../src/core/records/agreement/canonical.js";
import { ChirographClient } from "../../../src/index.js";
import { WALKS } from "../../../src/server/conduct/measurer.js";
import { backUp } from "../../../src/server/operator/backup.js";
import { continueLog, planRotation, rotateKey } from "../../../src/server/operator/log.js";
import { restore } from "../../../src/server/operator/restore.js";
import { readSettings } from "../../../src/server/settings.js";
import { startService } from "../../../workers/service.js";
import { machinesForTest } from "../../support/machines.js";
import { BACKENDS, forTest, NO_SERVERS, startWorld, worldForTest } from "../../support/world.js";

const MEASURER = { RECORDER_DOMAIN: "records.example" };
const compensation = { paid_by: "seller", referral_fee: false, listing_fee: false, success_fee_pct: 2.5 };
let agents = 0;

/** An agent that is written to the specification alone. Its card and its answer can be changed. */
function newAgent({ sandbox }, { declares = false, ours = { recorders: ["records.example"] } } = {}) {
  const domain = `agent${++agents}.example`;
  const endpoint = `https://${domain}/a2a`;
  const params = {
    compensation,
    measured_endpoints: [endpoint],
    conduct_record: `https://records.example/conduct/${domain}`,
    witness_intake: "https://ledger.example/witness",
  };
  const extensions = [
    { uri: EXTENSION_URI, params: ours },
    ...(declares ? [{ uri: CONDUCT_URI, params }] : []),
  ];
  const metadata = {
    [`${CONDUCT_URI}/endpoint`]: endpoint,
    [`${CONDUCT_URI}/conduct_record`]: params.conduct_record,
    [`${CONDUCT_URI}/witness_intake`]: params.witness_intake,
  };
  const agent = {
    ...sandbox.agent(domain),
    card: { capabilities: { extensions } },
    params,
    metadata,
    calls: [],
    answer: {
      status: 200,
      headers: { "a2a-extensions": `urn:other, ${CONDUCT_URI}` },
      result: { task: { metadata } },
    },
  };
  const { routes } = sandbox.keyHost;
  routes.set(`https://${domain}/.well-known/agent-card.json`, (_, response) =>
    response.end(JSON.stringify(agent.card)),
  );
  routes.set(endpoint, ({ headers }, response, body) => {
    agent.calls.push({ headers, ...JSON.parse(body) });
    const { status, headers: echoed, result } = agent.answer;
    response.writeHead(status, echoed).end(JSON.stringify({ jsonrpc: "2.0", id: 1, result }));
  });
  return agent;
}

describe("a measurer", () => {
  let world;
  beforeAll(async () => {
    world = await startWorld({ env: MEASURER, workers: false });
  });
  afterAll(() => world.close());

  const wrapperOf = ({ domain }) => new ChirographClient(world.url).conduct(domain);
  const recordOf = async (agent) => JSON.parse((await wrapperOf(agent)).record_canonical);
  const age = ({ domain }, interval) =>
    Promise.all([
      world.sql`update walks set made_at = made_at - ${interval}::interval where domain = ${domain}`,
      world.sql`update walk_leases set ends_at = ends_at - ${interval}::interval where domain = ${domain}`,
    ]);

  test("a party's walk is canonical, and signed by the key at its key_url, which is not the log's", async () => {
    const agent = newAgent(world, { ours: { measurers: ["Records.Example"] } });
    const wrapper = await wrapperOf(agent);
    const { record_canonical: text, signature_ed25519_b64: signature } = wrapper;
    expect(canonicalJson(readJson(text).value)).toBe(text);
    expect(JSON.parse(text)).toMatchObject({
      schema: "jidec-path-v1",
      purpose: `chirograph-party-walk-v1: https://${agent.domain}`,
      walked_at: expect.stringMatching(/:\d\dZ$/),
      witness: { key_url: "https://records.example/conduct/key" },
      nodes: [0, 1, 2].map((n) => ({ n, kind: "fetch", response: { status: 200 } })),
      verdict: { ok: true, outcome: "PASS", n_pass: 2, n_total: 2 },
      agreement_key: { url: agent.keyUrl, public_key_ed25519_b64: agent.signer.publicKey },
    });

    const served = Buffer.from((await world.get("/conduct/key")).json.public_key_ed25519_b64, "base64");
    const key = createPublicKey({
      format: "jwk",
      key: { kty: "OKP", crv: "Ed25519", x: served.toString("base64url") },
    });
    expect(verify(null, Buffer.from(text), key, Buffer.from(signature, "base64"))).toBe(true);
    expect(Buffer.from(world.logKey.split("+").slice(2).join("+"), "base64").includes(served)).toBe(false);
    const party = { domain: agent.domain, publicKey: agent.signer.publicKey };
    expect(await readWalk(JSON.stringify(wrapper), { party })).toMatchObject({
      signature: "valid",
      same_key: true,
    });
  });

  test("many who ask at once get one walk, which is reused for a day and then served for good", async () => {
    const agent = newAgent(world, { declares: true });
    const [first, ...others] = await Promise.all(Array.from({ length: 12 }, () => wrapperOf(agent)));
    expect([...others, await wrapperOf(agent)]).toEqual(Array(12).fill(first));
    expect(agent.calls).toHaveLength(1);

    await age(agent, "25 hours");
    await world.sql`update walks set key_first_seen = '2026-01-02T03:04:05Z' where domain = ${agent.domain}`;
    expect((await recordOf(agent)).agreement_key.first_seen).toBe("2026-01-02T03:04:05Z");
    const sha256 = sha256Hex(first.record_canonical);
    expect((await world.get(`/conduct/${agent.domain}/${sha256.toUpperCase()}`)).json).toEqual(first);
    expect((await world.get(`/conduct/other.example/${sha256}`)).status).toBe(404);
  });

  test("a new key is walked at once, and shows as new", async () => {
    const agent = newAgent(world);
    await wrapperOf(agent);
    await world.sql`update walks set key_first_seen = '2026-01-02T03:04:05Z' where domain = ${agent.domain}`;
    const { signer } = world.sandbox.agent(agent.domain);
    const { agreement_key, walked_at } = await recordOf(agent);
    expect(agreement_key).toMatchObject({ public_key_ed25519_b64: signer.publicKey, first_seen: walked_at });
  });

  test("a walk is reused while its domain's key or card cannot be fetched, until its day is over", async () => {
    const agent = newAgent(world);
    const first = await wrapperOf(agent);
    world.sandbox.keyHost.routes.delete(agent.keyUrl);
    expect(await wrapperOf(agent)).toEqual(first);
    world.sandbox.keyHost.down.add(agent.domain);
    expect(await wrapperOf(agent)).toEqual(first);
    await age(agent, "25 hours");
    await expect(wrapperOf(agent)).rejects.toMatchObject({ code: "walk_failed" });
  });

  test("a failed walk says so, is tried again after a minute, and is kept once however often it fails", async () => {
    const agent = newAgent(world, { declares: true });
    agent.answer.status = 500;
    const failed = await recordOf(agent);
    expect(failed.verdict).toMatchObject({ ok: false, outcome: "FAIL" });
    expect([await recordOf(agent), agent.calls.length]).toEqual([failed, 1]);
    await age(agent, "61 seconds");
    expect([await recordOf(agent), agent.calls.length]).toEqual([failed, 2]);
    agent.answer.status = 200;
    await age(agent, "61 seconds");
    expect((await recordOf(agent)).verdict.outcome).toBe("PASS");
  });

  test.skipIf(NO_SERVERS)("two processes have one key, and make one walk between them", async () => {
    const settings = readSettings({ ...world.environment, LOG_LEVEL: "silent" });
    const options = {
      intake: true,
      workers: false,
      resolve: async () => [],
      ca: world.sandbox.keyHost.certificate,
    };
    const second = await startService(settings, options);
    await forTest({ close: second.stop });
    const agent = newAgent(world, { declares: true });
    const walks = await Promise.all([
      wrapperOf(agent),
      new ChirographClient(second.url).conduct(agent.domain),
    ]);
    expect([walks[0], agent.calls.length]).toEqual([walks[1], 1]);
  });

  describe("walking one agent", () => {
    const resultsOf = ({ assertions }) =>
      Object.fromEntries(assertions.map(({ claim, result }) => [claim.split(":")[0], result]));
    const PASSING = {
      card_bytes_stable: true,
      conduct_ext_declared: true,
      compensation_well_formed: true,
      measured_endpoint_answered: true,
      payment_required_as_declared: null,
      extension_echoed: true,
      metadata_echoed: true,
      endpoint_bound: true,
      agreement_key_served: true,
    };
    const UNANSWERED = { measured_endpoint_answered: false, metadata_echoed: null, endpoint_bound: null };
    const UNPAID = { ...UNANSWERED, measured_endpoint_answered: null };

    test("a card that declares conduct-v1 gets that walk, and then the fetch of its key", async () => {
      const agent = newAgent(world, { declares: true });
      const record = await recordOf(agent);
      expect(record).toMatchObject({
        purpose: `a2a-conduct-walk-v1: https://${agent.domain}/a2a`,
        nodes: [
          {},
          {},
          { kind: "compute" },
          { request: { method: "POST" } },
          { n: 4, request: { url: agent.keyUrl } },
        ],
        verdict: { n_pass: 8, n_total: 8 },
      });
      expect(resultsOf(record)).toEqual(PASSING);
      expect(agent.calls).toMatchObject([
        { method: "SendMessage", headers: { "a2a-extensions": CONDUCT_URI, "a2a-version": "1.0" } },
      ]);
    });

    test.each([
      [
        "the other spelling of the URI",
        {},
        ({ card }) => (card.capabilities.extensions[1].uri = CONDUCT_URIS[1]),
      ],
      [
        "metadata in the status message",
        {},
        ({ answer, metadata }) => (answer.result = { task: { status: { message: { metadata } } } }),
      ],
      [
        "an agent of A2A 0.3",
        {},
        ({ card, answer, metadata }) => {
          card.protocolVersion = "0.3.0";
          Object.assign(answer, {
            headers: { "x-a2a-extensions": CONDUCT_URI },
            result: { kind: "message", metadata },
          });
        },
      ],
      [
        "a card that changes",
        { card_bytes_stable: false },
        ({ card }) => Object.defineProperty(card, "nonce", { enumerable: true, get: Math.random }),
      ],
      [
        "two copies that disagree",
        { compensation_well_formed: false },
        ({ card }) => (card.compensation = { ...compensation, listing_fee: true }),
      ],
      [
        "a required extension",
        { compensation_well_formed: false },
        ({ card }) => (card.capabilities.extensions[1].required = true),
      ],
      ["no echo", { extension_echoed: false }, ({ answer }) => (answer.headers = {})],
      [
        "other metadata",
        { metadata_echoed: false },
        ({ metadata }) => (metadata[`${CONDUCT_URI}/witness_intake`] = "https://x.example"),
      ],
      [
        "an answer from elsewhere",
        { endpoint_bound: false },
        ({ metadata }) => (metadata[`${CONDUCT_URI}/served_by`] = "https://x.example"),
      ],
      ["an error", UNANSWERED, ({ answer }) => (answer.result = undefined)],
      [
        "a declared 402",
        { ...UNPAID, payment_required_as_declared: true },
        ({ card, answer }) => {
          card.x402 = true;
          answer.status = 402;
        },
      ],
      [
        "an undeclared 402",
        { ...UNPAID, payment_required_as_declared: false },
        ({ answer }) => (answer.status = 402),
      ],
      [
        "no endpoint",
        { ...UNANSWERED, extension_echoed: false, compensation_well_formed: false },
        ({ params }) => (params.measured_endpoints = []),
      ],
      [
        "a key on another domain",
        { agreement_key_served: false },
        ({ card }) => (card.capabilities.extensions[0].params.key_url = world.buyer.keyUrl),
      ],
      [
        "no key",
        { agreement_key_served: false },
        ({ keyUrl }) => world.sandbox.keyHost.routes.delete(keyUrl),
      ],
    ])("the assertions tell of %s", async (_, differences, change) => {
      const agent = newAgent(world, { declares: true });
      change(agent);
      const record = await recordOf(agent);
      expect(resultsOf(record)).toEqual({ ...PASSING, ...differences });
      expect(record.verdict.ok).toBe(!Object.values(differences).includes(false));
      expect("agreement_key" in record).toBe(differences.agreement_key_served !== false);
    });

    test("an endpoint on a private address is not called", async () => {
      const agent = newAgent(world, { declares: true });
      agent.params.measured_endpoints = [`https://127.0.0.1:${world.sandbox.keyHost.port}/a2a`];
      expect((await recordOf(agent)).nodes[3].response).toMatchObject({
        status: 0,
        body_sha256: sha256Hex(""),
      });
      expect([...world.sandbox.keyHost.requests.keys()].filter((host) => host.startsWith("127."))).toEqual(
        [],
      );
    });

    test("a domain whose card does not ask for it is fetched once, and not walked", async () => {
      const agent = newAgent(world, { declares: true, ours: { recorders: ["elsewhere.example"] } });
      await expect(wrapperOf(agent)).rejects.toMatchObject({ status: 403, code: "not_named" });
      expect(world.sandbox.keyHost.requests.get(agent.domain)).toBe(1);
      await expect(wrapperOf(world.buyer)).rejects.toMatchObject({
        status: 502,
        message: expect.stringContaining("404"),
      });
      await expect(wrapperOf({ domain: "a b" })).rejects.toMatchObject({ status: 400 });
    });

    test("the service does not walk itself", async () => {
      const agent = newAgent(world, { declares: true });
      agent.params.measured_endpoints = ["https://records.example/mcp"];
      await expect(wrapperOf(agent)).rejects.toMatchObject({ code: "self_witness" });
    });

    test("a domain that keeps changing its key cannot fill the disk", async () => {
      const agent = newAgent(world);
      const walkNewKey = async () =>
        (await world.get(`/conduct/${world.sandbox.agent(agent.domain).domain}`)).status;
      for (let walks = 0; walks < WALKS.perDomainAndDay; walks++) expect(await walkNewKey()).toBe(200);
      expect(await walkNewKey()).toBe(429);
    });
  });
});

test("a service with no domain signs no walks, and each request counts against the rate limit", async () => {
  const world = await worldForTest({ env: { RATE_LIMIT: "1" }, workers: false });
  const ask = async () => (await world.get("/conduct/buyer.example")).json.error;
  expect([await ask(), await ask()]).toEqual(["no_measurer", "rate_limited"]);
});

test("the measurer's key and its walks outlast a new log key, a backup and a restore", async () => {
  const machines = await machinesForTest(MEASURER);
  const first = await machines.machine(BACKENDS.at(-1));
  const [known, later] = [newAgent(machines), newAgent(machines)];
  const before = await first.start();
  const walk = (await before.get(`/conduct/${known.domain}`)).json;
  await before.stop();

  await rotateKey(first.settings, await planRotation(first.settings));
  const file = machines.newPath();
  await backUp(first.settings, file);
  const second = await machines.machine(BACKENDS.at(-1), first);
  await restore(second.settings, file);
  const after = await second.start();
  expect((await after.get(`/conduct/${known.domain}/${sha256Hex(walk.record_canonical)}`)).json).toEqual(
    walk,
  );
  expect((await after.get(`/conduct/${later.domain}`)).json.error).toBe("sealing_halted");
  await continueLog(second.settings);
  expect((await after.get(`/conduct/${later.domain}`)).json.public_key_ed25519_b64).toBe(
    walk.public_key_ed25519_b64,
  );
});
