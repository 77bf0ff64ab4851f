import type { Command } from "commander";
import { addLogCommands } from "./log-key.js";
import { lazily, withResult } from "./shared.js";
import { addTokenCommands } from "./tokens.js";

export function addOperatorCommands(program: Command): void {
  program.commandsGroup("Operators:");
  program
    .command("serve")
    .description("run the service")
    .option("--no-workers", "take records, and leave the jobs to workers")
    .action(lazily(async () => (await import("../serve.js")).serve));
  program
    .command("worker")
    .description("run only the jobs")
    .action(lazily(async () => (await import("../serve.js")).worker));
  withResult(program, "check", "recompute all that is stored, and name any damaged row")
    .option(
      "--online",
      "also compare every anchor with the Bitcoin source, and withdraw any whose block was replaced",
    )
    .action(lazily(async () => (await import("../operator.js")).check));
  withResult(program, "export <folder>", "write the log and the public records as static files")
    .option(
      "--all-records <folder>",
      "also write every record here, private ones too, to send to another log",
    )
    .action(lazily(async () => (await import("../operator.js")).exportTo));
  withResult(program, "backup <file>", "write one consistent snapshot of the database").action(
    lazily(async () => (await import("../backup.js")).backup),
  );
  withResult(program, "restore <file>", "load a backup into an empty store, and check it").action(
    lazily(async () => (await import("../backup.js")).restore),
  );
  withResult(program, "erase <sha256>", "remove a record for good, and leave a public tombstone")
    .requiredOption("--reason <text>", "why, for the tombstone; anyone can read it")
    .option("--yes", "confirm the erasure, which cannot be undone")
    .action(lazily(async () => (await import("../erase.js")).erase));
  addTokenCommands(program);
  addLogCommands(program);
  withResult(program, "demo", "the whole story on this machine, with a simulated chain")
    .option("-o, --out <folder>", "where to leave the evidence", "chirograph-demo")
    .option("--keep", "leave the service up, with records to browse")
    .action(lazily(async () => (await import("../demo.js")).demo));
}
