// The service in this process, with a sandbox around it.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { sampleAgreement } from "../../src/sandbox/samples.js";
import { startSandbox } from "../../src/sandbox/sandbox.js";
import { spawnService } from "../../src/sandbox/service-process.js";
import { checkStore } from "../../src/server/operator/check.js";
import { readSettings } from "../../src/server/settings.js";
import { inSnapshot } from "../../src/server/store/scan.js";
import { startService } from "../../workers/service.js";
import { chirograph } from "./command.js";
import { callsTo } from "./http.js";
import { SHORT_LIVED } from "./long-running.js";
import { lacks } from "./programs.js";
import { newDatabase, newFolder, newFolderInMemory, removeFolder } from "./servers.js";
import { until } from "./waiting.js";

export const NO_SERVERS = lacks("initdb", "redis-server");
export const BACKENDS = NO_SERVERS ? ["embedded"] : ["embedded", "postgresql"];

export const QUICK = {
  PORT: "0",
  BATCH_SECONDS: "0",
  RETRY_SECONDS: "0.1",
  UPGRADE_SECONDS: "0.05",
  WITNESS_SECONDS: "0",
  RATE_LIMIT: "0",
  // Starting a thread costs more than most tests do. The tests of threads and of processes ask for some.
  INTAKE_THREADS: "0",
};

export function folderForTest() {
  const folder = newFolder();
  onTestFinished(() => removeFolder(folder));
  return folder;
}

/** It has the tables, and no log yet. */
export const migratedDatabase = () => newDatabase(inject("postgresUrl"), inject("templateUrl"));

/** A sandbox, an empty database and the settings for them, but no service yet. */
export async function prepare({ backend = BACKENDS.at(-1), env = {} } = {}) {
  const folder = backend === "embedded" ? newFolderInMemory() : newFolder();
  const sandbox = await startSandbox(folder);
  const dataDir = join(folder, "data");
  if (backend === "embedded") cpSync(inject("template"), dataDir, { recursive: true });
  const servers =
    backend === "embedded" ? {} : { DATABASE_URL: await migratedDatabase(), REDIS_URL: inject("redisUrl") };
  const environment = { ...sandbox.environment, ...QUICK, ...servers, DATA_DIR: dataDir, ...env };
  const [buyer, seller] = [sandbox.agent("buyer.example"), sandbox.agent("seller.example")];
  const children = [];
  return {
    folder,
    sandbox,
    environment,
    buyer,
    seller,
    agreement: (changes) => sampleAgreement(buyer, seller, changes),
    /** One of the operator's commands, with the service's settings. */
    command: (args, more = {}) => chirograph(args, { env: { ...environment, ...more }, cwd: folder }),
    spawn(args = ["serve"], more = {}, commandFile = undefined, nodeFlags = SHORT_LIVED) {
      children.push(spawnService(args, { ...environment, ...more }, commandFile, nodeFlags));
      return children.at(-1);
    },
    async close() {
      await Promise.all(children.map((child) => child.stop("SIGKILL")));
      await sandbox.close();
      removeFolder(folder);
    },
  };
}

export async function startWorld({ workers = true, resolve = async () => [], ...options } = {}) {
  const site = await prepare(options);
  const { sandbox, environment } = site;
  const settings = readSettings({
    LOG_LEVEL: "silent",
    ...environment,
    ...(await options.rewire?.(environment)),
  });
  const service = await startService(settings, {
    intake: true,
    workers,
    resolve,
    ca: options.ca ?? sandbox.keyHost.certificate,
  });
  const { get, post } = callsTo(service.url);
  const statusOf = async (address, kind = "agreement") => (await get(`/${kind}/${address}`)).json;
  let stopped: Promise<void> | undefined;
  const stop = () => {
    stopped ??= service.stop();
    return stopped;
  };

  return {
    ...site,
    url: service.url,
    metricsUrl: service.metricsUrl,
    sql: service.database.sql,
    jobs: Object.fromEntries(service.jobs.map((job) => [job.name, job])),
    logKey: (await get("/agreement")).json.log_key,
    get,
    post,
    statusOf,
    stop,
    async file(text, kind = "agreement") {
      expect((await post(text, `/${kind}`)).status).toBe(201);
      return sha256Hex(text);
    },
    /** With `workers: false`: does everything that is due for each job, once. */
    async work(...names) {
      for (const name of names) {
        const job = service.jobs.find((each) => each.name === name);
        await Promise.all((await job.due()).map((id) => job.run(id)));
      }
    },
    /** Makes everything due that is only waiting. */
    async hurry() {
      await service.database.sql`update branches set next_try_at = now() where next_try_at is not null`;
      await service.database.sql`update proofs set next_stamp_at = now() where next_stamp_at is not null`;
      await service.database.sql`update parked set due_at = now() where ended_at is null`;
    },
    /** With `workers: false`: takes every filing through to its block. */
    async anchorAll() {
      await this.work("seal", "stamp");
      sandbox.mine();
      await this.hurry();
      await this.work("upgrade");
    },
    /** Waits for every calendar: each mines its own block, and the lowest is the record's. */
    anchored: (address, kind) =>
      until(async () => {
        sandbox.mine();
        const status = await statusOf(address, kind);
        const settled = status.calendars.filter(({ state }) => state === "anchored");
        return settled.length === sandbox.calendars.length && status;
      }, `${address} to be anchored`),
    check: () => checkStore((read) => inSnapshot(service.database, read), settings.dataDir),
    async close() {
      await stop();
      await site.close();
    },
  };
}

const closingAfterTest = (start) => async (options) => {
  const started = await start(options);
  onTestFinished(started.close);
  return started;
};

/** Anything with a `close`, which is called when the test ends. */
export const forTest = (started) => closingAfterTest(() => started)();
export const worldForTest = closingAfterTest(startWorld);
export const siteForTest = closingAfterTest(prepare);
