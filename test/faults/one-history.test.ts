// The accidents that could make a log sign two histories.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { parseCheckpoint } from "../../src/core/log/checkpoint.js";
import { generatePrivateKey } from "../../src/index.js";
import { passTime } from "../support/clock.js";
import { chirograph } from "../support/command.js";
import { callsTo } from "../support/http.js";
import { newDatabase } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { witnessesForTest } from "../support/witnesses.js";
import { folderForTest, NO_SERVERS, siteForTest, worldForTest } from "../support/world.js";

const sizeAt = async ({ get }) => parseCheckpoint((await get("/log/checkpoint")).text).size;

function stopStopwatch() {
  const now = performance.now();
  const stopwatch = vi.spyOn(performance, "now").mockReturnValue(now);
  onTestFinished(() => stopwatch.mockRestore());
  return stopwatch;
}

async function expectHalted({ get }, why) {
  const { status, json } = await get("/readyz");
  expect([status, json.error, json.why]).toEqual([503, "sealing_halted", expect.stringContaining(why)]);
  expect((await get("/metrics")).text).toContain("chirograph_sealing_halted 1");
}

describe.skipIf(NO_SERVERS)("after an older backup is restored", () => {
  /** A log that reached 2 entries, and a database that holds only the first. Each process is a world of its own. */
  async function rolledBack(env = {}) {
    const LOG_KEY_FILE = join(folderForTest(), "key.pem");
    const original = await worldForTest({ workers: false, env: { ...env, LOG_KEY_FILE } });
    const work = (world) =>
      world.work(...Object.keys(world.jobs).filter((name) => /witness|seal/.test(name)));
    async function grow(world) {
      await world.file(await world.agreement());
      await work(world);
      await work(world);
    }
    const backup = join(original.folder, "backup");
    await grow(original);
    await chirograph(["backup", backup], { env: original.environment });
    await grow(original);
    expect(await sizeAt(original)).toBe(2);
    await original.stop();

    const restored = { ...env, LOG_KEY_FILE, DATABASE_URL: await newDatabase(inject("postgresUrl")) };
    expect(
      (await chirograph(["restore", backup], { env: { ...restored, DATA_DIR: folderForTest() } })).status,
    ).toBe(0);
    const startProcess = (more) => worldForTest({ workers: false, env: { ...restored, ...more } });
    return { oldFolder: original.environment.DATA_DIR, startProcess, grow, work };
  }

  test("the halt that one worker finds is obeyed and shown by every process, until it is lifted", async () => {
    const { oldFolder, startProcess, grow } = await rolledBack();
    const other = await startProcess();
    const finder = await startProcess({ DATA_DIR: oldFolder });
    await finder.stop();
    await grow(other);
    await expect(other.jobs.seal.run("next")).rejects.toThrow("old backup");
    await expectHalted(other, "a checkpoint was signed for 2");
    expect([await sizeAt(other), (await other.check()).faults]).toMatchObject([1, [{ row: "halts" }]]);

    const resume = (...flags) => chirograph(["log", "resume", ...flags], { env: finder.environment });
    expect(await resume("--yes")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("still there"),
    });
    const saved = readFileSync(join(oldFolder, "last-checkpoint"), "utf8");
    rmSync(join(oldFolder, "last-checkpoint"));
    expect(await resume()).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(saved.split("\n")[2]),
    });
    await expectHalted(other, "old backup");
    expect((await resume("--yes")).status).toBe(0);
    await other.work("seal");
    expect([await sizeAt(other), (await other.get("/readyz")).status]).toEqual([2, 200]);
  });

  test("with no last checkpoint file, the first seal waits for the witnesses, and a quorum halts it", async () => {
    const { witnesses, env } = await witnessesForTest();
    const { startProcess, work } = await rolledBack(env);
    stopStopwatch();
    const world = await startProcess();
    await world.file(await world.agreement());
    await world.jobs.seal.run("next");
    expect([await world.jobs.seal.due(), await sizeAt(world)]).toEqual([[], 1]);

    // A failed request is no answer.
    for (const witness of witnesses) witness.fault = "fail";
    await world.work("witness");
    expect([await world.jobs.seal.due(), await sizeAt(world)]).toEqual([[], 1]);

    for (const witness of witnesses.slice(1)) witness.fault = undefined;
    await passTime(world, 10);
    await work(world);
    await work(world);
    await expectHalted(world, "simulated-witness-3.example has seen 2");
    expect([await sizeAt(world), existsSync(join(world.environment.DATA_DIR, "last-checkpoint"))]).toEqual([
      1,
      false,
    ]);
    expect((await chirograph(["log", "resume", "--yes"], { env: world.environment })).status).toBe(1);
  });

  test("one witness's word only raises an alert, and witnesses that are down do not stop the log", async () => {
    const { witnesses, env } = await witnessesForTest();
    const { startProcess, grow } = await rolledBack(env);
    witnesses[0].fault = "fail";
    await witnesses[1].close();
    const stopwatch = stopStopwatch();
    const world = await startProcess();
    await world.work("witness");
    expect((await world.get("/metrics")).text).toContain(
      'witness_ahead{witness="simulated-witness-3.example"} 1',
    );
    stopwatch.mockReturnValue(performance.now() + 11_000);
    await grow(world);
    expect([await sizeAt(world), (await world.get("/readyz")).status]).toEqual([2, 200]);
  });
});

test("a last checkpoint file that is damaged, or another log's, stops only the process that has it", async () => {
  const world = await worldForTest({ workers: false });
  await world.file(await world.agreement());
  await world.work("seal");
  const file = join(world.environment.DATA_DIR, "last-checkpoint");
  const saved = readFileSync(file, "utf8");
  for (const [text, why] of [
    [saved.slice(0, 20), "is damaged"],
    [saved.replace(/^.*\n1\n/, "other.example/log\n7\n"), "belongs to another log"],
  ]) {
    writeFileSync(file, text);
    await expectHalted(world, why);
  }
  writeFileSync(file, saved);
  expect((await world.get("/readyz")).status).toBe(200);
});

test.skipIf(NO_SERVERS)("a key that has served one database refuses to start a second log", async () => {
  const LOG_KEY_FILE = join(folderForTest(), "key.pem");
  writeFileSync(LOG_KEY_FILE, generatePrivateKey());
  const site = await siteForTest({ env: { LOG_KEY_FILE, LOG_ORIGIN: "records.example/log" } });
  await Promise.all([site.spawn().ready, site.spawn(["worker"]).ready]);

  const DATA_DIR = join(site.folder, "forgetful");
  cpSync(inject("template"), DATA_DIR, { recursive: true });
  const forgetful = site.spawn(["serve"], { DATA_DIR, DATABASE_URL: "", REDIS_URL: "" });
  await expect(forgetful.ready).rejects.toThrow("DATABASE_URL was probably forgotten");
  const DATABASE_URL = await newDatabase(inject("postgresUrl"));
  // As when a new key has been copied in after a rotation on another machine.
  writeFileSync(LOG_KEY_FILE, generatePrivateKey());
  await expect(site.spawn(["serve"], { DATABASE_URL }).ready).rejects.toThrow("names the wrong database");
  const another = callsTo(
    await site.spawn(["serve"], { DATABASE_URL, LOG_ORIGIN: "records.example/2" }).ready,
  );
  expect((await another.get("/log/key")).text).toMatch(/^records\.example\/2\+/);
});

test("where the key cannot be marked as used, the service warns and starts", async () => {
  const site = await siteForTest();
  await site.spawn().ready;
  const mark = join(site.environment.DATA_DIR, "log-key.pem.used");
  rmSync(mark);
  mkdirSync(mark);
  const service = site.spawn();
  await service.ready;
  await until(() => service.output.some((line) => line.includes("could not be marked as used")));
});
