import { createServer } from "node:http";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ChirographClient } from "../../../src/client/client.js";
import { identify } from "../../../src/client/records.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { keyDocument } from "../../../src/core/records/agreement/key-set.js";
import { writeBundle } from "../../../src/core/records/bundle.js";
import { signGet } from "../../../src/net/signed-requests.js";
import { serveOnLoopback } from "../../../src/sandbox/loopback.js";
import { newAgent, sampleAgreement } from "../../../src/sandbox/samples.js";
import { FEED } from "../../../src/server/intake/limits.js";
import { erase } from "../../support/erasing.js";
import { inSeconds, newPair, readFeed } from "../../support/feeds.js";
import { limitsForTest } from "../../support/limits.js";
import { recordMaker } from "../../support/records.js";
import { handedOver } from "../../support/succession.js";
import { until } from "../../support/waiting.js";
import { BACKENDS, forTest, startWorld, worldForTest } from "../../support/world.js";

/** The service goes by a key that it fetched within the last second. */
const onceKeyIsSeen = (world, party) => until(() => readFeed(world, party).catch(() => undefined));

describe.each(BACKENDS)("on %s", (backend) => {
  let world;
  beforeAll(async () => {
    world = await startWorld({ backend });
  });
  afterAll(() => world.close());

  test("both parties read all that names them, at once and in order, and go on from the cursor", async () => {
    const { buyer, seller, offer } = newPair(world);
    const empty = await readFeed(world, buyer);
    const texts = [
      await offer({ publication: "private" }),
      await sampleAgreement(seller, buyer, { schema: V1, publication: "public" }),
    ];
    for (const text of [texts[0], await world.agreement(), texts[1]]) await world.file(text);

    const feed = await readFeed(world, buyer, { cursor: empty.cursor });
    expect([empty.records, feed.records, (await readFeed(world, seller)).records]).toEqual([
      [],
      texts,
      texts,
    ]);
    const { filed_at } = await world.statusOf(sha256Hex(texts[0]));
    expect(feed.filings[0]).toEqual({
      filed_at,
      kind: "agreement",
      canonical_sha256: sha256Hex(texts[0]),
      record_canonical: texts[0],
    });
    expect(await readFeed(world, buyer, { cursor: feed.cursor })).toMatchObject({
      records: [],
      cursor: feed.cursor,
    });

    const later = await offer();
    await world.file(later);
    expect((await readFeed(world, buyer, { cursor: feed.cursor })).records).toEqual([later]);
    // As after a restore, in which the index went to another entry.
    const stale = feed.cursor.replace(/-.*/, "-0123456789abcdef");
    expect((await readFeed(world, buyer, { cursor: stale })).records).toEqual([...texts, later]);

    await erase(world, sha256Hex(texts[0]));
    expect((await readFeed(world, seller)).records).toEqual([texts[1], later]);
    expect(await world.sql`select from feeds where domain = ${seller.domain}`).toHaveLength(2);
  });

  test("a long feed comes in pages, with bundles that verify and hold the pinned files", async () => {
    limitsForTest(FEED, { entries: 20 });
    const { buyer, seller } = newPair(world);
    const texts = Array.from(
      { length: FEED.entries + 1 },
      recordMaker(buyer, seller, { publication: "private" }),
    );
    await world.post(texts.join("\n"), "/agreements");
    const { records, pages } = await readFeed(world, buyer);
    expect([records.toSorted(), pages]).toEqual([texts.toSorted(), 2]);

    const client = new ChirographClient(world.url);
    await client.attach(records[0], `agent card of ${buyer.domain}`);
    const page = await client.feed(seller, { bundles: true });
    expect(page.complete_until).toBeUndefined();
    const [{ bundle, canonical_sha256 }] = page.filings;
    const { report } = await client.checkEvidence(writeBundle(bundle), canonical_sha256, {
      logKey: world.logKey,
    });
    expect(report.pinned.filter(({ held }) => held)).toHaveLength(1);
  });
});

describe("who may read", () => {
  let world;
  beforeAll(async () => {
    world = await startWorld();
  });
  afterAll(() => world.close());

  test.each([
    ["a handover that the old key signed", (old, next) => handedOver(old, next), true],
    ["a compromise that it signed", (old, next) => handedOver(old, next, { reason: "compromise" }), true],
    [
      "one that it did not",
      (old, next) => handedOver(old, next, { reason: "compromise", signers: ["new"] }),
      false,
    ],
    ["no handover", (_old, next) => keyDocument(next.signer.publicKey), false],
  ])(
    "after %s, the old key is shut out, and the new one reads what it inherits",
    async (_, document, reads) => {
      const { buyer, offer } = newPair(world);
      const text = await offer({ publication: "private" });
      await world.file(text);
      const next = newAgent(buyer.domain);
      world.sandbox.keyHost.publish(buyer.keyUrl, document(buyer, next));

      const { filings } = await onceKeyIsSeen(world, next);
      if (reads) expect(filings).toMatchObject([{ record_canonical: text }]);
      else expect(filings).toEqual([{ filed_at: expect.any(String) }]);
      await expect(readFeed(world, buyer)).rejects.toMatchObject({ status: 401, code: "bad_signature" });
      expect((await world.post(await offer())).json.codes).toEqual(["key_url_mismatch"]);
    },
  );

  test("a key on a subdomain is not told when the domain's other filings were made", async () => {
    const { buyer, offer } = newPair(world);
    await world.file(await offer());
    const tenant = world.sandbox.agent(`tenant.${buyer.domain}`);
    expect((await readFeed(world, { ...tenant, domain: buyer.domain })).filings).toEqual([]);
  });

  test("a signature is good for one key, domain, service, URL and minute", async () => {
    const { buyer, seller } = newPair(world);
    const path = `/party/${buyer.domain}/filings`;
    const url = world.url + path;
    const refused = [
      {},
      { signature: "sig=:AAAA:", "signature-input": "not a dictionary (" },
      await signGet(url, seller),
      await signGet(url, { ...seller, keyUrl: buyer.keyUrl }),
      await signGet(`https://other.example${path}`, buyer),
      await signGet(`${url}?bundles=1`, buyer),
      await signGet(url, buyer, Date.now() - 120_000),
      await signGet(url, buyer, Date.now() + 120_000),
    ];
    for (const headers of refused) expect((await world.get(path, headers)).json.error).toBe("bad_signature");
    expect((await world.get(path, await signGet(url, buyer))).status).toBe(200);
  });

  test.each([
    [60, 200],
    [86_400, 401],
  ])("a signature that is written out as the RFC says, for %d seconds, gets %d", async (seconds, status) => {
    const { buyer } = newPair(world);
    const path = `/party/${buyer.domain}/filings`;
    const now = Math.floor(Date.now() / 1000);
    const input = `("@method" "@target-uri");created=${now};expires=${now + seconds};keyid="${buyer.keyUrl}"`;
    const base = `"@method": GET\n"@target-uri": ${world.url}${path}\n"@signature-params": ${input}`;
    const signature = `own=:${buyer.signer.sign(Buffer.from(base)).toString("base64")}:`;
    expect((await world.get(path, { "signature-input": `own=${input}`, signature })).status).toBe(status);
  });

  test("a party reaches a service on its own machine through a tunnel", async () => {
    const tunnel = await forTest(
      serveOnLoopback(createServer(), async (request, response) => {
        const { signature, "signature-input": input } = request.headers;
        const { status, text } = await world.get(request.url, { signature, "signature-input": input });
        response.writeHead(status).end(text);
      }),
    );
    const feed = await readFeed({ url: `http://127.0.0.1:${tunnel.port}` }, newPair(world).buyer);
    expect(feed.filings).toEqual([]);
  });

  test("a key that cannot be fetched is a reason to try again, and a bad cursor is named", async () => {
    const { buyer, seller } = newPair(world);
    world.sandbox.keyHost.down.add(buyer.domain);
    await expect(readFeed(world, buyer)).rejects.toMatchObject({ status: 503, code: "key_url_unreachable" });
    await expect(readFeed(world, seller, { cursor: "7" })).rejects.toThrow("cursor must be");
  });
});

test("complete_until stays before a filing that is not sealed yet, and an erased one never enters the feed", async () => {
  const world = await worldForTest({ workers: false });
  limitsForTest(FEED, { waitSeconds: 0 });
  const { buyer, offer } = newPair(world);
  const [kept, erased] = [await offer({ file_by: inSeconds(60) }), await offer()];
  const { filed_at } = (await world.post(kept)).json;
  await erase(world, await world.file(erased));
  await world.sql`insert into offer_cutoff (cutoff) values (now() + interval '1 hour')`;

  expect(await readFeed(world, buyer)).toMatchObject({ filings: [], complete_until: filed_at });
  await world.work("seal");
  const { records, complete_until } = await readFeed(world, buyer);
  expect([records, complete_until > identify(kept).fileBy]).toEqual([[kept], true]);
  expect(await world.sql`select from feeds`).toHaveLength(2);
});
