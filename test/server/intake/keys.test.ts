import { createServer } from "node:net";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { V1, V1_1 } from "../../../src/core/records/agreement/canonical.js";
import { issueReceipt, keyDocument } from "../../../src/index.js";
import { guardedLookup, isPublicAddress } from "../../../src/net/address-guard.js";
import { download } from "../../../src/net/download.js";
import { keyFetcher } from "../../../src/net/key-fetcher.js";
import { newAgent, sampleAgreement, sampleReceipt } from "../../../src/sandbox/samples.js";
import { serveFolder } from "../../support/file-server.js";
import { recordMaker, withSignaturesSwapped } from "../../support/records.js";
import { freePort } from "../../support/servers.js";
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
      "16 KiB and one byte",
      (agent) => (_, response) => response.end(documentOf(agent).padEnd(16_385)),
      "over 16,384 bytes",
    ],
    ["a body that never ends", () => (_, response) => response.write("{"), "no answer in 5 seconds"],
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

  test("a document of exactly 16 KiB, with a byte order mark and other members, is read", async () => {
    const agent = freshAgent();
    keyHost.publish(
      agent.keyUrl,
      `\uFEFF${documentOf(agent).replace("{", '{\r\n"note": 1.5,').padEnd(16_381)}`,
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

describe("the address guard", () => {
  // Judged as text only: nothing here is dialled.
  test.each(
    `0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.255.0.9 169.254.1.1 172.16.0.1 192.0.0.8 192.0.2.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
     :: ::1 ::ffff:127.0.0.1 ::ffff:8.8.8.8 ::10.0.0.1 64:ff9b::a00:1 fc00::1 fe80::1 fec0::1 ff02::1 2001::1 2001:db8::1 2002:a00:1::1 4000::1 nonsense`.split(
      /\s+/,
    ),
  )("%s is not public", (address) => expect(isPublicAddress(address)).toBe(false));

  test("a name is resolved once for each connection, which gets exactly the checked addresses", async () => {
    const answers = [["93.184.216.34", "2606:2800:220:1::1"], ["127.0.0.1"], ["93.184.216.34", "10.0.0.1"]];
    const lookup = guardedLookup(async () => answers.shift());
    const ask = () =>
      new Promise((done) =>
        lookup("rebinding.test", { all: true }, (error, found) =>
          done(error?.message ?? found.map(({ address }) => address)),
        ),
      );
    expect([await ask(), await ask(), await ask()]).toEqual([
      ["93.184.216.34", "2606:2800:220:1::1"],
      expect.stringContaining("not public"),
      expect.stringContaining("not public"),
    ]);
  });

  test("no connection reaches a loopback server, however it is named", async () => {
    let connections = 0;
    const port = await freePort();
    const server = createServer((socket) => {
      connections++;
      socket.destroy();
    }).listen(port, "127.0.0.1");
    onTestFinished(() => void server.close());
    const addresses = {
      "plain.test": "127.0.0.1",
      "mapped.test": "::ffff:127.0.0.1",
      localhost: "127.0.0.1",
    };
    const connectTo = [{ pattern: "allowed.test", host: "127.0.0.1", port: String(port) }];
    const fetchKeys = keyFetcher({ connectTo, resolve: async (host) => [addresses[host]] });

    for (const host of [
      ...Object.keys(addresses),
      "127.0.0.1",
      "0x7f.1",
      "2130706433",
      "127.0.0.1.",
      "[::ffff:127.0.0.1]",
    ]) {
      await expect(fetchKeys("agreement", `https://${host}:${port}/key`)).rejects.toThrow(
        /not public|names an address/,
      );
    }
    expect(connections).toBe(0);
    await expect(fetchKeys("agreement", "https://allowed.test/key")).rejects.toThrow();
    expect(connections).toBe(1);
  });
});
