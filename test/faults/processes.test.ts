import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { auditLog } from "../../src/auditor/log-audit.js";
import { sha256Hex } from "../../src/core/base/platform.js";
import { generatePrivateKey, keyDocument } from "../../src/index.js";
import { sampleAgreement } from "../../src/sandbox/samples.js";
import { checkStore } from "../../src/server/operator/check.js";
import { inSnapshot } from "../../src/server/store/scan.js";
import { callsTo } from "../support/http.js";
import { serveForTest } from "../support/machines.js";
import { recordMaker } from "../support/records.js";
import { startRedis } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { BACKENDS, forTest, NO_SERVERS, siteForTest, worldForTest } from "../support/world.js";

describe("embedded", () => {
  test("kill -9 during first start and during load loses nothing that was acknowledged", async () => {
    const site = await siteForTest({ backend: "embedded" });
    const { DATA_DIR } = site.environment;
    rmSync(DATA_DIR, { recursive: true });
    const firstStart = site.spawn();
    await until(() => existsSync(join(DATA_DIR, "database.new", "base")));
    await firstStart.stop("SIGKILL");

    const make = recordMaker(site.buyer, site.seller);
    const acknowledged = [];
    for (const enough of [20, 60]) {
      const service = site.spawn();
      const { post } = callsTo(await service.ready);
      const sender = async () => {
        for (let text = make(); (await post(text).catch(() => {}))?.status === 201; text = make())
          acknowledged.push(sha256Hex(text));
      };
      await Promise.all([
        until(() => acknowledged.length > enough).then(() => service.stop("SIGKILL")),
        ...Array.from({ length: 16 }, sender),
      ]);
    }

    const { url, database } = await serveForTest(site);
    for (const address of acknowledged)
      await until(async () => (await callsTo(url).get(`/agreement/${address}.json.ots`)).status === 200);
    expect((await auditLog(url)).result).toBe("ok");
    const { faults, entries } = await checkStore((read) => inSnapshot(database, read), DATA_DIR);
    expect([faults, entries >= acknowledged.length]).toEqual([[], true]);
  });

  test("a second service on the same folder is refused", async () => {
    const site = await siteForTest({ backend: "embedded" });
    await serveForTest(site);
    expect(await site.command(["serve"])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("in use by another"),
    });
  });

  test("each 201 follows an fsync of the write-ahead log", async () => {
    const site = await siteForTest({ backend: "embedded" });
    const [spy, synced] = [join(site.folder, "spy.mjs"), join(site.folder, "synced")];
    writeFileSync(synced, "");
    writeFileSync(
      spy,
      `import fs from "node:fs";
      import { syncBuiltinESMExports } from "node:module";
      const { fsyncSync } = fs;
      fs.fsyncSync = (fd) => {
        fsyncSync(fd);
        // Only a WAL segment has this size.
        if (fs.fstatSync(fd).size === 16 * 1024 * 1024) fs.appendFileSync(${JSON.stringify(synced)}, ".");
      };
      syncBuiltinESMExports();`,
    );
    const { post } = callsTo(
      await site.spawn(["serve", "--no-workers"], { NODE_OPTIONS: `--import=${pathToFileURL(spy)}` }).ready,
    );
    for (let i = 0; i < 5; i++) {
      const before = readFileSync(synced).length;
      expect([(await post(await site.agreement())).status, readFileSync(synced).length > before]).toEqual([
        201,
        true,
      ]);
    }
  });
});

test.each(BACKENDS)("on %s, SIGTERM finishes the request and the job in flight", async (backend) => {
  const site = await siteForTest({ backend });
  const { keyHost, calendars } = site.sandbox;
  const service = site.spawn();
  const { post } = callsTo(await service.ready);
  calendars[0].fault = "hang";
  await post(await site.agreement());
  await until(() => calendars[0].requests.digest > 0);

  const slow = site.sandbox.agent("slow.example");
  keyHost.routes.set(slow.keyUrl, (_, response) =>
    sleep(700).then(() => response.end(JSON.stringify(keyDocument(slow.signer.publicKey)))),
  );
  const answer = post(await sampleAgreement(site.buyer, slow));
  await until(() => keyHost.requests.has(slow.domain));
  const stopped = service.stop("SIGTERM");
  expect((await answer).status).toBe(201);
  await calendars[0].close();
  expect(await stopped).toBe(0);
  expect(service.output.slice(-2).map((line) => JSON.parse(line).msg)).toEqual([
    "stamping failed",
    "stopped",
  ]);
});

test("a process with another key or origin than its log's, or a bad setting, refuses to run", async () => {
  const site = await siteForTest({ env: { LOG_ORIGIN: "records.example/log" } });
  await (await serveForTest(site)).stop();
  mkdirSync(join(site.folder, "other"));
  writeFileSync(join(site.folder, "other/key.pem"), generatePrivateKey());
  const refusals = [
    [{ LOG_KEY_FILE: join(site.folder, "other/key.pem") }, "is not the key of this database's log"],
    [{ LOG_KEY_FILE: join(site.folder, "other/absent.pem") }, "already has a key"],
    [{ LOG_ORIGIN: "other.example/log" }, "cannot change"],
    [{ PORT: "eighty" }, "PORT must be"],
    [{ OTS_CALENDARS: "ftp://calendar.example" }, "OTS_CALENDARS must be"],
    [
      { DATABASE_URL: "", REDIS_URL: site.sandbox.chain.url.replace("http", "redis") },
      "REDIS_URL needs DATABASE_URL",
    ],
  ];
  for (const [env, why] of refusals) await expect(serveForTest(site, env)).rejects.toThrow(why);
  expect(existsSync(join(site.folder, "other/absent.pem"))).toBe(false);
});

describe.skipIf(NO_SERVERS)("on PostgreSQL with Redis", () => {
  test("a killed worker's job is taken over by another", async () => {
    const redis = await forTest(startRedis());
    const site = await worldForTest({ workers: false, env: { REDIS_URL: redis.url } });
    const { post, get } = site;
    const doomed = site.spawn(["worker"]);
    for (const calendar of site.sandbox.calendars) calendar.fault = "hang";
    const { json } = await post(await site.agreement());
    await until(() => site.sandbox.calendars.every(({ requests }) => requests.digest > 0));
    await doomed.stop("SIGKILL");
    for (const calendar of site.sandbox.calendars) calendar.fault = undefined;
    // The dead worker's lock on the job runs out, and so does its turn to look for stalled jobs.
    for (const pattern of ["*:lock", "*:stalled-check"])
      for (const key of await redis.command("keys", pattern)) await redis.command("del", key);

    const heir = callsTo(await site.spawn(["worker"], { WORKER_PORT: "0" }).ready);
    await until(async () => (await get(`/agreement/${json.canonical_sha256}.json.ots`)).status === 200);
    expect([(await heir.get("/readyz")).status, (await heir.post("{}")).status]).toEqual([200, 404]);
  });
});
