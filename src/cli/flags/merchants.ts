import { Argument, type Command, Option } from "commander";
import { timeArgument } from "./arguments.js";
import { lazily, withResult } from "./shared.js";

export function addMerchantCommands(program: Command): void {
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
    .action(lazily(async () => (await import("../issuer-keys.js")).keygen));
  issuerCommand("rotate", "add a key, which signs once it is published; the old ones stay")
    .option("--kid <id>", "the key's id (default: today's date)")
    .action(lazily(async () => (await import("../issuer-keys.js")).rotate));
  issuerCommand(
    "activate",
    "sign with the newest key from now on, without looking whether it is published",
  ).action(lazily(async () => (await import("../issuer-keys.js")).activate));
  eventCommand("issue <description>", "start a receipt")
    .option("--terms <file>", "the terms document, to compute terms_digest from")
    .option("-o, --out <file>", "never overwritten (default: the receipt_id, ending in .json)")
    .action(lazily(async () => (await import("../receipt.js")).issue));
  eventCommand("append <receipt>", "add an event")
    .addArgument(new Argument("<verb>", "charged, reserved, redeemed or released"))
    .action(lazily(async () => (await import("../receipt.js")).append));
}
