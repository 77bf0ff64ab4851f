import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { newAgent, sampleAgreement } from "../../../src/sandbox/samples.js";
import { Checker } from "../../../src/server/intake/checker.js";
import { callsTo } from "../../support/http.js";
import { until } from "../../support/waiting.js";
import { siteForTest } from "../../support/world.js";

test("a service whose threads cannot load says so, and still files and refuses rightly", async () => {
  const site = await siteForTest();
  const preload = join(site.folder, "no-threads.cjs");
  writeFileSync(
    preload,
    'if (!require("node:worker_threads").isMainThread) throw new Error("no threads here");',
  );
  const service = site.spawn(["serve"], { INTAKE_THREADS: "1", NODE_OPTIONS: `--require ${preload}` });
  const { get, post } = callsTo(await service.ready);
  const text = await site.agreement();
  expect([(await post(text.replace("40-page", "41-page"))).status, (await post(text)).status]).toEqual([
    422, 201,
  ]);
  await until(() => service.output.some((line) => line.includes("no threads here")));
  const { status, json } = await get("/readyz");
  expect([status, json.why, await service.stop()]).toEqual([
    503,
    expect.stringContaining("no threads here"),
    0,
  ]);
});

test("threads and the main thread give the same results, and a remembered key is named by its fingerprint", async () => {
  const [buyer, seller] = [newAgent("buyer.example"), newAgent("seller.example")];
  const keysOf = (...agents) =>
    new Map(
      agents.map(({ keyUrl, signer }) => [
        keyUrl,
        { keys: [{ publicKey: signer.publicKey }], fingerprint: signer.publicKey },
      ]),
    );
  const [v1, v1_1] = [
    await sampleAgreement(buyer, seller, { schema: V1 }),
    await sampleAgreement(buyer, seller),
  ];
  const bodies = [
    v1,
    v1_1,
    JSON.stringify(JSON.parse(v1), null, 2),
    JSON.stringify({ record_canonical: v1_1 }),
    v1.replace("40-", "41-"),
    "[",
    '{"record_canonical":1}',
  ];
  async function resultsOn(threadCount) {
    const checker = new Checker(threadCount);
    onTestFinished(() => checker.threads.close());
    const results = [];
    for (const keys of [
      "remembered",
      keysOf(buyer, seller),
      "remembered",
      keysOf(buyer, newAgent(seller.domain)),
    ])
      for (const text of bodies) {
        const { facts, judgement, ...rest } = await checker
          .forFiling({ body: Buffer.from(text) }, keys)
          .catch(({ code }) => ({ code }));
        results.push({
          ...rest,
          judgement: judgement && { ...judgement, report: judgement.report() },
          facts: facts && { ...facts, record: Buffer.from(facts.record).toString() },
        });
      }
    return results;
  }
  const [there, here] = [await resultsOn(1), await resultsOn(0)];
  const withoutLastKeys = (results) => results.slice(0, 3 * bodies.length);
  expect(withoutLastKeys(there)).toEqual(withoutLastKeys(here));
  const verdictsOn = (i) =>
    there.filter((_, n) => n % bodies.length === i).map(({ judgement }) => judgement.verdict);
  for (const i of [0, 1, 2, 3])
    expect(verdictsOn(i)).toEqual(["incomplete", "accepted", "accepted", "refused"]);
  expect([there[2].facts.record, there[6].code]).toEqual([v1, "bad_request"]);
  expect(there[2 * bodies.length].fingerprints).toEqual([buyer.signer.publicKey, seller.signer.publicKey]);
});
