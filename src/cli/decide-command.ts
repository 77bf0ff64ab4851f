// Lets a shell command decide on proposals, for `agent --decide`.
import { type ChildProcess, spawn } from "node:child_process";
import * as v from "valibot";
import type { Decide, Decision } from "../agent/exchange/proposal.js";
import { ChirographError, InputError } from "../core/base/errors.js";
import { readJson } from "../core/base/json.js";
import { AnyObject, AnyString, closedObject, fitShape } from "../core/base/shape.js";

/** Long enough to ask a model. Each running command holds one of the party's places for proposals. */
const DECIDE_SECONDS = 300;
const MAX_OUTPUT_BYTES = 64 * 1024;
/** The shell's statuses for a command that it could not run. From 129 up, the command died of a signal. */
const FIRST_STATUS_OF_THE_SHELL = 126;
/** How long output is still read after the command has exited, since a program that it left running may hold the pipe. */
const LAST_OUTPUT_MS = 200;

const CounterShape = closedObject({ counter: AnyObject, reason: v.nullish(AnyString) });
const DeferShape = closedObject({ defer: v.literal(true, "must be true") });

/** Also as a model fences it, or as Node and Python print an object. */
const START_OF_AN_ANSWER = /\{\s*["']?(counter|defer)["']?\s*:/;

const undecided = (why: string) =>
  new ChirographError("undecided", `The --decide command ${why}, so nothing was decided.`);

/** Exit 0 signs. Any other answer must be said on standard output, so that a broken command declines nothing. */
export function decideByCommand(command: string, stopped: AbortSignal): Decide {
  // A shell runs an empty command with status 0, which would sign everything.
  if (command.trim() === "") throw new InputError("bad_option", "--decide needs a command.");
  if (command.trim() === "false") return () => false;
  return async (proposal) => {
    const { status, output } = await run(command, `${JSON.stringify(proposal)}\n`, stopped);
    return decisionIn(status, output.trim());
  };
}

function decisionIn(status: number, output: string): Decision {
  const { value, fault } = readJson(output);
  const isAnswer = value !== undefined && ("counter" in value || "defer" in value);
  // Read as a reason it would decline for good, and after exit 0 it would sign.
  if (!isAnswer && START_OF_AN_ANSWER.test(output))
    throw undecided("printed a counter-offer or a deferral in broken JSON, or among other text");
  if (status === 0) {
    // Whoever prints one of these did not mean to sign.
    if (isAnswer) throw undecided("printed a counter-offer or a deferral, but exited 0 where it must exit 1");
    return true;
  }
  if (output === "") throw undecided(`exited ${status} and printed no reason`);
  if (fault && output.startsWith("{")) throw undecided(`printed broken JSON (${fault.why})`);
  if (!isAnswer) return output;
  const answer = "counter" in value ? fitShape(CounterShape, value) : fitShape(DeferShape, value);
  if (answer.fault) throw undecided(`printed an answer that cannot be used (${answer.fault.why})`);
  // The party checks a counter-offer's terms, as it does those of any proposal.
  return answer.value as Decision;
}

function run(
  command: string,
  input: string,
  stopped: AbortSignal,
): Promise<{ status: number; output: string }> {
  return new Promise((resolve, reject) => {
    stopped.throwIfAborted();
    // The proposal goes only to standard input, so none of its text reaches the shell.
    const child = spawn(command, {
      shell: true,
      detached: process.platform !== "win32",
      stdio: ["pipe", "pipe", "inherit"],
    });
    child.stdin.on("error", () => {}).end(input);
    let output = Buffer.alloc(0);
    child.stdout.on("data", (chunk) => {
      if (output.length < MAX_OUTPUT_BYTES) output = Buffer.concat([output, chunk]);
    });

    const giveUp = (why: string) => {
      reject(undecided(why));
      killWithChildren(child);
      child.stdout.destroy();
    };
    const timer = setTimeout(giveUp, DECIDE_SECONDS * 1000, `gave no answer in ${DECIDE_SECONDS} seconds`);
    const onStop = () => giveUp("was stopped with the agent");
    stopped.addEventListener("abort", onStop);

    // By way of setImmediate, so that a busy process reads the pipe once more before it closes it.
    child.on("exit", () => setTimeout(setImmediate, LAST_OUTPUT_MS, () => child.stdout.destroy()).unref());
    child.on("error", reject).on("close", (status, signal) => {
      clearTimeout(timer);
      stopped.removeEventListener("abort", onStop);
      if (status !== null && status < FIRST_STATUS_OF_THE_SHELL)
        resolve({ status, output: output.toString() });
      else reject(undecided(`could not run, or was killed (${signal ?? `status ${status}`})`));
    });
  });
}

function killWithChildren(child: ChildProcess): void {
  try {
    if (child.pid) process.kill(-child.pid, "SIGKILL");
  } catch {
    // They have all ended already, or the system has no process groups.
    child.kill("SIGKILL");
  }
}
