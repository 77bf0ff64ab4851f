import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { V1, V1_1 } from "../../../src/core/records/agreement/canonical.js";
import { issueReceipt, keyDocument } from "../../../src/index.js";
import { KEY_FETCH, keyFetcher } from "../../../src/net/key-fetcher.js";
import { download } from "../../../src/net/request.js";
import { newAgent, sampleAgreement, sampleReceipt } from "../../../src/sandbox/samples.js";
import { serveFolder } from "../../support/file-server.js";
import { limitsForTest } from "../../support/limits.js";
import { recordMaker, withSignaturesSwapped } from "../../support/records.js";
import { stoppedClock } from "../../support/stopped-clock.js";
import { until } from "../../support/waiting.js";
import { startWorld } from "../../support/world.js";

let world;
let keyHost;
let made = 0;
const freshAgent = () => world.sandbox.agent(`party-${made++}.example`);
const clock = stoppedClock();
/** Past the second for which a failure is cached, and a key counts as fresh. */
const aSecondLater = () => clock.advance(1001);
const retry = async () => {
  aSecondLater();
  await world.hurry();
  await world.work("retry");
};

beforeAll(async () => {
  world = await startWorld({ workers: false });
  keyHost = world.sandbox.keyHost;
});
afterAll(() => world.close());

describe("fetching", () => {
  const documentOf = (agent) => JSON.stringify(keyDocument(agent.signer.publicKey));

  test.each([
    ["404", () => (_, response) => response.writeHead(404).end(), "answered 404"],
    [
      "a redirect",
      () => (_, response) => response.writeHead(302, { location: "/elsewhere" }).end(),
      "redirect",
    ],
    ["a page", () => (_, response) => response.end("<html>"), "not a key document"],
    ["a short key", () => (_, response) => response.end('{"public_key_ed25519_b64":"AAAA"}'), "32 bytes"],
    [
      "64 KiB and one byte",
      (agent) => (_, response) => response.end(documentOf(agent).padEnd(65_537)),
      "over 65,536 bytes",
    ],
  ])("%s is unreachable, with the cause", async (_, handlerFor, cause) => {
    const agent = freshAgent();
    keyHost.routes.set(agent.keyUrl, handlerFor(agent));
    keyHost.publish(`https://${agent.domain}/elsewhere`, documentOf(agent));
    const { status, json } = await world.post(await sampleAgreement(world.buyer, agent));
    expect([status, json.error, json.why]).toEqual([
      503,
      "key_url_unreachable",
      expect.stringContaining(cause),
    ]);
  });

  test("a body that never ends is unreachable once its time is up", async () => {
    limitsForTest(KEY_FETCH, { seconds: 0.1 });
    const agent = freshAgent();
    keyHost.routes.set(agent.keyUrl, (_, response) => response.write("{"));
    const fetchKeys = keyFetcher({
      connectTo: [{ pattern: "*.example", host: "127.0.0.1", port: String(keyHost.port) }],
      resolve: async () => [],
      ca: keyHost.certificate,
    });
    await expect(fetchKeys("agreement", agent.keyUrl)).rejects.toThrow("no answer in 0.1 seconds");
  });

  test("a document of exactly 64 KiB, with a byte order mark and other members, is read", async () => {
    const agent = freshAgent();
    keyHost.publish(
      agent.keyUrl,
      `\uFEFF${documentOf(agent).replace("{", '{\r\n"note": 1.5,').padEnd(65_533)}`,
    );
    expect((await world.post(await sampleAgreement(world.buyer, agent))).status).toBe(201);
  });

  test("a certificate from an unknown authority is not accepted", async () => {
    const fetchKeys = keyFetcher({
      connectTo: [{ pattern: "*.example", host: "127.0.0.1", port: String(keyHost.port) }],
      resolve: async () => [],
    });
    await expect(fetchKeys("agreement", world.buyer.keyUrl)).rejects.toThrow("certificate");
  });

  test("a host that does not speak TLS is unreachable, in words and not OpenSSL's error line", async () => {
    const { port } = new URL(await serveFolder("."));
    const fetchKeys = keyFetcher({
      connectTo: [{ pattern: "*.example", host: "127.0.0.1", port }],
      resolve: async () => [],
    });
    await expect(fetchKeys("agreement", world.buyer.keyUrl)).rejects.toThrow(/^TLS failed \([a-z ]+\)$/);
    await expect(download(`https://127.0.0.1:${port}`, { limit: 1 })).rejects.toThrow(
      /\d: TLS failed \([a-z ]+\)$/,
    );
  });

  test("a receipt's keys follow a redirect on their own origin only", async () => {
    const statusWith = async (domain, location) => {
      const merchant = world.sandbox.merchant(domain);
      keyHost.publish(new URL(location, merchant.origin).href, merchant.keys);
      keyHost.routes.set(merchant.keyUrl, (_, response) =>
        response.writeHead(301, { location }).end("moved"),
      );
      return (await world.post(await issueReceipt(sampleReceipt(merchant), merchant), "/receipt")).status;
    };
    expect([
      await statusWith("same.example", "/keys"),
      await statusWith("cross.example", "https://cdn.example/keys"),
    ]).toEqual([201, 503]);
    expect(keyHost.requests.has("cdn.example")).toBe(false);
  });

  test("simultaneous and later records share one fetch, for a minute", async () => {
    const agent = freshAgent();
    const make = recordMaker(world.buyer, agent);
    await Promise.all(Array.from({ length: 20 }, () => world.file(make())));
    await world.file(make());
    expect(keyHost.requests.get(agent.domain)).toBe(1);
    clock.advance(60_001);
    await world.file(make());
    expect(keyHost.requests.get(agent.domain)).toBe(2);
  });

  test("a busy party's key is refreshed before it expires, over one connection, and is never used after 60 seconds", async () => {
    const agent = freshAgent();
    const make = recordMaker(world.buyer, agent);
    const asked = [];
    const answerLatest = () => asked.at(-1).response.end(documentOf(agent));
    const seenAtOf = async (address) => {
      const [{ note }] = await world.sql`select note from filings where address = decode(${address}, 'hex')`;
      return JSON.parse(note).keys.find(({ url }) => url === agent.keyUrl).seen_at;
    };
    let firstSocket;
    keyHost.routes.set(agent.keyUrl, ({ socket }, response) => {
      firstSocket = socket;
      response.end(documentOf(agent));
    });
    let seenAt = await seenAtOf(await world.file(make()));
    keyHost.routes.set(agent.keyUrl, ({ socket }, response) => asked.push({ socket, response }));

    for (const count of [1, 2]) {
      clock.advance(50_000);
      // The host has not answered, so this filing did not wait for it.
      expect(await seenAtOf(await world.file(make()))).toBe(seenAt);
      await until(() => asked.length === count);
      answerLatest();
      seenAt = await until(async () => {
        const latest = await seenAtOf(await world.file(make()));
        return latest !== seenAt && latest;
      });
    }
    expect(asked.map(({ socket }) => socket === firstSocket)).toEqual([true, true]);

    keyHost.routes.delete(agent.keyUrl);
    clock.advance(59_000);
    await world.file(make());
    await until(() => keyHost.requests.get(agent.domain) === 4);
    await world.file(make());
    clock.advance(1001);
    expect((await world.post(make())).json.status).toBe("waiting_for_key");
  });

  test.each([V1, V1_1])(
    "under %s a changed key is fetched before refusing, and identical bytes still answer 200",
    async (schema) => {
      const before = freshAgent();
      const filed = await sampleAgreement(world.buyer, before, { schema });
      await world.file(filed);
      const after = world.sandbox.agent(before.domain);
      aSecondLater();
      await world.file(await sampleAgreement(world.buyer, after, { schema }));
      expect([
        (await world.post(filed)).status,
        (await world.post(withSignaturesSwapped(filed))).status,
      ]).toEqual([200, 422]);
    },
  );
});

describe("parking", () => {
  const park = async (changes) => {
    const agent = newAgent(`party-${made++}.example`);
    const text = await sampleAgreement(world.buyer, agent, changes);
    expect((await world.post(text)).json.status).toBe("waiting_for_key");
    return {
      text,
      address: sha256Hex(text),
      publish: (key = agent.signer.publicKey) => keyHost.publish(agent.keyUrl, keyDocument(key)),
    };
  };

  test("a v1 signature that can be checked must hold first", async () => {
    const impostor = newAgent(world.buyer.domain);
    const { status, json } = await world.post(
      await sampleAgreement(impostor, newAgent("absent.example"), { schema: V1 }),
    );
    expect([status, json.report.refusals.map(({ code }) => code)]).toEqual([
      422,
      expect.arrayContaining(["signature_invalid"]),
    ]);
  });

  test("another key at the URL ends in refused, and sending again starts afresh", async () => {
    const { text, address, publish } = await park();
    publish(world.seller.signer.publicKey);
    await retry();
    expect(await world.statusOf(address)).toMatchObject({ status: "refused", codes: ["key_url_mismatch"] });
    expect(await world.sql`select record, key_host, client from parked where status = 'refused'`).toEqual([
      { record: null, keyHost: null, client: null },
    ]);
    publish();
    aSecondLater();
    await world.file(text);
    expect((await world.statusOf(address)).status).toBe("pending_anchor");
  });

  test("two orders of one agreement end as one filing and one duplicate", async () => {
    const { text, address, publish } = await park();
    const swapped = (await world.post(withSignaturesSwapped(text))).json.canonical_sha256;
    publish();
    await retry();
    const statuses = await Promise.all([address, swapped].map((each) => world.statusOf(each)));
    const [duplicate, filed] = statuses.sort((a, b) => a.status.localeCompare(b.status));
    expect([duplicate.status, filed.status, duplicate.duplicate_of]).toEqual([
      "duplicate",
      "pending_anchor",
      filed.canonical_sha256,
    ]);
  });

  test("it expires after 72 hours, can be sent again, and its ending is forgotten after a week", async () => {
    const { text, address } = await park();
    const expire = async (hours) => {
      await world.sql`update parked set parked_at = now() - make_interval(hours => ${hours}) where address = decode(${address}, 'hex')`;
      await world.hurry();
      await world.work("retry");
      return (await world.statusOf(address)).status;
    };
    expect([
      await expire(71),
      await expire(72),
      (await world.post(text)).json.status,
      await expire(72),
    ]).toEqual(["waiting_for_key", "expired", "waiting_for_key", "expired"]);
    await world.sql`update parked set due_at = due_at - interval '7 days' where status = 'expired'`;
    await world.work("retry");
    expect((await world.statusOf(address)).error).toBe("not_found");
  });
});
