import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ThreadPool } from "../../src/disk/threads.js";
import { until } from "../support/waiting.js";

const WORKING = `
  export default (tasks) => {
    if (tasks.includes("exit")) process.exit(3);
    if (tasks.includes("crash")) return new Promise(() => setImmediate(() => { throw new Error("crashed"); }));
    return tasks.map((task) => (task === "throws" ? undefined : task + " there"));
  };`;

function poolOn(source, options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "threads-"));
  const file = join(folder, "thread.mjs");
  writeFileSync(file, source);
  const failures = [];
  const pool = new ThreadPool({
    file,
    size: 1,
    runHere: async (task) => (task === "throws" ? Promise.reject(new RangeError("real")) : `${task} here`),
    onFailure: (why) => failures.push(why),
    restartSeconds: 0.05,
    ...options,
  });
  onTestFinished(() => pool.close().then(() => rmSync(folder, { recursive: true })));
  return { file, failures, pool };
}

test.each([
  ["exit", "code: 3"],
  ["crash", "crashed"],
])("a thread that dies by %s loses no task, and is replaced", async (fatal, why) => {
  const { pool, failures } = poolOn(WORKING);
  expect(await pool.run("a")).toBe("a there");
  expect(await Promise.all([pool.run("b"), pool.run(fatal)])).toEqual(["b here", `${fatal} here`]);
  expect([pool.problem, failures]).toEqual([undefined, [expect.stringContaining(why)]]);
  expect(await pool.run("c")).toBe("c there");
});

test("a thread that does not load is tried again until it does", async () => {
  const { pool, file } = poolOn('import "./missing.mjs";');
  expect([await pool.run("a"), await pool.run("b")]).toEqual(["a here", "b here"]);
  expect(pool.problem).toContain("missing.mjs");
  writeFileSync(file, WORKING);
  await until(() => pool.problem === undefined);
  expect(await pool.run("c")).toBe("c there");
});

test("a task that throws gives its caller the real error, and spoils no other", async () => {
  const { pool } = poolOn(WORKING);
  const [thrown, other] = [pool.run("throws"), pool.run("a")];
  await expect(thrown).rejects.toThrow(RangeError);
  expect(await other).toBe("a there");
});

test("map keeps the order, and reads only a little ahead", async () => {
  const { pool } = poolOn(WORKING, { size: 2, tasksPerMessage: 2 });
  let taken = 0;
  function* tasks() {
    while (taken < 101) yield taken++;
  }
  const results = [];
  for await (const result of pool.map(tasks())) expect(taken - results.push(result)).toBeLessThan(16);
  expect(results).toEqual(Array.from({ length: 101 }, (_, i) => `${i} there`));
});
