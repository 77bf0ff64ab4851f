import type { Command } from "commander";
import { countArgument } from "./arguments.js";
import { lazily, server, withResult } from "./shared.js";

export function addPartyCommands(program: Command): void {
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
    .option("--keys <file>", "a key set, to check the counterparty's signature under v1")
    .option("--online", "fetch both parties' published keys, and check against them")
    .option("-o, --out <file>", "write here, and not over the record; - for standard output")
    .option("-y, --yes", "do not ask, even on a terminal")
    .action(lazily(async () => (await import("../sign.js")).sign));
  withResult(program, "submit <record>", "file an agreement or a receipt")
    .addOption(server())
    .option("--wait", "wait until there is a proof, which takes seconds")
    .option("--wait-anchored", "wait until the proof reaches a block, which takes hours")
    .option("--timeout <seconds>", "give up waiting after this long", countArgument)
    .action(lazily(async () => (await import("../filing.js")).submit));
  withResult(program, "status <record>", "where a record stands; give its file, address or URL")
    .addOption(server())
    .action(lazily(async () => (await import("../filing.js")).status));
  withResult(program, "fetch <record>", "download and check a record, its .ots and its bundle")
    .addOption(server())
    .option("-o, --out <folder>", "where to put them", ".")
    .action(lazily(async () => (await import("../filing.js")).fetchEvidence));
}
