#!/usr/bin/env node
// Only the flags live here. Each command's code is loaded when it runs, so that `verify` starts quickly.
import { Argument, Command, CommanderError, Option } from "commander";
import { blockArgument, countArgument, repeated, timeArgument } from "./arguments.js";
import { explain } from "./errors.js";
import { EXIT, type Exit, mention, sayJson } from "./output.js";

/** Supplied by the build. */
declare const PACKAGE_VERSION: string;

const program = new Command("chirograph")
  .description("File, anchor and verify co-signed agreements and Symbolon receipts.")
  .version(PACKAGE_VERSION)
  .addHelpText(
    "after",
    "\nExit status: 0 holds; 1 does not; 2 could not be fully checked, or bad usage.\nA file named - is standard input.",
  )
  .exitOverride();

const lazily =
  <Args extends unknown[]>(load: () => Promise<(...args: Args) => Promise<Exit>>) =>
  async (...args: Args) => {
    process.exitCode = await (await load())(...args);
  };

const withResult = (parent: Command, usage: string, description: string) =>
  parent.command(usage).description(description).option("--json", "print the result as JSON");
const server = () =>
  new Option("--server <url>", "the service").env("CHIROGRAPH_URL").default("http://127.0.0.1:8080");
const block = () =>
  new Option("--block <height:hash>", "a block that you looked up in a source you trust").argParser(
    blockArgument,
  );

program.commandsGroup("Parties:");
withResult(program, "keygen", "make a private key, and the document to publish at key_url")
  .option("-o, --out <file>", "the private key; never overwritten", "agreement-key.pem")
  .option("--from <file>", "make only the document, for a key that you have")
  .option("--document <file>", "the document (default: the key's name, ending in .json)")
  .action(lazily(async () => (await import("./keygen.js")).keygen));
withResult(program, "draft <description>", "turn a short description into an unsigned record")
  .option("-o, --out <file>", "write here, and not to standard output; never overwritten")
  .action(lazily(async () => (await import("./draft.js")).draft));
withResult(program, "sign <record>", "show a record, check it and add your signature")
  .requiredOption("--key <file>", "your private key")
  .option("--domain <domain>", "the party to sign as; v1 needs it")
  .option("--keys <file>", "a key set, to check the counterparty's signature under v1")
  .option("--online", "fetch both parties' published keys, and check against them")
  .option("-o, --out <file>", "write here, and not over the record; - for standard output")
  .option("-y, --yes", "do not ask, even on a terminal")
  .action(lazily(async () => (await import("./sign.js")).sign));
withResult(program, "submit <record>", "file an agreement or a receipt")
  .addOption(server())
  .option("--wait", "wait until there is a proof, which takes seconds")
  .option("--wait-anchored", "wait until the proof reaches a block, which takes hours")
  .option("--timeout <seconds>", "give up waiting after this long", countArgument)
  .action(lazily(async () => (await import("./filing.js")).submit));
withResult(program, "status <record>", "where a record stands; give its file, address or URL")
  .addOption(server())
  .action(lazily(async () => (await import("./filing.js")).status));
withResult(program, "fetch <record>", "download and check a record, its .ots and its bundle")
  .addOption(server())
  .option("-o, --out <folder>", "where to put them", ".")
  .action(lazily(async () => (await import("./filing.js")).fetchEvidence));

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
  .action(lazily(async () => (await import("./verify.js")).verify));
withResult(program, "audit <url>", "recompute a log from its tiles")
  .option("--log-key <key>", "the log's verifier key")
  .option("--state <file>", "prove that the log extends the checkpoint saved here, then save the new one")
  .action(lazily(async () => (await import("./audit.js")).audit));

const ots = program.command("ots").description("read, complete and check any OpenTimestamps proof");
withResult(ots, "info <file>", "show what a .ots claims, unchecked").action(
  lazily(async () => (await import("./ots.js")).info),
);
withResult(ots, "upgrade <file>", "complete a pending .ots or bundle from the calendars").action(
  lazily(async () => (await import("./ots-upgrade.js")).upgrade),
);
withResult(ots, "verify <proof>", "check a .ots against its file and its block")
  .option("-f, --file <file>", "the stamped file (default: the proof's name without .ots)")
  .option("--online", "ask the Bitcoin source for the header; the default")
  .addOption(block().conflicts("online"))
  .option("--header <hex>", "with --block: that block's header, for use with no network")
  .action(lazily(async () => (await import("./ots.js")).verify));

program.commandsGroup("Merchants:");
const receipt = program.command("receipt").description("issue Symbolon commitment receipts");
const issuerCommand = (usage: string, description: string) =>
  withResult(receipt, usage, description).option("--dir <folder>", "the issuer's keys", "issuer");
const eventCommand = (usage: string, description: string) =>
  issuerCommand(usage, description)
    .option("--at <time>", "when it happened (default: now)", timeArgument)
    .addOption(new Option("--actor <actor>", "who acted").choices(["agent", "principal", "issuer"]))
    .option("--detail <json>", "a flat JSON object to record with the event");
issuerCommand("keygen", "make the first key, and the well-known document")
  .option("--kid <id>", "the key's id (default: today's date)")
  .action(lazily(async () => (await import("./issuer-keys.js")).keygen));
issuerCommand("rotate", "add a key and sign with it from now on; the old ones stay")
  .option("--kid <id>", "the key's id (default: today's date)")
  .action(lazily(async () => (await import("./issuer-keys.js")).rotate));
eventCommand("issue <description>", "start a receipt")
  .option("--terms <file>", "the terms document, to compute terms_digest from")
  .option("-o, --out <file>", "never overwritten (default: the receipt_id, ending in .json)")
  .action(lazily(async () => (await import("./receipt.js")).issue));
eventCommand("append <receipt>", "add an event")
  .addArgument(new Argument("<verb>", "charged, reserved, redeemed or released"))
  .action(lazily(async () => (await import("./receipt.js")).append));

program.commandsGroup("Operators:");
program
  .command("serve")
  .description("run the service")
  .option("--no-workers", "take records, and leave the jobs to workers")
  .action(lazily(async () => (await import("./serve.js")).serve));
program
  .command("worker")
  .description("run only the jobs")
  .action(lazily(async () => (await import("./serve.js")).worker));
withResult(program, "check", "recompute all that is stored, and name any damaged row").action(
  lazily(async () => (await import("./operator.js")).check),
);
withResult(program, "export <folder>", "write the log and the public records as static files")
  .option("--all-records <folder>", "also write every record here, private ones too, to send to another log")
  .action(lazily(async () => (await import("./operator.js")).exportTo));
withResult(program, "demo", "the whole story on this machine, with a simulated chain")
  .option("-o, --out <folder>", "where to leave the evidence", "chirograph-demo")
  .option("--keep", "leave the service up, with records to browse")
  .action(lazily(async () => (await import("./demo.js")).demo));

// As when piped into `head`.
process.stdout.on("error", () => {});

program.parseAsync().catch((error) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.unchecked;
  } else {
    // By name: the build gives this file its own copy of the class.
    const isVerdict = error.name === "DoesNotHold";
    mention(...`chirograph: ${explain(error)}`.split("\n"));
    if (process.argv.includes("--json"))
      sayJson({ error: isVerdict ? "does_not_hold" : "could_not_check", why: explain(error) });
    process.exitCode = isVerdict ? EXIT.failed : EXIT.unchecked;
  }
});
