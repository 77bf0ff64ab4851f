import type { Command } from "commander";
import { countArgument } from "./arguments.js";
import { lazily, withResult } from "./shared.js";

export function addTokenCommands(program: Command): void {
  const token = program.command("token").description("manage the bearer tokens with which customers file");
  withResult(token, "add <name>", "make a token, and print it once")
    .option(
      "--rate-limit <count>",
      "its requests a minute, or 0 for no limit (default: the service's RATE_LIMIT)",
      countArgument,
    )
    .action(lazily(async () => (await import("../tokens.js")).add));
  withResult(token, "revoke <name>", "stop a token from filing, at once").action(
    lazily(async () => (await import("../tokens.js")).revoke),
  );
  withResult(token, "list", "show each token's limit and its count of filings").action(
    lazily(async () => (await import("../tokens.js")).list),
  );
}
