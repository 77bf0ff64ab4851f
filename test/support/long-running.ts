import { spawn } from "node:child_process";
import { once } from "node:events";
import { until } from "./waiting.js";

/** Flags for Node. In a process that lives for seconds, optimising code costs more time than it saves. */
export const SHORT_LIVED = ["--liftoff-only", "--no-opt"];

/** Starts a program that stays up, and waits until its output matches `ready`. */
export async function startProgram(program, args, options, ready = /ready|listening/) {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(child, "close");
  const running = {
    output: "",
    /** Resolves with its exit status. */
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      return (await closed)[0];
    },
  };
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (chunk) => {
      running.output += chunk;
    });
  await until(() => ready.test(running.output) || child.exitCode !== null, `${args.join(" ")} to start`, 180);
  if (child.exitCode !== null) throw new Error(`${args.join(" ")} ended: ${running.output}`);
  return running;
}
