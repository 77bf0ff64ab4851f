// A reader of the manual, at a shell where `chirograph` is the built command.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { COMMAND_FILE } from "../../src/sandbox/service-process.js";
import { run } from "../support/command.js";
import { ROOT } from "../support/examples.js";
import { SHORT_LIVED } from "../support/long-running.js";

export const NODE = `"${process.execPath}" ${SHORT_LIVED.join(" ")}`;

export const shellBlocksIn = (page) =>
  [...readFileSync(`${ROOT}docs/${page}`, "utf8").matchAll(/^```sh\n(.*?)^```$/gms)].map(
    ([, block]) => block,
  );

/** Puts the command in a folder, and gives a PATH that starts there. */
export function pathWithCommand(folder) {
  const bin = join(folder, "bin");
  mkdirSync(bin);
  writeFileSync(join(bin, "chirograph"), `#!/bin/sh\nexec ${NODE} "${COMMAND_FILE}" "$@"\n`, { mode: 0o755 });
  return `${bin}:${dirname(process.execPath)}:${process.env.PATH}`;
}

/** Runs a script that must succeed, and gives its output. */
export async function runScript(script, options) {
  const { status, stdout, stderr } = await run("bash", ["-euo", "pipefail", "-c", script], options);
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}
