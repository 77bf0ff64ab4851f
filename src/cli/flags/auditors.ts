import { type Command, Option } from "commander";
import { blockArgument, countArgument, repeated, timeArgument } from "./arguments.js";
import { lazily, withResult } from "./shared.js";

const block = () =>
  new Option("--block <height:hash>", "a block that you looked up in a source you trust").argParser(
    blockArgument,
  );

export function addAuditorCommands(program: Command): void {
  program.commandsGroup("Auditors:");
  withResult(program, "verify <file>", "check a record, receipt or bundle; offline unless told otherwise")
    .option("--keys <file>", "a key set, or an issuer's key document")
    .option("--keys-origin <origin>", "where the issuer's key document came from")
    .option("--log-key <key>", "a log's verifier key that you trust; repeatable", repeated)
    .addOption(block())
    .option("--conduct <file>", "a conduct record to compare with the pinned ones; repeatable", repeated)
    .option("--now <time>", "the time to judge expiry and agreed_at by", timeArgument)
    .option("--online", "fetch a record's keys, or confirm a bundle's block")
    .option("--log-url <url>", "with --online: prove that this live log extends the bundle's checkpoint")
    .option("--recorder-domain <domain>", "report a v1 party under this domain")
    .option(
      "--anchored-block <height>",
      "a block that you know the record is anchored in, for retired keys",
      countArgument,
    )
    .option("--quiet", "print nothing; the exit status tells")
    .action(lazily(async () => (await import("../verify.js")).verify));
  withResult(program, "audit <url>", "recompute a log from its tiles")
    .option("--log-key <key>", "the log's verifier key")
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
