import type { Command } from "commander";
import { countArgument, onlyOnce, repeated } from "./arguments.js";
import { lazily, server, withResult } from "./shared.js";

export function addFilingCommands(program: Command): void {
  withResult(program, "submit <records...>", "file agreements or receipts; takes folders too")
    .addOption(server())
    .option(
      "--attach <file>",
      "a conduct record, agent card or terms that the record pins; repeatable",
      repeated,
    )
    .option("-o, --out <folder>", "save its bundle here, which takes about a second", onlyOnce)
    .option("--subscribe <url>", "have a webhook sent here when it is anchored", onlyOnce)
    .option("--wait", "wait until there is a pending proof, which takes up to a minute")
    .option("--wait-anchored", "wait until the proof reaches a block, which takes hours")
    .option("--timeout <seconds>", "give up waiting after this long", countArgument)
    .action(lazily(async () => (await import("../submit-many.js")).submit));
  withResult(program, "status <record>", "where a record stands; give its file, bundle, address or URL")
    .addOption(server())
    .action(lazily(async () => (await import("../status.js")).status));
  withResult(
    program,
    "fetch <record>",
    "download and check a record, its .ots, its bundle and its pinned files",
  )
    .addOption(server())
    .option("-o, --out <folder>", "where to put them", ".")
    .action(lazily(async () => (await import("../fetch.js")).fetchEvidence));
}
