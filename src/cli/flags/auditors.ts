import type { Command } from "commander";
import type { ConfirmedBlock } from "../../verify/inputs.js";
import { blockArgument, countArgument, onlyOnce, repeated, timeArgument } from "./arguments.js";
import { lazily, withResult } from "./shared.js";

export function addAuditorCommands(program: Command): void {
  program.commandsGroup("Auditors:");
  withResult(
    program,
    "verify <files...>",
    "check records, receipts and bundles, or folders of them; offline unless told otherwise",
  )
    .option("--keys <file>", "a key set, or one party's or issuer's key document; repeatable", repeated)
    .option(
      "--keys-origin <origin>",
      "where a key document came from; one for each, in the same order",
      repeated,
    )
    .option(
      "--log-key <key>",
      "a log's verifier key that you trust, or KEY@HEIGHT to trust it up to a block; repeatable",
      repeated,
    )
    .option("--policy <file>", "your witness policy; its log lines count as log keys", onlyOnce)
    .option(
      "--block <height:hash>",
      "a block that you looked up in a source you trust; repeatable",
      (text, earlier: ConfirmedBlock[] = []) => [...earlier, blockArgument(text)],
    )
    .option("--blocks <file>", "a list of such blocks, one HEIGHT:HASH a line", repeated)
    .option("--conduct <file>", "a conduct record to compare with the pinned ones; repeatable", repeated)
    .option("--card <file>", "an agent card to compare with the pinned ones; repeatable", repeated)
    .option(
      "--terms <file>",
      "a terms document to compare with a receipt's terms_digest; repeatable",
      repeated,
    )
    .option("--now <time>", "the time to judge expiry and agreed_at by", timeArgument)
    .option("--online", "fetch a record's keys, and confirm the blocks that a file names")
    .option(
      "--log-url <url>",
      "with --online: prove that this live log extends the bundle's checkpoint, and ask it for other versions",
      onlyOnce,
    )
    .option("--recorder-domain <domain>", "report a v1 party under this domain")
    .option(
      "--anchored-block <height>",
      "a block that you know the record is anchored in, for retired keys",
      countArgument,
    )
    .option("--extract <folder>", "write the pinned files that a bundle holds here, each named by its hash")
    .option("--csv <file>", "write a row for each file, for a spreadsheet")
    .option("--html <file>", "write a self-contained report, to print for a client")
    .option("--quiet", "print nothing; the exit status tells")
    .action(lazily(async () => (await import("../verify.js")).verify));
}
