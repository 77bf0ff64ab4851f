import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { ChirographClient } from "../../src/client/client.js";
import { HttpRecorder } from "../../src/client/http-recorder.js";
import { confirmBlock, fetchPartyKey } from "../../src/client/look-ups.js";
import { WebhookReceiver } from "../../src/client/webhook-receiver.js";
import { sha256Hex } from "../../src/core/base/platform.js";
import { verifyBundle } from "../../src/index.js";
import { sampleAgreement } from "../../src/sandbox/samples.js";
import { run } from "../support/command.js";
import { AUDITOR, ROOT } from "../support/examples.js";
import { serverForTest, silentServerForTest } from "../support/loopback.js";
import { withSignaturesSwapped } from "../support/records.js";
import { startWorld } from "../support/world.js";

const CONDUCT = ["conduct of buyer.example", "conduct of seller.example"];
let world;
let client;
beforeAll(async () => {
  world = await startWorld();
  client = new ChirographClient(world.url);
});
afterAll(() => world.close());

describe("one call from a signed record to a verified bundle", () => {
  const heldIn = ({ bundle }) => Object.values(JSON.parse(bundle).pinned).map(atob).sort();

  test.each(["public", "private"])(
    "holds the files of a %s record, and gives the other party the first filing",
    async (publication) => {
      const text = await world.agreement({ publication });
      const first = await client.record(text, { files: [CONDUCT[0]], logKey: world.logKey });
      const wrapper = JSON.stringify({ record: { record_canonical: CONDUCT[1] } });
      const second = await client.record(withSignaturesSwapped(text), { files: [wrapper] });
      expect([first.address, second.address, second.logKey]).toEqual([
        sha256Hex(text),
        sha256Hex(text),
        world.logKey,
      ]);
      expect([heldIn(first), heldIn(second)]).toEqual([[CONDUCT[0]], CONDUCT]);
      const { checks } = second.report;
      expect([checks.signatures.result, checks.log.result, checks.domains.result]).toEqual([
        "ok",
        "ok",
        "ok",
      ]);
    },
  );

  test("sees a parked record through", async () => {
    const { keyHost } = world.sandbox;
    keyHost.down.add("away.example");
    const text = await sampleAgreement(world.buyer, world.sandbox.agent("away.example"));
    const patient = new ChirographClient(world.url, { onRetry: () => keyHost.down.clear() });
    expect((await patient.record(text)).report.checks.log.result).toBe("ok");
  });

  test("sends nothing with a file that is not pinned, and fails under another log's key", async () => {
    const text = await world.agreement();
    await expect(client.record(text, { files: [CONDUCT[0], "other"] })).rejects.toThrow(
      "files[1]: The record does not pin",
    );
    await expect(client.status(sha256Hex(text))).rejects.toMatchObject({ code: "not_found" });
    await expect(client.record(text, { logKey: AUDITOR.logKey })).rejects.toMatchObject({
      code: "bad_bundle",
    });
  });
});

describe("waiting for the block", () => {
  async function waitWith(url) {
    const { canonical_sha256: address } = await client.submit(await world.agreement());
    await client.waitForProof(address);
    const webhooks = new WebhookReceiver(url);
    const answers = [];
    world.sandbox.keyHost.routes.set(url, async ({ headers }, response, body) => {
      const forged = { ...headers, "webhook-signature": `v1,${btoa("x".repeat(32))}` };
      for (const each of [forged, headers])
        answers.push(
          (await webhooks.fetch(new Request(url, { method: "POST", headers: each, body }))).status,
        );
      response.writeHead(answers.at(-1)).end();
    });
    const [retries, onStatus] = [[], vi.fn(() => world.sandbox.mine())];
    const waiting = new ChirographClient(world.url, { onRetry: (why) => retries.push(why) });
    const { status } = await waiting.waitForProof(address, { until: "anchored", webhooks, onStatus });
    return { status, answers, retries, looks: onStatus.mock.calls.length };
  }

  test("takes a signed webhook as the prompt to look again", async () => {
    expect(await waitWith("https://buyer.example/hook")).toEqual({
      status: "anchored",
      answers: [401, 204],
      retries: [],
      looks: 2,
    });
  });

  test("polls when it cannot subscribe", async () => {
    expect(await waitWith("https://stranger.example/hook")).toMatchObject({
      status: "anchored",
      answers: [],
      retries: [expect.stringContaining("Could not subscribe")],
    });
  });
});

test("the HTTP recorder gives refusals and unknown addresses as values", async () => {
  const recorder = new HttpRecorder(world.url);
  const answers = [
    await recorder.submit("{}"),
    await recorder.status("0".repeat(64)),
    await recorder.bundle("../log/key"),
  ];
  expect(answers.map(({ status, error }) => [status, error.error])).toEqual([
    [422, "refused"],
    [404, "not_found"],
    [404, "not_found"],
  ]);
});

test("an abort reaches a request in flight", async () => {
  const { port, spokenTo } = await silentServerForTest();
  const controller = new AbortController();
  void spokenTo.then(() => controller.abort());
  const silent = new ChirographClient(`http://127.0.0.1:${port}`, { signal: controller.signal });
  await expect(silent.describe()).rejects.toMatchObject({ name: "AbortError" });
});

test("the token goes with what is sent, and not with what is read", async () => {
  const seen = [];
  const url = await serverForTest(({ method, headers }, response) => {
    seen.push(`${method} ${headers.authorization}`);
    response.writeHead(401).end('{"error":"unauthorized","why":"No."}');
  });
  vi.stubEnv("CHIROGRAPH_TOKEN", "from-environment\r\n");
  const text = await world.agreement();
  for (const token of [undefined, "given"])
    await expect(new ChirographClient(url, { token }).submit(text)).rejects.toMatchObject({
      code: "unauthorized",
    });
  await expect(new ChirographClient(url).describe()).rejects.toThrow();
  vi.unstubAllEnvs();
  expect(seen).toEqual(["POST Bearer from-environment", "POST Bearer given", "GET undefined"]);
});

test("the library confirms a block, and fetches a party's key", async () => {
  const { environment } = world.sandbox;
  const address = await world.file(await world.agreement());
  const { bitcoin } = await world.anchored(address);
  const block = await confirmBlock(bitcoin.height, { environment });
  const { bundle, logKey } = await client.fetchEvidence(address);
  expect((await verifyBundle(bundle, { logKey, block })).verdict).toBe("ok");
  await expect(confirmBlock(9999, { environment })).rejects.toMatchObject({ name: "Unreachable" });
  await expect(fetchPartyKey("https://127.0.0.1/key", { environment })).rejects.toThrow("names an address");

  // In a process of its own, since NODE_EXTRA_CA_CERTS is read at start.
  const script = `import { fetchPartyKey } from "./dist/src/client/look-ups.js";
    console.log(JSON.stringify(await Promise.all(process.argv.slice(1).map((party) => fetchPartyKey(party)))));`;
  const { keyUrl, signer } = world.buyer;
  const { json } = await run(
    process.execPath,
    ["--input-type=module", "-e", script, "https://Buyer.example/", keyUrl],
    { cwd: ROOT, env: environment },
  );
  expect(json).toEqual(Array(2).fill({ keyUrl, publicKey: signer.publicKey }));
});
