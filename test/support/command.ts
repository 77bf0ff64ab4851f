import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { COMMAND_FILE } from "../../src/sandbox/service-process.js";
import { SHORT_LIVED } from "./long-running.js";

export async function run(program, args, { input = "", ...options } = {}) {
  const child = spawn(program, args, options);
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [status]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return {
    status,
    stdout,
    stderr,
    get json() {
      return JSON.parse(stdout);
    },
  };
}

/** The built command, with only the settings given. */
export const chirograph = (args, options = {}) =>
  run(process.execPath, [...SHORT_LIVED, COMMAND_FILE, ...args], { env: {}, ...options });
