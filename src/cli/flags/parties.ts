import type { Command } from "commander";
import { addAgentCommands } from "./agents.js";
import { lazily, withResult } from "./shared.js";

export function addPartyCommands(program: Command): void {
  addAgentCommands(program);
  program.commandsGroup("Parties:");
  withResult(program, "keygen", "make a private key, and the document to publish at key_url")
    .option("-o, --out <file>", "the private key; never overwritten", "agreement-key.pem")
    .option("--from <file>", "make only the document, for a key that you have")
    .option("--document <file>", "the document (default: the key's name, ending in .json)")
    .action(lazily(async () => (await import("../keygen.js")).keygen));
  withResult(program, "draft <description>", "turn a short description into an unsigned record")
    .option("-o, --out <file>", "write here, and not to standard output; never overwritten")
    .action(lazily(async () => (await import("../draft.js")).draft));
  withResult(program, "sign <record>", "show a record, check it and add your signature")
    .requiredOption("--key <file>", "your private key")
    .option("--domain <domain>", "the party to sign as; v1 needs it")
    .option("--keys <file>", "a key set, to check whose key made the counterparty's signature")
    .option("--expect <file>", "the description or draft that you mean to sign; any difference is refused")
    .option("--online", "fetch both parties' published keys, and check against them")
    .option("-o, --out <file>", "write here, and not over the record; - for standard output")
    .option("-y, --yes", "do not ask, even on a terminal")
    .action(lazily(async () => (await import("../sign.js")).sign));
}
