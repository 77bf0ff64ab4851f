import { equal } from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { openDatabase } from "../src/store/open.js";
import { mixedRecords } from "../test/support/records.js";
import { newDatabase, query } from "../test/support/servers.js";
import { drive, eachOf } from "./load.js";
import { type Deployment, fileRecords, filingOf, printRate, type Rig, whole, withBound } from "./rig.js";

export const WARM_UP = 5000;
export const RECORDS = 40_000;

async function countRows({ environment }: Deployment): Promise<number> {
  const database = await openDatabase({
    databaseUrl: environment.DATABASE_URL,
    dataDir: environment.DATA_DIR,
  });
  const [{ count }] = await database.sql`select count(*) from filings`;
  await database.close();
  return count;
}

async function measure(rig: Rig, kind: "postgresql" | "embedded", make: () => string, count: number) {
  const deployment = await rig.deployment(kind);
  // All made first, so that the keys fetched in the warm-up are still cached.
  const requests = Array.from({ length: WARM_UP + count }, () => filingOf(make()));
  const result = await withBound(() =>
    deployment.running(["serve"], async (url) => {
      await drive(url, eachOf(requests.splice(0, WARM_UP)));
      return drive(url, eachOf(requests));
    }),
  );
  equal(await countRows(deployment), WARM_UP + count);
  return { result, deployment };
}

export async function postgresql(rig: Rig): Promise<void> {
  const stampsBefore = rig.sandbox.calendars[0].requests.digest;
  const { result, deployment } = await measure(rig, "postgresql", rig.records, RECORDS);
  printRate("intake, PostgreSQL and Redis", result);
  const [{ batches }] = await deployment.query(
    "select count(*) as batches from proofs where proof is not null",
  );
  console.log(
    `  ${batches} batches stamped, with ${rig.sandbox.calendars[0].requests.digest - stampsBefore} requests to each calendar`,
  );
}

export async function embedded(rig: Rig): Promise<void> {
  printRate("intake, embedded", (await measure(rig, "embedded", rig.records, RECORDS / 2)).result);
}

export async function parties(rig: Rig): Promise<void> {
  const agents = Array.from({ length: 1000 }, (_, i) => rig.sandbox.agent(`party-${i}.example`));
  const [many, two] = [
    await measure(rig, "postgresql", mixedRecords(agents), RECORDS),
    await measure(rig, "postgresql", rig.records, RECORDS),
  ];
  printRate("intake, 1,000 parties", many.result);
  console.log(
    `  ${whole((100 * many.result.perSecond) / two.result.perSecond)}% of two parties, measured next (${whole(two.result.perSecond)}/s)`,
  );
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
