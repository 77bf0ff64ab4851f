import { equal } from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { sha256Hex } from "../src/core/base/platform.js";
import { mixedRecords } from "../test/support/records.js";
import { newDatabase, query } from "../test/support/servers.js";
import { compare } from "./compare.js";
import { CONNECTIONS, drive, eachOf, exchange } from "./load.js";
import { medians } from "./medians.js";
import { RELEASE, releasedCommand } from "./released.js";
import {
  countFilings,
  fileRecords,
  filingOf,
  filingsOf,
  inBothVersions,
  printRate,
  RECORDS,
  type Rig,
  residentMiB,
  runningBoth,
  WARM_UP,
  withBound,
  withPeakMemory,
} from "./rig.js";

const BULK = 250;
/** Bulk requests are few and large, so this many keep the service busy. */
const BULK_CONNECTIONS = 8;

const singly = (records: string[]) => records.map(filingOf);

const inBulk = (records: string[]) =>
  Array.from({ length: records.length / BULK }, (_, i) => {
    const lines = records.slice(i * BULK, (i + 1) * BULK);
    return exchange(
      "POST",
      "/agreements",
      `${lines.join("\n")}\n`,
      200,
      Buffer.from(sha256Hex(lines[BULK - 1])),
      "application/x-ndjson",
    );
  });

async function measure(
  rig: Rig,
  kind: "postgresql" | "embedded",
  command?: string,
  asRequests = singly,
  connections = CONNECTIONS,
) {
  const deployment = await rig.deployment(kind, { command });
  const [warmUp, requests] = [WARM_UP, RECORDS].map((count) =>
    asRequests(Array.from({ length: count }, rig.records)),
  );
  const { perSecond, bound, p50, p99, peak } = await withBound(() =>
    deployment.running(["serve"], async (url, pid) => {
      await drive(url, eachOf(warmUp), connections);
      return withPeakMemory(pid, drive(url, eachOf(requests), connections));
    }),
  );
  equal(await countFilings(deployment), WARM_UP + RECORDS);
  await deployment.drop();
  const rate = (perSecond * RECORDS) / requests.length;
  return { "a second": rate, "of the bound": rate / bound, bound, "p50, ms": p50, "p99, ms": p99, MiB: peak };
}

export const postgresql = (rig: Rig): Promise<void> =>
  medians(
    "intake, PostgreSQL and Redis",
    inBothVersions((command) => measure(rig, "postgresql", command)),
  );

export const bulk = (rig: Rig): Promise<void> =>
  medians(
    `intake, ${BULK} records a request`,
    inBothVersions((command) => measure(rig, "postgresql", command, inBulk, BULK_CONNECTIONS)),
  );

export const embedded = (rig: Rig): Promise<void> =>
  medians(
    "intake, embedded",
    inBothVersions((command) => measure(rig, "embedded", command)),
  );

/** The quickest fair comparison: both versions run at once, and take turns at the same records. */
export async function intake(rig: Rig): Promise<void> {
  await inTurns(rig, "intake", singly);
  const turn = 10 * BULK;
  await inTurns(rig, "intake in bulk", inBulk, { turn, perRequest: BULK, connections: BULK_CONNECTIONS });
}

async function inTurns(rig: Rig, what: string, asRequests: typeof singly, options = {}): Promise<void> {
  const both = [
    await rig.deployment("postgresql", { command: releasedCommand() }),
    await rig.deployment("postgresql"),
  ];
  const exchanges = asRequests(Array.from({ length: WARM_UP + RECORDS }, rig.records));
  await runningBoth(both, (urls, pids) =>
    compare(
      what,
      [
        { name: RELEASE.name, url: urls[0], pid: pids[0], exchanges },
        { name: "this version", url: urls[1], pid: pids[1], exchanges },
      ],
      options,
    ),
  );
  for (const deployment of both) equal(await countFilings(deployment), WARM_UP + RECORDS);
}

const CROWD = 1024;

/** The connections all open at once, on a warm service, and each one's wait to be accepted counts. */
export const connections = (rig: Rig): Promise<void> =>
  medians(
    "intake, 1,024 connections",
    inBothVersions(async (command) => {
      const deployment = await rig.deployment("postgresql", { command });
      const [warmUp, requests] = [WARM_UP, RECORDS].map((count) => filingsOf(rig.records, count));
      const { perSecond, p50, p99, longest } = await deployment.running(["serve"], async (url) => {
        await drive(url, eachOf(warmUp));
        return drive(url, eachOf(requests), CROWD);
      });
      equal(await countFilings(deployment), WARM_UP + RECORDS);
      return {
        "a second": perSecond,
        "p50, ms": p50,
        "p99, ms": p99,
        "p99 ÷ p50": p99 / p50,
        "longest, ms": longest,
      };
    }),
  );

/** A key is cached for 60 seconds. The load of 1,000 parties runs from before their keys could be refreshed until after they expire. */
const [EXPIRY_FROM, EXPIRY_UNTIL] = [38_000, 66_000];

export async function parties(rig: Rig): Promise<void> {
  const many = mixedRecords(Array.from({ length: 1000 }, (_, i) => rig.sandbox.agent(`party-${i}.example`)));
  const [forTwo, forMany] = [filingsOf(rig.records, WARM_UP + RECORDS), filingsOf(many, 4 * RECORDS)];
  const acrossExpiry = async (command: string) =>
    (await rig.deployment("postgresql", { command })).running(["serve"], async (url, pid) => {
      const fetchedAt = Date.now();
      await drive(url, eachOf(forMany.slice(0, WARM_UP)));
      await drive(url, eachOf(forTwo.slice(0, WARM_UP)));
      // Two parties are measured before and after, so that a drift in the machine's speed cancels out.
      const before = await drive(url, eachOf(forTwo.slice(WARM_UP, WARM_UP + RECORDS / 2)));
      await sleep(Math.max(0, fetchedAt + EXPIRY_FROM - Date.now()));
      const next = eachOf(forMany.slice(WARM_UP));
      const { perSecond } = await drive(url, () =>
        Date.now() < fetchedAt + EXPIRY_UNTIL ? (next() ?? filingOf(many())) : undefined,
      );
      const after = await drive(url, eachOf(forTwo.slice(WARM_UP + RECORDS / 2)));
      const two = (before.perSecond + after.perSecond) / 2;
      return {
        "two parties": two,
        "1,000": perSecond,
        "per cent": (100 * perSecond) / two,
        MiB: residentMiB(pid),
      };
    });
  await medians("records a second, across a key expiry", inBothVersions(acrossExpiry));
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
