import type { Command } from "commander";
import { countArgument } from "./arguments.js";
import { lazily, server, withResult } from "./shared.js";

export function addFilingCommands(program: Command): void {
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
