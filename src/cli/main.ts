#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { withoutPasswords } from "../net/urls.js";
import { reportError } from "./exit.js";
import { EXIT } from "./output.js";

/** Supplied by the build. */
declare const PACKAGE_VERSION: string;

/** A file in commands/. `define` gives the command its arguments, flags and action. */
type CommandFile = { define(command: Command): void };

/** Only the file of the command that runs is loaded, so that none waits for the code of another. */
// biome-ignore format: one command a line
const COMMANDS: Record<string, [name: string, summary: string, load: () => Promise<CommandFile>][]> = {
  Agents: [
    ["agent", "serve a party, and answer proposals until stopped", () => import("./commands/agent.js")],
    ["propose", "strike an agreement with another party, and save its bundle", () => import("./commands/propose.js")],
    ["deal", "list, answer, add to and export a party's deals, and show its budget", () => import("./commands/deal.js")],
    ["mcp", "offer tools to a model, as an MCP server on standard input and output", () => import("./commands/mcp.js")],
    ["conduct", "save a measurer's walk of a domain, for a party on a static host", () => import("./commands/conduct.js")],
    ["key", "replace a party's key", () => import("./commands/key.js")],
    ["sandbox", "run a service, a simulated chain and *.example domains on this machine", () => import("./commands/sandbox.js")],
    ["demo", "show the whole story on this machine, with a simulated chain", () => import("./commands/demo.js")],
  ],
  Parties: [
    ["keygen", "make a private key, and the document to publish at key_url", () => import("./commands/keygen.js")],
    ["draft", "turn a short description into an unsigned record", () => import("./commands/draft.js")],
    ["sign", "show a record, check it and add your signature", () => import("./commands/sign.js")],
    ["submit", "file agreements or receipts; takes folders too", () => import("./commands/submit.js")],
    ["status", "show where a record stands; give its file, bundle, address or URL", () => import("./commands/status.js")],
    ["fetch", "download and check a record, its .ots, its bundle and its pinned files", () => import("./commands/fetch.js")],
  ],
  Auditors: [
    ["verify", "check records, receipts and bundles, or folders of them; offline unless told otherwise", () => import("./commands/verify.js")],
    ["audit", "recompute a log from its tiles", () => import("./commands/audit.js")],
    ["watch", "download and verify a domain's new public agreements, and audit the log", () => import("./commands/watch.js")],
    ["ots", "read, complete and check any OpenTimestamps proof", () => import("./commands/ots.js")],
  ],
  Merchants: [
    ["receipt", "issue Symbolon commitment receipts", () => import("./commands/receipt.js")],
  ],
  Operators: [
    ["serve", "run the service", () => import("./commands/serve.js")],
    ["worker", "run only the jobs", () => import("./commands/worker.js")],
    ["check", "recompute all that is stored, and name any damaged row", () => import("./commands/check.js")],
    ["export", "write the log and the public records as static files", () => import("./commands/export.js")],
    ["backup", "write one consistent snapshot of the database", () => import("./commands/backup.js")],
    ["restore", "load a backup into an empty store, and check it", () => import("./commands/restore.js")],
    ["erase", "remove a record for good, and leave a public tombstone", () => import("./commands/erase.js")],
    ["token", "manage the bearer tokens with which customers file", () => import("./commands/token.js")],
    ["log", "replace the log's key, or lift a halt", () => import("./commands/log.js")],
  ],
};

async function run(args: string[]): Promise<void> {
  const program = new Command("chirograph")
    .description("File, anchor and verify co-signed agreements and Symbolon receipts.")
    .version(PACKAGE_VERSION)
    .addHelpText(
      "after",
      "\nExit status: 0 holds; 1 does not; 2 could not be fully checked, or bad usage.\nA file named - is standard input or output.",
    )
    .configureOutput({ outputError: (text, write) => write(withoutPasswords(text)) })
    .exitOverride();
  const wanted = args.find((arg) => arg !== "help" && !arg.startsWith("-"));
  for (const [group, commands] of Object.entries(COMMANDS)) {
    program.commandsGroup(`${group}:`);
    for (const [name, summary, load] of commands) {
      const command = program.command(name).description(summary);
      if (name === wanted) (await load()).define(command);
    }
  }
  await program.parseAsync(args, { from: "user" });
}

// As when piped into `head`.
process.stdout.on("error", () => {});

run(process.argv.slice(2)).catch((error) => {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.unchecked;
  else process.exitCode = reportError({ json: process.argv.includes("--json") }, error);
});
