import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { V1, V1_1 } from "../../../src/core/records/agreement/canonical.js";
import { appendEvent, issueReceipt, verifyBundle } from "../../../src/index.js";
import { sampleAgreement, sampleReceipt } from "../../../src/sandbox/samples.js";
import { tally } from "../../support/http.js";
import { recordMaker, withSignaturesSwapped } from "../../support/records.js";
import { until } from "../../support/waiting.js";
import { BACKENDS, startWorld } from "../../support/world.js";

describe.each(BACKENDS)("on %s", (backend) => {
  let world;
  beforeAll(async () => {
    world = await startWorld({ backend });
  });
  afterAll(async () => {
    const { faults } = await world.check().finally(world.close);
    expect(faults).toEqual([]);
  });
  const rowCounts = async () =>
    (
      await world.sql`select (select count(*) from filings) as filed, (select count(*) from parked) as parked`
    )[0];

  test.each([V1, V1_1])("a %s record goes from POST to a bundle that verifies", async (schema) => {
    const text = await world.agreement({
      schema,
      terms: { what: "Übersetzung 🌳 '; drop table filings; -- \\x00" },
    });
    const address = sha256Hex(text);
    const { status, headers, json } = await world.post(text);
    expect([status, headers.get("location")]).toEqual([201, `${world.url}/agreement/${address}`]);
    expect(json).toMatchObject({
      canonical_sha256: address,
      status: "pending_anchor",
      record_canonical: text,
      log: null,
      bitcoin: null,
    });

    const anchored = await world.anchored(address);
    expect(anchored).toMatchObject({
      filed_at: json.filed_at,
      report: json.report,
      links: json.links,
      bitcoin: { network: "regtest" },
    });
    expect((await world.get(`/agreement/${address.toUpperCase()}.json`)).text).toBe(text);
    const bundle = await world.get(`/agreement/${address}.bundle.json`);
    const { height } = bundle.json.bitcoin;
    const report = await verifyBundle(bundle.text, {
      logKey: world.logKey,
      block: { height, hash: world.sandbox.chain.headers.get(height).hash },
    });
    expect(report.verdict).toBe("ok");
  });

  test("fifty simultaneous POSTs, in both signature orders, give one 201 and one entry", async () => {
    const text = await world.agreement();
    const before = await rowCounts();
    const answers = await Promise.all(
      Array.from({ length: 50 }, (_, i) => world.post(i % 2 ? text : withSignaturesSwapped(text))),
    );
    expect(tally(answers.map(({ status, json }) => `${status} ${json.dedup}`))).toEqual({
      "201 undefined": 1,
      "200 true": 49,
    });
    const [address, ...others] = new Set(
      answers.flatMap(({ json }) => [json.canonical_sha256, sha256Hex(json.record_canonical)]),
    );
    expect(others).toEqual([]);
    await world.anchored(address);
    expect((await world.get("/log/checkpoint")).text.split("\n")[1]).toBe(String(before.filed + 1));
  });

  test("the envelope, and a v1 record as an editor saved it, are filed as canonical bytes", async () => {
    const [wrapped, saved] = [await world.agreement(), await world.agreement({ schema: V1 })];
    expect((await world.post(JSON.stringify({ record_canonical: wrapped }))).json.record_canonical).toBe(
      wrapped,
    );
    const answer = await world.post(
      `\uFEFF${JSON.stringify(JSON.parse(saved), null, 2).replaceAll("\n", "\r\n")}`,
    );
    expect([answer.status, (await world.get(`/agreement/${sha256Hex(saved)}.json`)).text]).toEqual([
      201,
      saved,
    ]);
  });

  test("bad input gets a 4xx that names the cause; nothing is stored, and no key is fetched", async () => {
    const [a, b] = ["never-a.example", "never-b.example"].map(world.sandbox.agent);
    const text = await sampleAgreement(a, b);
    const record = JSON.parse(text);
    const before = await rowCounts();
    const bodies = [
      ["", 422, "bad_json"],
      [Buffer.of(0xff, 0xfe, 0), 422, "bad_json"],
      ["[".repeat(100_000), 422, "too_deep"],
      ['{"a":"\\u0000"}', 422, "bad_text"],
      ['{"record_canonical":{}}', 400, "bad_request"],
      [JSON.stringify(record, null, 1), 422, "not_canonical"],
      [JSON.stringify({ ...record, signatures: record.signatures.slice(1) }), 422, "one_sided"],
      [text.replace("40-page", "41-page"), 422, "signature_invalid"],
      [text.replace(a.keyUrl, "https://cdn.example/key"), 422, "bad_key_url"],
      [" ".repeat(256 * 1024 + 1), 413, "too_large"],
    ];
    for (const [body, status, code] of bodies) {
      const { json, ...answer } = await world.post(body);
      expect([answer.status, json.why.length > 10]).toEqual([status, true]);
      expect(json.report?.refusals.map((refusal) => refusal.code) ?? [json.error]).toContain(code);
      expect((await world.post(body, "/receipt")).status).toBe(status);
    }
    for (const path of [
      "/agreement/xyz",
      "/agreement/%00",
      "/agreement/%E0",
      `/receipt/${"0".repeat(64)}.json.ots`,
      "/log/tile/0/999",
      "/log/tile/9/000",
      "/schema/__proto__",
      "/nowhere",
    ]) {
      expect([path, (await world.get(path)).json.error]).toEqual([path, "not_found"]);
    }
    for (const query of ["cursor=x", "cursor=99999999999999999999", "domain=%00", "domain=a'b"])
      expect((await world.get(`/agreements?${query}`)).status).toBe(400);
    expect([await rowCounts(), world.sandbox.keyHost.requests.has(a.domain)]).toEqual([before, false]);
  });

  test("who may read a record follows its publication member", async () => {
    const [a, b] = ["open-a.example", "open-b.example"].map(world.sandbox.agent);
    const texts = await Promise.all(
      ["public", undefined, "Public"].map((publication) => sampleAgreement(a, b, { publication })),
    );
    const [open, unlisted, closed] = await Promise.all(texts.map((text) => world.file(text)));
    for (const address of [open, unlisted, closed]) await world.anchored(address);
    const statuses = (address) =>
      Promise.all(
        [".json", ".bundle.json", ".json.ots"].map(
          async (ending) => (await world.get(`/agreement/${address}${ending}`)).status,
        ),
      );
    expect([await statuses(open), await statuses(unlisted), await statuses(closed)]).toEqual([
      [200, 200, 200],
      [200, 200, 200],
      [403, 403, 200],
    ]);
    expect((await world.get("/agreements?domain=OPEN-b.example.")).json).toMatchObject({
      agreements: [{ canonical_sha256: open, status: "anchored" }],
      next: null,
    });
    for (const accept of ["application/json", "text/html"])
      expect((await world.get(`/agreement/${closed}`, { accept })).text).not.toMatch(/open-a|Translate/);
    expect((await world.post(texts[2], `/agreement/${closed}.bundle.json`)).json.record).toBe(texts[2]);
    expect((await world.post(texts[0], `/agreement/${closed}.bundle.json`)).status).toBe(403);
    expect((await world.get(`/receipt/${open}`)).status).toBe(404);
  });

  test("the listing pages from newest to oldest", async () => {
    const make = recordMaker(world.sandbox.agent("many.example"), world.seller, { publication: "public" });
    const filed = [];
    for (let i = 0; i < 53; i++) filed.unshift(await world.file(make()));
    const first = (await world.get("/agreements?domain=many.example")).json;
    const second = (await world.get(`/agreements?domain=many.example&cursor=${first.next}`)).json;
    expect([
      [...first.agreements, ...second.agreements].map((each) => each.canonical_sha256),
      second.next,
    ]).toEqual([filed, null]);
  });

  test("a parked record is filed by itself once its key is back", async () => {
    const away = world.sandbox.agent("away.example");
    world.sandbox.keyHost.down.add(away.domain);
    const text = await sampleAgreement(world.buyer, away, { publication: "public" });
    const { status, headers, json } = await world.post(text);
    expect([status, headers.get("retry-after"), headers.get("location")]).toEqual([503, "1", json.url]);
    expect(json).toMatchObject({
      error: "key_url_unreachable",
      key_url: away.keyUrl,
      status: "waiting_for_key",
      canonical_sha256: sha256Hex(text),
    });
    expect(JSON.stringify(await world.statusOf(json.canonical_sha256))).not.toMatch(/away|buyer/);
    expect((await world.get(`/agreement/${json.canonical_sha256}.json`)).status).toBe(404);

    world.sandbox.keyHost.down.clear();
    await world.anchored(json.canonical_sha256);
    await until(async () => (await rowCounts()).parked === 0);
  });

  test("a receipt's versions name those that extend or contradict them", async () => {
    const merchant = world.sandbox.merchant("shop.example");
    const add = (text, verb) => appendEvent(text, { type: `commitment.${verb}` }, merchant);
    const file = async (text) => (await world.post(text, "/receipt")).json.canonical_sha256;
    const description = { ...sampleReceipt(merchant), receipt_id: "sym_shared1" };
    const reservedText = await add(
      await add(await issueReceipt(description, merchant), "charged"),
      "reserved",
    );
    const relations = async (address) => {
      const { state, superseded_by, conflicts_with } = await world.statusOf(address, "receipt");
      return [state, superseded_by, conflicts_with];
    };

    const reserved = await file(reservedText);
    const redeemed = await file(await add(reservedText, "redeemed"));
    expect([await relations(reserved), await relations(redeemed)]).toEqual([
      ["reserved", [redeemed], []],
      ["redeemed", [], []],
    ]);

    const released = await file(await add(reservedText, "released"));
    // The same id at another issuer is another receipt.
    const other = world.sandbox.merchant("other-shop.example");
    await file(await issueReceipt({ ...sampleReceipt(other), receipt_id: "sym_shared1" }, other));
    expect([await relations(redeemed), await relations(released)]).toEqual([
      ["redeemed", [], [released]],
      ["charged", [], [redeemed]],
    ]);
    expect((await relations(reserved))[1].toSorted()).toEqual([redeemed, released].sort());

    const repriced = await file(
      await issueReceipt({ ...description, principal_ref: "someone else" }, merchant),
    );
    expect((await relations(repriced))[2].toSorted()).toEqual([reserved, redeemed, released].sort());
    expect((await world.post(JSON.stringify(JSON.parse(reservedText)), "/receipt")).json).toMatchObject({
      dedup: true,
      canonical_sha256: reserved,
    });
    await world.anchored(released, "receipt");
  });
});
