import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ChirographClient } from "../../../src/client/client.js";
import { identify } from "../../../src/client/records.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { keyDocument } from "../../../src/core/records/agreement/key-set.js";
import { signStatement } from "../../../src/core/records/statement/statement.js";
import { newAgent } from "../../../src/sandbox/samples.js";
import { STATEMENTS_PER_PARTY } from "../../../src/server/intake/limits.js";
import { backUp } from "../../../src/server/operator/backup.js";
import { eraseRecord } from "../../../src/server/operator/erase.js";
import { exportLog } from "../../../src/server/operator/export.js";
import { restore } from "../../../src/server/operator/restore.js";
import { readSettings } from "../../../src/server/settings.js";
import { erase } from "../../support/erasing.js";
import { newPair, outcomeOf, readFeed } from "../../support/feeds.js";
import { call, tally } from "../../support/http.js";
import { JOURNAL, KEY, machinesForTest } from "../../support/machines.js";
import { handedOver } from "../../support/succession.js";
import { until } from "../../support/waiting.js";
import { BACKENDS, folderForTest, startWorld } from "../../support/world.js";

describe.each(BACKENDS)("on %s", (backend) => {
  let world;
  beforeAll(async () => {
    world = await startWorld({ backend });
  });
  afterAll(() => world.close());

  const send = async (text) => outcomeOf(await world.post(await text, "/statement"));
  const file = async (text) => world.file(await text, "statement");
  async function newDeal(changes) {
    const pair = newPair(world);
    const text = await pair.offer(changes);
    const address = await world.file(text);
    const about = { agreement: identify(text).identity, type: "note", previous: null, seen: null };
    const by = ({ domain, signer }, members) =>
      signStatement({ ...about, by: { domain }, ...members }, signer);
    return { ...pair, text, address, by };
  }

  test("each party has one chain, which both read in the feed, and a holder gets the bundle", async () => {
    const { buyer, seller, text, by } = await newDeal();
    const paid = await by(buyer, { type: "paid" });
    const evidence = await new ChirographClient(world.url).record(paid, { logKey: world.logKey });
    const delivered = await by(seller, { type: "delivered", seen: evidence.address });
    const accepted = await by(buyer, {
      type: "accepted",
      previous: evidence.address,
      seen: await file(delivered),
    });
    expect([await send(accepted), await send(paid)]).toEqual([201, 200]);

    for (const party of [buyer, seller])
      expect((await readFeed(world, party)).records).toEqual([text, paid, delivered, accepted]);
    const again = await new ChirographClient(world.url).fetchEvidence(evidence.address, { record: paid });
    expect(JSON.parse(again.bundle).record).toBe(paid);
  });

  test("each broken condition has its code", async () => {
    const [{ buyer, seller, offer, by }, stranger] = [
      await newDeal(),
      world.sandbox.agent("stranger.example"),
    ];
    const [first, theirs] = [await file(by(buyer)), await file(by(seller))];
    const newest = await file(by(buyer, { previous: first }));
    const other = await offer();
    await world.file(other);
    const elsewhere = { agreement: identify(other).identity };
    const unknown = sha256Hex("never filed");

    const cases = [
      ["unknown_agreement", by(buyer, { agreement: unknown })],
      ["unknown_agreement", by(buyer, { agreement: identify(await by(buyer)).identity })],
      ["not_a_party", by(stranger)],
      ["key_url_mismatch", by(newAgent(buyer.domain), { previous: newest })],
      ["broken_chain", by(buyer)],
      ["broken_chain", by(buyer, { previous: first })],
      ["broken_chain", by(buyer, { previous: theirs })],
      ["broken_chain", by(buyer, { previous: unknown })],
      ["broken_chain", by(buyer, { ...elsewhere, previous: newest })],
      ["unknown_seen", by(buyer, { previous: newest, seen: first })],
      ["unknown_seen", by(buyer, { previous: newest, seen: unknown })],
      ["unknown_seen", by(buyer, { ...elsewhere, seen: theirs })],
    ];
    expect(await Promise.all(cases.map(([, text]) => send(text)))).toEqual(cases.map(([code]) => code));
    const rivals = Array.from({ length: 8 }, () => send(by(buyer, { previous: newest })));
    expect(tally(await Promise.all(rivals))).toEqual({ 201: 1, broken_chain: 7 });
  });

  test("a new key goes on with the chain only if the old one handed over, and a taken domain sees no statement", async () => {
    const { buyer, seller, by } = await newDeal();
    const previous = await file(by(buyer));
    const [heir, taker] = [newAgent(buyer.domain), newAgent(seller.domain)];
    world.sandbox.keyHost.publish(buyer.keyUrl, handedOver(buyer, heir));
    world.sandbox.keyHost.publish(seller.keyUrl, keyDocument(taker.signer.publicKey));

    await until(async () => (await send(by(heir, { previous }))) === 201);
    expect(await send(by(buyer, { previous }))).toBe("key_url_mismatch");
    await until(async () => (await send(by(taker))) === "wrong_key");
    expect((await readFeed(world, taker)).filings).toEqual([{ filed_at: expect.any(String) }]);
    expect((await readFeed(world, heir)).records.filter(Boolean)).toHaveLength(3);
  });

  test.runIf(backend === BACKENDS.at(-1))(
    "a party that has used its allowance does not use up the other's",
    async () => {
      const { buyer, seller, by } = await newDeal();
      const chain = [await by(buyer)];
      while (chain.length <= STATEMENTS_PER_PARTY)
        chain.push(await by(buyer, { previous: sha256Hex(chain.at(-1)) }));
      const lines = (await world.post(chain.join("\n"), "/statements")).text
        .trim()
        .split("\n")
        .map(JSON.parse);
      expect(tally(lines.map(({ http_status, codes }) => codes ?? http_status))).toEqual({
        201: STATEMENTS_PER_PARTY,
        too_many_statements: 1,
      });
      expect(await send(by(seller))).toBe(201);
    },
  );

  test.runIf(backend === BACKENDS.at(-1))(
    "no answer to anyone else differs because a statement is filed, waits for its key, or was erased",
    async () => {
      const { buyer, seller, address, by } = await newDeal({ publication: "public" });
      const [text, unfetchable] = [await by(buyer, { text: "The goods were late" }), await by(seller)];
      const hashes = [text, unfetchable]
        .map(identify)
        .flatMap(({ address, identity }) => [address, identity]);
      const requests = hashes.flatMap((hash) => [
        ["GET", `/records?q=${hash}`],
        ...["agreement", "receipt", "statement"].flatMap((kind) => [
          ...["", ".json", ".json.ots", ".bundle.json", `/pinned/${hash}`].map((end) => [
            "GET",
            `/${kind}/${hash}${end}`,
          ]),
          ["PUT", `/${kind}/${hash}/pinned/${hash}`],
          ["POST", `/${kind}/${hash}/subscriptions`],
          ["POST", `/${kind}/${hash}.bundle.json`],
        ]),
      ]);
      requests.push(["GET", `/agreements?domain=${buyer.domain}`], ["GET", "/log/erasures"]);
      const answers = () =>
        Promise.all(
          ["application/json", "text/html"].flatMap((accept) =>
            requests.map(async ([method, path]) => {
              const body = method === "GET" ? undefined : `{"url": "https://${buyer.domain}/hook"}`;
              const { status, text } = await call(world.url + path, { method, body, headers: { accept } });
              return { method, path, status, text };
            }),
          ),
        );
      const before = await answers();

      await file(text);
      world.sandbox.keyHost.down.add(seller.domain);
      await until(async () => (await send(by(seller, { previous: address }))) === 503);
      expect((await world.post(unfetchable, "/statement")).json).not.toHaveProperty("status");
      await readFeed(world, buyer);
      expect(await answers()).toEqual(before);

      const folder = folderForTest();
      await exportLog(readSettings(world.environment), folder);
      expect(readdirSync(folder).sort()).toEqual(["agreement", "log"]);
      await erase(world, sha256Hex(text));
      expect(await answers()).toEqual(before);
      await exportLog(readSettings(world.environment), folder);
      expect(readFileSync(join(folder, "log/erasures"), "utf8")).not.toContain("statement");
      expect(await send(by(buyer, { previous: sha256Hex(text) }))).toBe(201);
    },
  );

  test("erasing an agreement erases its statements, even those that arrive meanwhile", async () => {
    const { buyer, seller, address, by } = await newDeal();
    const first = await by(buyer);
    const late = [await by(buyer, { previous: await file(first) }), await by(seller)];
    await Promise.all([...late.map(send), erase(world, address)]);

    expect([await send(first), await send(by(seller))]).toEqual([410, "unknown_agreement"]);
    expect((await readFeed(world, seller)).filings).toEqual([]);
    expect(
      await world.sql`select from filings where position(${buyer.domain}::bytea in record || note) > 0`,
    ).toHaveLength(0);
    expect((await world.check()).faults).toEqual([]);
  });
});

test("after a restore, an erased agreement's statements stay erased, whether or not the backup held them", async () => {
  const site = await machinesForTest();
  const first = await site.machine(BACKENDS.at(-1));
  const service = await first.start();
  const text = site.newRecord();
  const address = await service.grow(text);
  const { domain, signer } = site.buyer;
  const about = { agreement: identify(text).identity, by: { domain }, type: "note", seen: null };
  const older = await signStatement({ ...about, previous: null }, signer);
  const newer = await signStatement({ ...about, previous: sha256Hex(older) }, signer);
  const backup = site.newPath();
  expect((await service.post(older, "/statement")).status).toBe(201);
  await service.seal();
  await backUp(first.settings, backup);
  expect((await service.post(newer, "/statement")).status).toBe(201);
  await eraseRecord(first.settings, address, "Asked for");

  const second = await site.machine(BACKENDS.at(-1), first, [KEY, JOURNAL]);
  expect(await restore(second.settings, backup)).toMatchObject({ faults: [] });
  const restored = await second.start();
  expect(
    await restored.sql`select from filings where length(record) > 0 union all select from feeds`,
  ).toHaveLength(0);
  for (const statement of [older, newer]) {
    const path = `/statement/${sha256Hex(statement)}.bundle.json`;
    expect([(await restored.post(statement, path)).status, (await restored.get(path)).status]).toEqual([
      410, 404,
    ]);
  }
  expect((await restored.get("/log/erasures")).json.erasures).toMatchObject([{ kind: "agreement" }]);
});
