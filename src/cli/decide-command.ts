import { spawn } from "node:child_process";
import type { Decide } from "../agent/exchange/proposal.js";
import { InputError } from "../core/base/errors.js";

/** Long enough to ask a model. Each running command holds one of the party's places for proposals. */
const DECIDE_SECONDS = 300;
const MAX_REASON_BYTES = 4096;
/** The shell's statuses for a command that it could not run. From 129 up, the command died of a signal. */
const FIRST_STATUS_OF_THE_SHELL = 126;

/** Exit 0 signs. Exit 1 to 125 declines, with standard output as the reason. Any other end decides nothing. */
export function decideByCommand(command: string, stopped: AbortSignal): Decide {
  // A shell runs an empty command with status 0, which would sign everything.
  if (command.trim() === "") throw new InputError("bad_option", "--decide needs a command.");

  return (proposal) =>
    new Promise((resolve, reject) => {
      stopped.throwIfAborted();
      // The proposal goes only to standard input, so none of its text reaches the shell.
      const child = spawn(command, { shell: true, detached: true, stdio: ["pipe", "pipe", "inherit"] });
      child.stdin.on("error", () => {}).end(`${JSON.stringify(proposal)}\n`);
      let output = Buffer.alloc(0);
      child.stdout.on("data", (chunk) => {
        if (output.length < MAX_REASON_BYTES) output = Buffer.concat([output, chunk]);
      });

      const giveUp = (why: string) => {
        reject(new Error(`The --decide command ${why}.`));
        // The whole group, since the shell may have started several processes.
        try {
          if (child.pid) process.kill(-child.pid, "SIGKILL");
        } catch {
          // They have all ended already.
        }
        child.stdout.destroy();
      };
      const timer = setTimeout(giveUp, DECIDE_SECONDS * 1000, `gave no answer in ${DECIDE_SECONDS} seconds`);
      const onStop = () => giveUp("was stopped with the agent");
      stopped.addEventListener("abort", onStop);

      // A yes needs no output, so it does not wait for a program that the command left running.
      child.on("exit", (status) => status === 0 && child.stdout.destroy());
      child.on("error", reject).on("close", (status, signal) => {
        clearTimeout(timer);
        stopped.removeEventListener("abort", onStop);
        if (status !== null && status < FIRST_STATUS_OF_THE_SHELL) resolve(status === 0 || output.toString());
        else
          reject(
            new Error(`The --decide command could not run, or was killed (${signal ?? `status ${status}`}).`),
          );
      });
    });
}
