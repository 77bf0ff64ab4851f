// Whatever stops the service from working, it says why, recovers by itself, and obeys SIGTERM.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, cpSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { COMMAND_FILE } from "../../src/sandbox/service-process.js";
import { sealingProgress } from "../../src/server/health-monitor.js";
import { run } from "../support/command.js";
import { ROOT } from "../support/examples.js";
import { callsTo } from "../support/http.js";
import {
  CAN_MOUNT,
  freePort,
  smallDisk,
  startPostgres,
  startRedis,
  startRedisPair,
} from "../support/servers.js";
import { until } from "../support/waiting.js";
import { forTest, NO_SERVERS, siteForTest, worldForTest } from "../support/world.js";

const sealed = (get, text) =>
  until(async () => (await get(`/agreement/${sha256Hex(text)}.bundle.json`)).status === 200, "a checkpoint");
const logged = (service, words) => until(() => service.output.some((line) => line.includes(words)), words);

describe.runIf(CAN_MOUNT)("a full disk", () => {
  async function embeddedOn(disk) {
    const site = await siteForTest({ backend: "embedded" });
    cpSync(site.environment.DATA_DIR, join(disk.folder, "data"), { recursive: true });
    site.environment.DATA_DIR = join(disk.folder, "data");
    return site;
  }

  test("under the embedded database stops its writes in time, until there is room again", async () => {
    const disk = await forTest(smallDisk(128));
    const site = await embeddedOn(disk);
    const service = site.spawn();
    const { get, post } = callsTo(await service.ready);
    const [first, second] = [await site.agreement(), await site.agreement()];
    await post(first);
    await sealed(get, first);

    await disk.fill(512 * 1024);
    expect((await post(second)).status).toBe(503);
    expect(await get("/readyz")).toMatchObject({ status: 503, text: expect.stringContaining("nearly full") });
    expect((await get("/metrics")).text).toContain('chirograph_problem{part="disk"} 1');
    await logged(service, "nearly full");
    await sealed(get, first);

    disk.free();
    expect([(await post(second)).status, (await get("/readyz")).status]).toEqual([201, 200]);
    await sealed(get, second);

    await disk.fill();
    expect(await service.stop()).toBe(0);
    expect(await site.command(["serve"])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("nearly full"),
    });
    expect((await site.command(["check", "--json"])).json).toMatchObject({ filings: 2, faults: [] });
  });

  test("that kills the embedded database anyway ends the process with the cause", async () => {
    const disk = await forTest(smallDisk(128));
    const { environment, folder } = await embeddedOn(disk);
    const script = join(folder, "checkpoint.mjs");
    writeFileSync(
      script,
      `import { writeFileSync } from "node:fs";
      import { startEngine } from ${JSON.stringify(`${ROOT}dist/src/server/store/embedded/engine.js`)};
      const engine = await startEngine(process.argv[2] + "/database");
      try { writeFileSync(process.argv[2] + "/filler", Buffer.alloc(2 ** 27)); } catch {}
      await engine.exec("checkpoint");`,
    );
    expect(await run(process.execPath, [script, environment.DATA_DIR])).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/The embedded database stopped: .*No space left/),
    });
  });

  test("under standard output costs only log lines", async () => {
    const disk = await forTest(smallDisk(1));
    const [site, port, logFile] = [await siteForTest(), await freePort(), join(disk.folder, "log")];
    await disk.fill();
    const output = openSync(logFile, "a");
    const child = spawn(process.execPath, [COMMAND_FILE, "serve"], {
      env: { ...site.environment, PORT: String(port) },
      stdio: ["ignore", output, output],
    });
    closeSync(output);
    onTestFinished(() => void child.kill("SIGKILL"));
    const { get, post } = callsTo(`http://127.0.0.1:${port}`);
    await until(() => get("/healthz"));

    const text = await site.agreement();
    expect((await post(text)).status).toBe(201);
    await sealed(get, text);
    expect((await get("/readyz")).json.degraded).toMatch(/Standard output.*no space left/);
    expect((await get("/metrics")).text).toMatch(/chirograph_log_lines_dropped_total [1-9]/);

    disk.free();
    child.kill("SIGTERM");
    expect(await once(child, "close")).toEqual([0, null]);
    expect(readFileSync(logFile, "utf8")).toContain('"msg":"stopped"');
  });

  test.skipIf(NO_SERVERS)("under PostgreSQL shows before any filing fails", async () => {
    const disk = await forTest(smallDisk(128));
    const postgres = await forTest(startPostgres({ disk }));
    const { get, post, agreement } = await worldForTest({ env: { DATABASE_URL: postgres.url } });
    expect((await get("/readyz")).status).toBe(200);
    await disk.fill();
    expect(await get("/readyz")).toMatchObject({
      status: 503,
      text: expect.stringContaining("No space left"),
    });
    expect((await get("/metrics")).text).toContain('chirograph_problem{part="disk"} 1');
    const text = await agreement();
    expect((await post(text)).status).toBe(503);
    disk.free();
    expect([(await post(text)).status, (await get("/readyz")).status]).toEqual([201, 200]);
  });
});

describe.skipIf(NO_SERVERS)("Redis", () => {
  /** Files records until `server` has seen a seal job through, which a job that ran without Redis would not show. */
  async function expectJobsToPassThrough(server, world) {
    const since = Date.now();
    await until(async () => {
      await world.anchored(await world.file(await world.agreement()));
      const [events] = await server.command("keys", "*:seal:events");
      return (await server.command("xrange", events, since, "+")).flat(2).includes("completed");
    });
    await until(async () => (await world.get("/readyz")).json.redis === "up");
  }

  test("is followed through a failover that leaves the connections open", async () => {
    const pair = await forTest(startRedisPair());
    const world = await worldForTest({ env: { REDIS_URL: pair.url } });
    await expectJobsToPassThrough(pair.primary(), world);
    await pair.failOver();
    await expectJobsToPassThrough(pair.primary(), world);
  });

  test("counts as down while it is read-only, and the jobs go on without it", async () => {
    const redis = await forTest(startRedis());
    const world = await worldForTest({ env: { REDIS_URL: redis.url } });
    await until(async () => (await world.get("/readyz")).json.redis === "up");
    await redis.command("replicaof", "127.0.0.1", await freePort());
    expect((await world.get("/readyz")).json).toMatchObject({
      redis: "down",
      degraded: expect.stringContaining("READONLY"),
    });
    expect((await world.get("/metrics")).text).toContain("chirograph_redis_up 0");
    await world.anchored(await world.file(await world.agreement()));
  });

  test("may be a cluster, entered at a node that does not hold our keys", async () => {
    const busPort = await freePort();
    const node = (port) => forTest(startRedis("--cluster-enabled", "yes", "--cluster-port", String(port)));
    const [entrance, holder] = [await node(await freePort()), await node(busPort)];
    await holder.command("cluster", "addslotsrange", 0, 16_383);
    await entrance.command("cluster", "meet", "127.0.0.1", holder.port, busPort);
    for (const { command } of [entrance, holder])
      await until(async () => (await command("cluster", "info")).includes("cluster_state:ok"));
    await expectJobsToPassThrough(holder, await worldForTest({ env: { REDIS_URL: entrance.url } }));
  });
});

test("a seal that keeps failing shows in /readyz, the metrics and the log, until it works", async () => {
  const site = await siteForTest();
  const service = site.spawn();
  const { get, post } = callsTo(await service.ready);
  const obstacle = join(site.environment.DATA_DIR, "last-checkpoint.lock");
  rmSync(obstacle, { force: true });
  mkdirSync(obstacle);
  await post(await site.agreement());
  await until(async () => /last-checkpoint\.lock/.test((await get("/readyz")).json.why));
  expect((await get("/metrics")).text).toContain('chirograph_job_failing{name="seal"} 1');
  await logged(service, "job failed");
  rmSync(obstacle, { recursive: true });
  await until(async () => (await get("/readyz")).status === 200);
});

test("a process notices that no worker seals, by its own clock", async () => {
  let [now, state] = [0, { size: 5, isWaiting: true }];
  const probe = sealingProgress({ sealing: async () => state }, () => now);
  const after = (seconds, change = {}) => {
    [now, state] = [now + seconds * 1000, { ...state, ...change }];
    return probe();
  };
  expect([await after(0), await after(59), await after(59, { size: 6 })]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
  expect(await after(61)).toContain("Is a worker running?");
  expect([await after(1, { isWaiting: false }), await after(600, { isWaiting: true })]).toEqual([
    undefined,
    undefined,
  ]);
});

test("a wrong password for the Bitcoin node shows at the start, and is never printed", async () => {
  const site = await siteForTest();
  const { chain } = site.sandbox;
  chain.rpcLogin = "user:right";
  const service = site.spawn(["serve"], {
    BITCOIN_ESPLORA_URL: "",
    BITCOIN_RPC_URL: chain.url.replace("//", "//user:hunter2@"),
  });
  const { get } = callsTo(await service.ready);
  await logged(service, "the Bitcoin source cannot be used");
  const { status, json, text } = await get("/readyz");
  expect([status, json.degraded]).toEqual([200, expect.stringContaining("password")]);
  await until(async () => (await get("/metrics")).text.includes('chirograph_source_up{source="bitcoin"} 0'));
  expect(service.output.join() + text).not.toContain("hunter2");
});

test("a calendar that has left the settings leaves the metrics", async () => {
  const world = await worldForTest({ workers: false });
  for (const name of [world.sandbox.calendars[0].url, "https://removed.example"])
    await world.sql`insert into sources values (${name}, 0, 1, 0, false)`;
  const sources = (await world.get("/metrics")).text.match(/(?<=^chirograph_source_up\{source=")[^"]+/gm);
  expect(sources).toEqual([world.sandbox.calendars[0].url]);
});

test("SIGTERM ends a process that is still waiting for its database", async () => {
  const silent = createServer((socket) => socket.on("error", () => {}));
  await once(silent.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void silent.close());
  const site = await siteForTest();
  const service = site.spawn(["serve"], {
    DATABASE_URL: `postgres://127.0.0.1:${silent.address().port}/log`,
  });
  await once(silent, "connection");
  expect(await service.stop("SIGTERM")).toBe(0);
});
