import { type Command, Option } from "commander";
import type { ConfirmedBlock } from "../../verify/inputs.js";
import { blockArgument, countArgument, onlyOnce, repeated } from "./arguments.js";
import { lazily, withResult } from "./shared.js";

const block = () =>
  new Option(
    "--block <height:hash>",
    "a block that you looked up in a source you trust; repeatable",
  ).argParser((text, earlier: ConfirmedBlock[] = []) => [...earlier, blockArgument(text)]);
const logKey = () =>
  new Option(
    "--log-key <key>",
    "the log's verifier key, or KEY@HEIGHT for a retired one; repeatable",
  ).argParser(repeated);
const policy = () =>
  new Option("--policy <file>", "your witness policy; its log lines count as log keys").argParser(onlyOnce);

export function addLogAndProofCommands(program: Command): void {
  withResult(program, "audit <url>", "recompute a log from its tiles")
    .addOption(logKey())
    .addOption(policy())
    .option(
      "--state <file>",
      "prove that the log extends the checkpoint saved here, then save the new one",
      onlyOnce,
    )
    .action(lazily(async () => (await import("../audit.js")).audit));
  withResult(
    program,
    "watch <url>",
    "download and verify a domain's new public agreements, and audit the log",
  )
    .requiredOption(
      "--domain <domain>",
      "the party to watch; its unlisted and private records cannot be seen",
      onlyOnce,
    )
    .requiredOption("-o, --out <folder>", "where the bundles and the saved state are kept", onlyOnce)
    .addOption(logKey())
    .addOption(policy())
    .option("--follow", "keep watching until stopped")
    .option("--interval <seconds>", "with --follow: the pause between looks", countArgument, 10)
    .action(lazily(async () => (await import("../watch.js")).watch));

  const ots = program.command("ots").description("read, complete and check any OpenTimestamps proof");
  withResult(ots, "info <file>", "show what a .ots claims, unchecked").action(
    lazily(async () => (await import("../ots.js")).info),
  );
  withResult(
    ots,
    "upgrade <files...>",
    "complete or mend each .ots or bundle from the calendars; takes folders too",
  ).action(lazily(async () => (await import("../ots-upgrade.js")).upgrade));
  withResult(ots, "verify <proofs...>", "check each .ots against its file and its block; takes folders too")
    .option("-f, --file <file>", "the stamped file (default: the proof's name without .ots)", onlyOnce)
    .option("--canonical", "check a record's canonical form, however its file is laid out")
    .option("--online", "ask the Bitcoin source for the header; the default")
    .addOption(block().conflicts("online"))
    .option(
      "--header <hex>",
      "with --block: that block's header, for use with no network; repeatable",
      repeated,
    )
    .action(lazily(async () => (await import("../ots-verify.js")).verify));
}
