import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { appendEvent, issueReceipt } from "../../../src/index.js";
import { newAgent, sampleAgreement, sampleReceipt } from "../../../src/sandbox/samples.js";
import { tally } from "../../support/http.js";
import { recordMaker, withSignaturesSwapped } from "../../support/records.js";
import { BACKENDS, startWorld, worldForTest } from "../../support/world.js";

async function postLines(world, body, path = "/agreements") {
  const answer = await world.post(body, path, { "content-type": "application/x-ndjson" });
  const lines =
    answer.status === 200
      ? answer.text
          .split("\n")
          .slice(0, -1)
          .map((line) => JSON.parse(line))
      : [];
  return { ...answer, lines, statuses: lines.map(({ http_status }) => http_status) };
}

describe.each(BACKENDS)("on %s", (backend) => {
  let world;
  let make;
  beforeAll(async () => {
    world = await startWorld({ backend, workers: false });
    make = recordMaker(world.buyer, world.seller);
  });
  afterAll(() => world.close());
  const countFilings = async () => (await world.sql`select from filings`).length;

  test("each line gets what the single route gives, in order, and a bad line affects no other", async () => {
    const [first, wrapped, last] = [make(), make(), make()];
    const altered = first.replace("40-page", "41-page");
    const parked = await sampleAgreement(world.buyer, newAgent("away.example"));
    const given = [
      first,
      withSignaturesSwapped(first),
      altered,
      "not JSON",
      '{"record_canonical":1}',
      parked,
      `"${"x".repeat(256 * 1024)}"`,
      JSON.stringify({ record_canonical: wrapped }),
      last,
    ];
    // As an editor on Windows saves it.
    const { headers, lines, statuses } = await postLines(world, `\uFEFF${given.join("\r\n\r\n")}\r\n \r\n`);
    expect([headers.get("content-type"), statuses]).toEqual([
      "application/x-ndjson",
      [201, 200, 422, 422, 400, 503, 413, 201, 201],
    ]);
    expect(lines.map(({ canonical_sha256 }) => canonical_sha256)).toEqual(
      [first, first, altered, null, null, parked, null, wrapped, last].map((text) => text && sha256Hex(text)),
    );
    expect(lines[0]).toEqual({
      http_status: 201,
      canonical_sha256: sha256Hex(first),
      status: "pending_anchor",
    });
    expect(lines[2]).toMatchObject((await world.post(altered)).json);
    expect(lines[5]).toMatchObject({ ...(await world.post(parked)).json, retry_after: expect.any(Number) });
    expect([await countFilings(), (await world.get(`/agreement/${sha256Hex(last)}.json`)).text]).toEqual([
      3,
      last,
    ]);
  });

  test("a request may have 1,000 lines and 8 MiB, and past either nothing is filed", async () => {
    const before = await countFilings();
    const records = Array.from({ length: 1001 }, make);
    const outcome = async (body) => {
      const { status, statuses } = await postLines(world, body);
      return [status, tally(statuses), (await countFilings()) - before];
    };
    expect(await outcome(records.join("\n"))).toEqual([413, {}, 0]);
    expect(await outcome(records[0].padEnd(8 * 1024 * 1024 + 1, "\n"))).toEqual([413, {}, 0]);
    expect(
      await outcome(
        records
          .slice(1)
          .join("\n")
          .padEnd(8 * 1024 * 1024, "\n"),
      ),
    ).toEqual([200, { 201: 1000 }, 1000]);
    expect(await outcome("")).toEqual([200, {}, 1000]);
  });

  test("JSON in another layout gets one refusal that names the cause, and nothing is filed", async () => {
    const before = await countFilings();
    const records = Array.from({ length: 20 }, () => JSON.parse(make()));
    const indented = (value) => JSON.stringify(value, null, 2);
    for (const [body, cause] of [
      [indented(records[0]), "indented"],
      [`\uFEFF${records.map(indented).join("\n").replaceAll("\n", "\r\n")}`, "indented"],
      [`${make()}\n${indented(records[0])}\n`, "indented"],
      [JSON.stringify(records), "JSON array"],
      [`${indented(records)}\n`, "JSON array"],
      [`[\n${make()},\n${make()}\n]`, "JSON array"],
    ])
      expect(await postLines(world, body)).toMatchObject({
        status: 400,
        json: { why: expect.stringContaining(cause) },
      });
    expect(await countFilings()).toBe(before);
    expect((await postLines(world, '[1]\n{\n{"a":1}')).statuses).toEqual([422, 422, 422]);
  });

  test("a receipt's versions can be filed together", async () => {
    const merchant = world.sandbox.merchant("shop.example");
    const inquired = await issueReceipt(sampleReceipt(merchant), merchant);
    const charged = await appendEvent(inquired, { type: "commitment.charged" }, merchant);
    const oneLine = (text) => JSON.stringify(JSON.parse(text));
    const { lines, statuses } = await postLines(
      world,
      [oneLine(inquired), oneLine(charged), make()].join("\n"),
      "/receipts",
    );
    expect(statuses).toEqual([201, 201, 422]);
    expect((await world.statusOf(lines[0].canonical_sha256, "receipt")).superseded_by).toEqual([
      lines[1].canonical_sha256,
    ]);
  });
});

test("each line counts against the rate limit, and in the metrics", async () => {
  const world = await worldForTest({ workers: false, env: { RATE_LIMIT: "5" } });
  const make = recordMaker(world.buyer, world.seller);
  await world.file(make());
  const { lines, statuses } = await postLines(world, Array.from({ length: 6 }, make).join("\n"));
  expect([statuses, (await world.post(make())).status]).toEqual([[201, 201, 201, 201, 429, 429], 429]);
  expect(lines[5]).toMatchObject({ error: "rate_limited", retry_after: expect.any(Number) });
  const { text } = await world.get("/metrics");
  expect([/outcome="filed"\} (\d+)/.exec(text)[1], /outcome="rate_limited"\} (\d+)/.exec(text)[1]]).toEqual([
    "5",
    "3",
  ]);
});
