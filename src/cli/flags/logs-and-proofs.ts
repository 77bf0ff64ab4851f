import { type Command, Option } from "commander";
import { blockArgument, repeated } from "./arguments.js";
import { lazily, withResult } from "./shared.js";

const block = () =>
  new Option("--block <height:hash>", "a block that you looked up in a source you trust").argParser(
    blockArgument,
  );
const logKey = () =>
  new Option(
    "--log-key <key>",
    "the log's verifier key, or KEY@HEIGHT for a retired one; repeatable",
  ).argParser(repeated);
const policy = () => new Option("--policy <file>", "your witness policy; its log lines count as log keys");

export function addLogAndProofCommands(program: Command): void {
  withResult(program, "audit <url>", "recompute a log from its tiles")
    .addOption(logKey())
    .addOption(policy())
    .option("--state <file>", "prove that the log extends the checkpoint saved here, then save the new one")
    .action(lazily(async () => (await import("../audit.js")).audit));

  const ots = program.command("ots").description("read, complete and check any OpenTimestamps proof");
  withResult(ots, "info <file>", "show what a .ots claims, unchecked").action(
    lazily(async () => (await import("../ots.js")).info),
  );
  withResult(ots, "upgrade <file>", "complete a pending .ots or bundle from the calendars").action(
    lazily(async () => (await import("../ots-upgrade.js")).upgrade),
  );
  withResult(ots, "verify <proof>", "check a .ots against its file and its block")
    .option("-f, --file <file>", "the stamped file (default: the proof's name without .ots)")
    .option("--online", "ask the Bitcoin source for the header; the default")
    .addOption(block().conflicts("online"))
    .option("--header <hex>", "with --block: that block's header, for use with no network")
    .action(lazily(async () => (await import("../ots.js")).verify));
}
