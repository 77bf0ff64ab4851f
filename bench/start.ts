import { spawnSync } from "node:child_process";
import { COMMAND_FILE } from "../src/sandbox/service-process.js";
import { AUDITOR, examplePath } from "../test/support/examples.js";
import { whole } from "./rig.js";

const ROUNDS = 41;

/** The two take turns, so that a drift in the machine's speed touches both alike. */
export async function start(): Promise<void> {
  const { logKey, block } = AUDITOR;
  const bundle = examplePath("agreement/agreement.bundle.json");
  const commands = [
    ["-e", "0"],
    [COMMAND_FILE, "verify", bundle, "--log-key", logKey, "--block", `${block.height}:${block.hash}`],
  ];
  const timeOf = (args: string[]) => {
    const started = performance.now();
    if (spawnSync(process.execPath, args, { env: {} }).status !== 0) throw new Error(`${args} failed.`);
    return performance.now() - started;
  };
  const rounds = Array.from({ length: ROUNDS }, () => commands.map(timeOf));
  const [empty, verify] = commands.map(
    (_, i) => rounds.map((round) => round[i]).sort((a, b) => a - b)[ROUNDS >> 1],
  );
  console.log(`verify on a bundle: ${whole(verify)} ms; an empty node: ${whole(empty)} ms (medians)`);
}
