import type { Command } from "commander";
import type { ConfirmedBlock } from "../../core/bundle/inputs.js";
import { blockArgument, countArgument, repeated, timeArgument } from "./arguments.js";
import { lazily, withResult } from "./shared.js";

export function addAuditorCommands(program: Command): void {
  program.commandsGroup("Auditors:");
  withResult(program, "verify <file>", "check a record, receipt or bundle; offline unless told otherwise")
    .option("--keys <file>", "a key set, or an issuer's key document")
    .option("--keys-origin <origin>", "where the issuer's key document came from")
    .option("--log-key <key>", "a log's verifier key that you trust; repeatable", repeated)
    .option(
      "--block <height:hash>",
      "a block that you looked up in a source you trust; repeatable",
      (text, earlier: ConfirmedBlock[] = []) => [...earlier, blockArgument(text)],
    )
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
}
