import { execFileSync } from "node:child_process";
import { linkSync, lstatSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readToChange, writeOutput } from "../../src/disk/output.js";
import { folderForTest } from "../support/world.js";

const REPORT = { replaces: { what: "a report", recognises: (content) => `${content}`.startsWith("report") } };

function desk(files) {
  const folder = folderForTest();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return { at: (name) => join(folder, name), read: (name) => readFileSync(join(folder, name), "utf8") };
}

test("an output replaces only an empty file or one of its own kind", async () => {
  const { at, read } = desk({ earlier: "report 1", empty: "", key: "secret" });
  for (const name of ["new", "earlier", "empty"]) await writeOutput(at(name), "report 2", REPORT);
  await expect(writeOutput(at("key"), "report 2", REPORT)).rejects.toThrow("is not a report");
  await expect(writeOutput(at("earlier"), "report 3")).rejects.toThrow("never overwritten");
  expect(["new", "earlier", "empty", "key"].map(read)).toEqual([
    "report 2",
    "report 2",
    "report 2",
    "secret",
  ]);
});

test("an input is never replaced, under any of its names", async () => {
  const { at, read } = desk({ input: "report 1" });
  symlinkSync(at("input"), at("soft"));
  linkSync(at("input"), at("hard"));
  for (const name of ["input", "soft", "hard"])
    await expect(writeOutput(at(name), "report 2", { ...REPORT, inputs: [at("input")] })).rejects.toThrow(
      "inputs",
    );
  expect(read("input")).toBe("report 1");
});

test("a FIFO, a folder, a dangling link and - are left alone, and never waited on", async () => {
  const { at } = desk({});
  execFileSync("mkfifo", [at("fifo")]);
  symlinkSync(at("fifo"), at("link"));
  symlinkSync(at("nothing"), at("dangling"));
  mkdirSync(at("folder"));
  for (const path of [at("fifo"), at("link"), at("folder"), "-", ""]) {
    await expect(writeOutput(path, "report", REPORT)).rejects.toMatchObject({ name: "InputError" });
    await expect(readToChange(path)).rejects.toMatchObject({ name: "InputError" });
  }
  await expect(writeOutput(at("dangling"), "report", REPORT)).rejects.toThrow("exists");
  expect([lstatSync(at("fifo")).isFIFO(), lstatSync(at("dangling")).isSymbolicLink()]).toEqual([true, true]);
});
