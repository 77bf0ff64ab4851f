import { equal } from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { mixedRecords } from "../test/support/records.js";
import { newDatabase, query } from "../test/support/servers.js";
import { compare } from "./compare.js";
import { drive, eachOf } from "./load.js";
import {
  countFilings,
  fileRecords,
  filingsOf,
  printRate,
  RECORDS,
  type Rig,
  runningBoth,
  WARM_UP,
  whole,
  withBound,
} from "./rig.js";

async function measure(rig: Rig, kind: "postgresql" | "embedded", count: number) {
  const deployment = await rig.deployment(kind);
  // All made first, so that the keys fetched in the warm-up are still cached.
  const requests = filingsOf(rig.records, WARM_UP + count);
  const result = await withBound(() =>
    deployment.running(["serve"], async (url) => {
      await drive(url, eachOf(requests.splice(0, WARM_UP)));
      return drive(url, eachOf(requests));
    }),
  );
  equal(await countFilings(deployment), WARM_UP + count);
  return { result, deployment };
}

export async function postgresql(rig: Rig): Promise<void> {
  const stampsBefore = rig.sandbox.calendars[0].requests.digest;
  const { result, deployment } = await measure(rig, "postgresql", RECORDS);
  printRate("intake, PostgreSQL and Redis", result);
  const [{ batches }] = await deployment.query(
    "select count(*) as batches from proofs where proof is not null",
  );
  console.log(
    `  ${batches} batches stamped, with ${rig.sandbox.calendars[0].requests.digest - stampsBefore} requests to each calendar`,
  );
}

export async function embedded(rig: Rig): Promise<void> {
  printRate("intake, embedded", (await measure(rig, "embedded", RECORDS / 2)).result);
}

export async function parties(rig: Rig): Promise<void> {
  const agents = Array.from({ length: 1000 }, (_, i) => rig.sandbox.agent(`party-${i}.example`));
  // Few enough to end within the minute for which a key is cached.
  const count = WARM_UP + RECORDS / 2;
  const [two, many] = [rig.records, mixedRecords(agents)].map((make) => filingsOf(make, count));
  const deployments = [await rig.deployment("postgresql"), await rig.deployment("postgresql")];
  await runningBoth(deployments, (urls) =>
    compare("intake", [
      { name: "two parties", url: urls[0], exchanges: two },
      { name: "1,000 parties", url: urls[1], exchanges: many },
    ]),
  );
  for (const deployment of deployments) equal(await countFilings(deployment), count);
  const fetches = agents.reduce(
    (sum, { domain }) => sum + (rig.sandbox.keyHost.requests.get(domain) ?? 0),
    0,
  );
  console.log(`  their 1,000 keys were fetched ${whole(fetches)} times, warm-up included`);
}

export async function plain(rig: Rig): Promise<void> {
  const databaseUrl = await newDatabase(rig.postgres.url);
  const keys = Object.fromEntries(rig.agents.map(({ keyUrl, signer }) => [keyUrl, signer.publicKey]));
  const child = fork(new URL("./plain-service.ts", import.meta.url), {
    env: { DATABASE_URL: databaseUrl, KEYS: JSON.stringify(keys) },
  });
  try {
    const [url] = await once(child, "message");
    await fileRecords(url, rig.records, 300);
    printRate("intake, plain build (baseline)", await withBound(() => fileRecords(url, rig.records, 1500)));
    equal((await query(databaseUrl, "select count(*)::int from filings"))[0].count, 1800);
  } finally {
    child.kill();
  }
}
