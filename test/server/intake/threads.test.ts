import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ThreadPool } from "../../../src/server/intake/thread-pool.js";
import { callsTo } from "../../support/http.js";
import { until } from "../../support/waiting.js";
import { folderForTest, siteForTest } from "../../support/world.js";

const WORKING = `
  import { parentPort } from "node:worker_threads";
  parentPort.on("message", (tasks) => {
    if (tasks.includes("exit")) process.exit(3);
    if (tasks.includes("throw")) throw new Error("thrown on the thread");
    parentPort.postMessage(tasks.map((task) => task + " there"));
  });
  parentPort.postMessage("loaded");`;

function poolOn(source) {
  const file = join(folderForTest(), "thread.mjs");
  writeFileSync(file, source);
  const failures = [];
  const runHere = async (task) => `${task} here`;
  return {
    file,
    failures,
    pool: new ThreadPool({ file, size: 1, runHere, onFailure: (why) => failures.push(why) }),
  };
}

test.each([
  ["exit", "it ended with status 3"],
  ["throw", "thrown on the thread"],
])("a thread that dies by %s loses no task, and is replaced", async (fatal, why) => {
  const { pool, failures } = poolOn(WORKING);
  expect([await pool.run("a"), pool.problem]).toEqual(["a there", undefined]);
  expect(await Promise.all([pool.run("b"), pool.run(fatal)])).toEqual(["b here", `${fatal} here`]);
  expect([pool.problem, failures]).toEqual([undefined, [why]]);
  await until(async () => (await pool.run("c")) === "c there");
});

test("a thread that does not load is tried again until it does", async () => {
  const { pool, file } = poolOn('import "./missing.mjs";');
  expect([await pool.run("a"), await pool.run("b")]).toEqual(["a here", "b here"]);
  expect(pool.problem).toContain("missing.mjs");
  writeFileSync(file, WORKING);
  await until(() => pool.problem === undefined);
  expect(await pool.run("c")).toBe("c there");
});

test("a service whose threads cannot load says so, and still files and refuses rightly", async () => {
  const site = await siteForTest();
  const preload = join(site.folder, "no-threads.cjs");
  writeFileSync(
    preload,
    'if (!require("node:worker_threads").isMainThread) throw new Error("no threads here");',
  );
  const service = site.spawn(["serve"], { NODE_OPTIONS: `--require ${preload}` });
  const { get, post } = callsTo(await service.ready);
  const text = await site.agreement();
  expect([(await post(text.replace("40-page", "41-page"))).status, (await post(text)).status]).toEqual([
    422, 201,
  ]);
  await until(() => service.output.some((line) => line.includes("no threads here")));
  expect([(await get("/healthz")).status, await service.stop()]).toEqual([200, 0]);
});
