import type { Command } from "commander";
import { lazily, withResult } from "./shared.js";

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
  withResult(program, "check", "recompute all that is stored, and name any damaged row").action(
    lazily(async () => (await import("../operator.js")).check),
  );
  withResult(program, "export <folder>", "write the log and the public records as static files")
    .option(
      "--all-records <folder>",
      "also write every record here, private ones too, to send to another log",
    )
    .action(lazily(async () => (await import("../operator.js")).exportTo));
  withResult(program, "demo", "the whole story on this machine, with a simulated chain")
    .option("-o, --out <folder>", "where to leave the evidence", "chirograph-demo")
    .option("--keep", "leave the service up, with records to browse")
    .action(lazily(async () => (await import("../demo.js")).demo));
}
