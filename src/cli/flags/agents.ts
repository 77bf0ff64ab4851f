import { type Command, InvalidArgumentError, Option } from "commander";
import { countArgument, repeated } from "./arguments.js";
import { lazily, server, withResult } from "./shared.js";

function portArgument(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("Write a port from 0 to 65535.");
  return Number(text);
}

/** `mcp` also runs with no party, so there none of these is required. */
function withPartyFlags(command: Command, { required = true } = {}): Command {
  const essential = (flags: string, description: string) =>
    new Option(flags, description).makeOptionMandatory(required);
  return command
    .addOption(essential("--domain <domain>", "this party's domain"))
    .addOption(essential("--key <file>", "this party's private key"))
    .addOption(
      essential("-o, --out <folder>", "the evidence folder, for bundles and all that must survive a crash"),
    )
    .addOption(server())
    .option(
      "--recorder <domain>",
      "the domain by which records name the service (default: the server's host)",
    )
    .option(
      "--conduct <file>",
      "the conduct record about this party (default: one that says it has no history)",
    )
    .option("--conduct-url <url>", "where its measurer publishes that record")
    .option("--limits <file>", "what may be signed; whatever it does not list is refused")
    .option("--log-key <key>", "a log key that you trust; repeatable (default: the service's word)", repeated)
    .option("--host <address>", "the address to serve at, with --port", "127.0.0.1");
}

const SERVE_TOO = "also serve this party's documents here, over plain HTTP, if nothing else does";

export function addAgentCommands(program: Command): void {
  program.commandsGroup("Agents:");
  withPartyFlags(program.command("agent").description("serve a party, and answer proposals until stopped"))
    .requiredOption("--decide <command>", "gets each proposal as JSON on standard input; exit 0 signs")
    .requiredOption("--port <port>", "serve plain HTTP here, for a TLS proxy in front", portArgument)
    .option("--json", "print one line of JSON for each event")
    .action(lazily(async () => (await import("../agent.js")).agent));
  withPartyFlags(
    withResult(program, "propose", "strike an agreement with another party, and save its bundle"),
  )
    .requiredOption("--to <domain>", "the other party")
    .addOption(
      new Option("--role <role>", "this party's role")
        .choices(["payer", "payee", "peer"])
        .makeOptionMandatory(),
    )
    .requiredOption("--terms <file>", "the terms, as a JSON object")
    .addOption(
      new Option("--publication <who>", "who may read it (default: whoever knows its address)").choices([
        "public",
        "private",
      ]),
    )
    .option(
      "--id <text>",
      "your name for this deal: running the same command again makes no second agreement",
    )
    .option("--wait-anchored", "wait until the bundle has its block, which takes hours")
    .option(
      "--timeout <seconds>",
      "give up after this long (default: 45 for the answer, and 45 for the bundle)",
      countArgument,
    )
    .option("--port <port>", SERVE_TOO, portArgument)
    .addHelpText(
      "after",
      "\nExit status: 0 agreed and saved; 1 declined; 2 no answer, or bad usage.\nAfter no answer, run the same command again: it resends the same offer.",
    )
    .action(lazily(async () => (await import("../propose.js")).propose));
  withPartyFlags(
    program
      .command("mcp")
      .description("offer tools to a model, as an MCP server on standard input and output"),
    { required: false },
  )
    .option("--port <port>", SERVE_TOO, portArgument)
    .addHelpText("after", "\nWith --domain, --key, --out and --limits, it also offers the tools that sign.")
    .action(lazily(async () => (await import("../mcp.js")).mcp));
  withResult(program, "sandbox", "run a service, a simulated chain and *.example domains on this machine")
    .option("-o, --out <file>", "also write the settings here, for a shell to read")
    .option("--port <port>", "the service's port (default: a free one)", portArgument)
    .action(lazily(async () => (await import("../sandbox.js")).sandbox));
}
