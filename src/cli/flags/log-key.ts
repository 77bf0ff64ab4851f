import type { Command } from "commander";
import { lazily, withResult } from "./shared.js";

export function addLogCommands(program: Command): void {
  const log = program.command("log").description("replace the log's key, or lift a halt");
  withResult(log, "rotate", "start a new key under the same origin and tree, even if the old one is lost")
    .option("--new-key <file>", "take this private key instead of making one")
    .option("--dry-run", "only print the verifier key of --new-key, for the witnesses to enrol")
    .option("-y, --yes", "do not ask first")
    .action(lazily(async () => (await import("../log-key.js")).rotate));
  withResult(log, "resume", "let sealing go on after a halt that was a false alarm")
    .option("-y, --yes", "do not ask first")
    .action(lazily(async () => (await import("../log-key.js")).resume));
}
