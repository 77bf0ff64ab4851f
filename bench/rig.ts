import { execFileSync } from "node:child_process";
import { createPublicKey, generateKeyPairSync, sign, verify } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { sha256Hex } from "../src/core/base/platform.js";
import { startSandbox } from "../src/sandbox/sandbox.js";
import { COMMAND_FILE, spawnService } from "../src/sandbox/service-process.js";
import { openDatabase } from "../src/server/store/open.js";
import { mixedRecords } from "../test/support/records.js";
import {
  newDatabase,
  newFolder,
  query,
  removeFolder,
  startPostgres,
  startRedis,
} from "../test/support/servers.js";
import { drive, eachOf, exchange } from "./load.js";
import { RELEASE, releasedCommand } from "./released.js";

/** In thousands. A shorter run shows that a benchmark works, but its code is not yet warm. */
export const RECORDS = Math.ceil(Number(process.env.RECORDS ?? 25_000) / 1000) * 1000;
export const WARM_UP = Math.min(5000, RECORDS);

/** Cores × node:crypto verifications a second ÷ 2, on a message of a record's size, with nothing else running. */
export function measureBound(): number {
  const { privateKey } = generateKeyPairSync("ed25519");
  const [key, message] = [createPublicKey(privateKey), Buffer.alloc(2000, 1)];
  const signature = sign(null, message, privateKey);
  const [count, started] = [15_000, performance.now()];
  for (let i = 0; i < count; i++) verify(null, message, key, signature);
  return (availableParallelism() * count) / ((performance.now() - started) / 1000) / 2;
}

/** A shared machine's speed drifts, so each figure has its own bound: the mean of one before it and one after. */
export async function withBound<T extends object>(measure: () => Promise<T>): Promise<T & { bound: number }> {
  const before = measureBound();
  const result = await measure();
  return { ...result, bound: (before + measureBound()) / 2 };
}

export const filingOf = (text: string) =>
  exchange("POST", "/agreement", text, 201, Buffer.from(sha256Hex(text)));

/** Signed beforehand, so that signing takes nothing from the service. */
export const filingsOf = (make: () => string, count: number) =>
  Array.from({ length: count }, () => filingOf(make()));

export const fileRecords = (url: string, make: () => string, count: number) =>
  drive(url, eachOf(filingsOf(make, count)));

/** The processor time that a process and its threads have used, in milliseconds. Only Linux tells it. */
export function processorTime(pid: number): number | undefined {
  if (!existsSync(`/proc/${pid}`)) return undefined;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11);
  return (Number(user) + Number(system)) * 10;
}

export const residentMiB = (pid: number) =>
  Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])) / 1024;

export async function startRig() {
  const folder = newFolder();
  const [sandbox, postgres, redis] = await Promise.all([startSandbox(folder), startPostgres(), startRedis()]);
  const agents = [sandbox.agent("buyer.example"), sandbox.agent("seller.example")];
  const mining = setInterval(sandbox.mine, 2000);
  let deployments = 0;

  return {
    folder,
    sandbox,
    postgres,
    agents,
    records: mixedRecords(agents),

    /** A new, empty log. Batches come every five seconds, so that every job runs during a measurement. */
    async deployment(kind: "postgresql" | "embedded", { command = COMMAND_FILE, settings = {} } = {}) {
      const databaseUrl = kind === "postgresql" ? await newDatabase(postgres.url) : "";
      const environment = {
        ...sandbox.environment,
        DATA_DIR: join(folder, `data-${deployments++}`),
        DATABASE_URL: databaseUrl,
        REDIS_URL: databaseUrl && redis.url,
        BATCH_SECONDS: "5",
        UPGRADE_SECONDS: "3",
        // The limiter still runs for every request; one client is just allowed to send them all.
        RATE_LIMIT: "1000000000",
        NODE_OPTIONS: process.env.SERVICE_NODE_OPTIONS ?? "",
        ...settings,
      };
      return {
        environment,
        query: (text: string, parameters: unknown[] = []) => query(databaseUrl, text, parameters),
        /** Otherwise PostgreSQL would vacuum this database during the next run. */
        async drop(): Promise<void> {
          if (databaseUrl)
            await query(postgres.url, `drop database ${new URL(databaseUrl).pathname.slice(1)} with (force)`);
        },
        async running<T>(args: string[], work: (url: string, pid: number) => Promise<T>): Promise<T> {
          const service = spawnService(args, environment, command);
          return service.ready.then((url) => work(url, service.child.pid ?? 0)).finally(() => service.stop());
        },
      };
    },

    async close() {
      clearInterval(mining);
      await Promise.all([sandbox.close(), postgres.close(), redis.close()]);
      removeFolder(folder);
    },
  };
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
export type Deployment = Awaited<ReturnType<Rig["deployment"]>>;

export const runningBoth = <T>([a, b]: Deployment[], work: (urls: string[], pids: number[]) => Promise<T>) =>
  a.running(["serve"], (urlA, pidA) =>
    b.running(["serve"], (urlB, pidB) => work([urlA, urlB], [pidA, pidB])),
  );

/** An embedded service must have stopped first. Opening its database may migrate it. */
export async function countFilings({ environment, query }: Deployment): Promise<number> {
  if (environment.DATABASE_URL) return Number((await query("select count(*) from filings"))[0].count);
  const database = await openDatabase({ databaseUrl: undefined, dataDir: environment.DATA_DIR });
  const [{ count }] = await database.sql`select count(*) from filings`;
  await database.close();
  return count;
}

/** Samples a process's resident memory while the work goes on. */
export async function withPeakMemory<T extends object>(
  pid: number,
  work: Promise<T>,
): Promise<T & { peak: number }> {
  let peak = 0;
  const sampler = setInterval(() => {
    peak = Math.max(peak, residentMiB(pid));
  }, 1000);
  const result = await work.finally(() => clearInterval(sampler));
  return { ...result, peak };
}

/** One measure, for this version and for the last release. */
export const inBothVersions = <T>(measure: (command: string) => Promise<T>) => ({
  "this version": () => measure(COMMAND_FILE),
  [RELEASE.name]: () => measure(releasedCommand()),
});

export const whole = (value: number) => Math.round(value).toLocaleString("en");

export function printRate(
  name: string,
  { perSecond, p50, p99, bound }: Awaited<ReturnType<typeof drive>> & { bound?: number },
): void {
  const ratio = bound ? `   ${(perSecond / bound).toFixed(2)} of the bound (${whole(bound)}/s)` : "";
  console.log(
    `${name.padEnd(44)} ${whole(perSecond).padStart(6)}/s   p50 ${p50.toFixed(0).padStart(3)} ms   p99 ${p99.toFixed(0).padStart(3)} ms${ratio}`,
  );
}
