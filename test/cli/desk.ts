// Runs a command's own file in this process, which takes milliseconds where starting Node takes a third of a second.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Command, CommanderError } from "commander";
import pLimit from "p-limit";
import { expect, vi } from "vitest";
import { reportError } from "../../src/cli/exit.js";
import { chirograph } from "../support/command.js";
import { folderForTest } from "../support/world.js";

/** A process has one working folder, one environment and one standard output. */
const inTurn = pLimit(1);

async function runHere([name, ...args], { cwd, env }) {
  const command = new Command(name).exitOverride();
  (await import(`../../src/cli/commands/${name}.ts`)).define(command);
  const [printed, before] = [
    { stdout: "", stderr: "" },
    { cwd: process.cwd(), env: process.env },
  ];
  const spies = Object.keys(printed).map((stream) =>
    vi.spyOn(process[stream], "write").mockImplementation((text) => {
      printed[stream] += text;
      return true;
    }),
  );
  process.chdir(cwd);
  process.env = { ...env };
  try {
    const status = await command.parseAsync(args, { from: "user" }).then(
      () => process.exitCode ?? 0,
      (error) =>
        error instanceof CommanderError ? 2 : reportError({ json: args.includes("--json") }, error),
    );
    const lines = args.includes("--json")
      ? printed.stdout
          .split(/(?<=^\}|^\{.+)\n/m)
          .filter(Boolean)
          .map((line) => JSON.parse(line))
      : [];
    return { status, ...printed, lines, json: lines[0] };
  } finally {
    for (const spy of spies) spy.mockRestore();
    process.chdir(before.cwd);
    Object.assign(process, { env: before.env, exitCode: undefined });
  }
}

/** A new folder with these files, and ways to run commands in it. An object is written as JSON. */
export function desk(settings = {}, files = {}) {
  const cwd = folderForTest();
  const write = (name, content) => {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(
      join(cwd, name),
      typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content),
    );
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const wordsOf = (line) => (Array.isArray(line) ? line : line.split(" "));
  const run = (line, env = {}) => inTurn(() => runHere(wordsOf(line), { cwd, env: { ...settings, ...env } }));
  return {
    cwd,
    write,
    read: (name) => readFileSync(join(cwd, name), "utf8"),
    run,
    said: (line, env) => run(line, env).then(({ status, stdout, stderr }) => [status, stdout + stderr]),
    /** The built command in a process of its own, for standard input, signals and the sandbox's certificates. */
    spawn: (line, { input, env } = {}) =>
      chirograph(wordsOf(line), { cwd, input, env: { ...settings, ...env } }),
  };
}

export const saying = (status, words) => [status, expect.stringMatching(words)];
export const failing = (status, why) => ({ status, stderr: expect.stringContaining(why) });

/** Runs a command line in a new folder that holds these files. */
export async function inFolder(files, line, settings = {}) {
  const { cwd, run } = desk(settings, files);
  return { ...(await run(line)), cwd };
}
