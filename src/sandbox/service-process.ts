import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { packageFile } from "../disk/package-files.js";

export const COMMAND_FILE = packageFile("dist/cli/main.cjs");

const KEPT_LINES = 2000;

export interface ServiceProcess {
  child: ChildProcess;
  /** Resolves with its URL, which is empty for a worker with no port. */
  ready: Promise<string>;
  /** The latest lines of its output. */
  output: string[];
  /** Resolves with its exit status. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

/** Runs the real command with these settings, and none from the caller's environment. */
export function spawnService(
  args: string[],
  environment: Record<string, string>,
  commandFile = COMMAND_FILE,
  nodeFlags: string[] = [],
): ServiceProcess {
  const child = spawn(process.execPath, [...nodeFlags, commandFile, ...args], {
    env: { PORT: "0", ...environment },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const output: string[] = [];
  const closed = once(child, "close");
  const ready = new Promise<string>((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        if (output.push(line) > KEPT_LINES) output.shift();
        if (line.includes('"msg":"ready"')) resolve(/"url":"([^"]+)"/.exec(line)?.[1] ?? "");
      });
    }
    void closed.then(() => reject(new Error(`The service did not start: ${output.join(" ")}`)));
  });
  // A caller that kills the process before it is ready never awaits this promise.
  ready.catch(() => {});
  return {
    child,
    ready,
    output,
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await closed;
      return child.exitCode;
    },
  };
}
