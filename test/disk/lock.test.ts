import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { tryLock, withLock } from "../../src/disk/lock.js";
import { ROOT } from "../support/examples.js";
import { folderForTest } from "../support/world.js";

const isFree = async (path, options) => {
  const unlock = await tryLock(path, options);
  await unlock?.();
  return unlock !== undefined;
};

/** Another process, which tries the lock and keeps it until it is killed. */
async function otherProcessOn(path) {
  const script = `const { tryLock } = await import("./dist/src/disk/lock.js");
    console.log(Boolean(await tryLock(process.argv[1]))); gc(); process.stdin.resume();`;
  const flags = ["--expose-gc", "--input-type=module"];
  const child = spawn(process.execPath, [...flags, "-e", script, path], { cwd: ROOT });
  onTestFinished(() => void child.kill("SIGKILL"));
  return { child, hasLock: String((await once(child.stdout, "data"))[0]).trim() === "true" };
}

test("a lock keeps out other processes, whatever this one tries meanwhile, and dies with its holder", async () => {
  const path = join(folderForTest(), "a.lock");
  const unlock = await tryLock(path);
  expect([await isFree(path), await isFree(path, { shared: true })]).toEqual([false, false]);
  expect((await otherProcessOn(path)).hasLock).toBe(false);
  await unlock();

  const { child, hasLock } = await otherProcessOn(path);
  expect([hasLock, await isFree(path)]).toEqual([true, false]);
  await expect(withLock(path, async () => {}, { seconds: 0.05 })).rejects.toMatchObject({ code: "locked" });
  child.kill("SIGKILL");
  await once(child, "exit");
  expect(await isFree(path)).toBe(true);
});

test("a shared lock lets in other sharers only", async () => {
  const path = join(folderForTest(), "a.lock");
  await withLock(
    path,
    async () => expect([await isFree(path, { shared: true }), await isFree(path)]).toEqual([true, false]),
    { shared: true },
  );
  expect(await isFree(path)).toBe(true);
});

test("holders follow one another, also after one fails, and leave only the empty lock file", async () => {
  const folder = folderForTest();
  const steps = [];
  const work = async (name) => {
    steps.push(name);
    await new Promise(setImmediate);
    steps.push(name);
    throw new Error(name);
  };
  await Promise.allSettled([..."abc"].map((name) => withLock(join(folder, ".lock"), () => work(name))));
  expect(steps.join("")).toMatch(/^((.)\2){3}$/);
  expect([readdirSync(folder), statSync(join(folder, ".lock")).size]).toEqual([[".lock"], 0]);
});

test("a file that cannot serve as a lock is named", async () => {
  const folder = folderForTest();
  writeFileSync(join(folder, "text"), "not a database ".repeat(20));
  mkdirSync(join(folder, "folder"));
  for (const name of ["text", "folder", "missing/a.lock"])
    await expect(tryLock(join(folder, name))).rejects.toThrow(join(folder, name));
});
