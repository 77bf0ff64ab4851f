import { type Command, Option } from "commander";
import { toHex } from "../../core/base/encoding.js";
import { InputError, naming } from "../../core/base/errors.js";
import { fitShape, readShape, valueOrThrow } from "../../core/base/shape.js";
import { VERBS } from "../../core/records/receipt/events.js";
import { type EventDetails, ReceiptDescriptionShape } from "../../core/records/receipt/issue.js";
import { DetailShape } from "../../core/records/receipt/shapes.js";
import { BOUNDARY, CAVEATS } from "../../core/records/receipt/verify.js";
import { writeOutput } from "../../disk/output.js";
import { type AddedKey, type IssuedReceipt, IssuerFolder } from "../../issuer/issuer-folder.js";
import { asVerdict } from "../exit.js";
import { folderArgument, subcommand, timeArgument } from "../flags.js";
import { fromFile, hashFile, jsonObjectIn, readInput } from "../input.js";
import { type JsonOption, mention, report } from "../output.js";

export function define(command: Command): void {
  const issuerCommand = (usage: string, summary: string) =>
    subcommand(command, usage, summary).option(
      "--dir <folder>",
      "the issuer's keys",
      folderArgument,
      "issuer",
    );
  const eventCommand = (usage: string, summary: string) =>
    issuerCommand(usage, summary)
      .option("--at <time>", "when it happened (default: now)", timeArgument)
      .addOption(new Option("--actor <actor>", "who acted").choices(["agent", "principal", "issuer"]))
      .option("--detail <json>", "a flat JSON object to record with the event");
  issuerCommand("keygen", "make the first key, and the well-known document")
    .option("--kid <id>", "the key's id (default: today's date)")
    .action(keygen);
  issuerCommand("rotate", "add a key, which signs once it is published; the old ones stay")
    .option("--kid <id>", "the key's id (default: today's date)")
    .action(rotate);
  issuerCommand(
    "activate",
    "sign with the newest key from now on, without looking whether it is published",
  ).action(activate);
  eventCommand("issue <description>", "start a receipt")
    .option("--terms <file>", "the terms document, to compute terms_digest from")
    .option("-o, --out <file>", "never overwritten (default: the receipt_id, ending in .json)")
    .action(issue);
  eventCommand("append <receipt>", "add an event")
    .argument("<verb>", "charged, reserved, redeemed or released")
    .action(append);
}

type KeyFlags = JsonOption & { dir: string; kid?: string };
type EventFlags = KeyFlags & Pick<EventDetails, "at" | "actor"> & { detail?: string };

const issuerIn = ({ dir }: KeyFlags) => new IssuerFolder(dir, { onNotice: mention });

const describeKey = ({ kid, key_file, document_file }: AddedKey) => [
  `Made the key ${kid}, in ${key_file}.`,
  `Publish ${document_file} at https://YOUR-DOMAIN/.well-known/symbolon.json`,
];

async function keygen(flags: KeyFlags): Promise<void> {
  const added = await asVerdict(() => issuerIn(flags).createKey(flags.kid));
  report(flags, added, ...describeKey(added), "Until you do, nobody can verify your receipts.");
}

async function rotate(flags: KeyFlags): Promise<void> {
  const added = await asVerdict(() => issuerIn(flags).rotate(flags.kid));
  report(
    flags,
    added,
    ...describeKey(added),
    `The key ${added.signing_kid} goes on signing until that URL lists the new one, or you run \`chirograph receipt activate\`.`,
  );
}

async function activate(flags: KeyFlags): Promise<void> {
  const kid = await issuerIn(flags).activate();
  report(
    flags,
    { signing_kid: kid },
    `The key ${kid} signs from now on. Its signatures verify only once it is published.`,
  );
}

async function issue(path: string, flags: EventFlags & { terms?: string; out?: string }): Promise<void> {
  const given = await fromFile(path, jsonObjectIn);
  const description = await asVerdict(() =>
    naming(path, () => valueOrThrow(fitShape(ReceiptDescriptionShape, given))),
  );
  if (flags.terms !== undefined) {
    const digest = `sha256:${toHex(await hashFile(flags.terms))}`;
    if ((description.commitment.terms_digest ?? digest) !== digest)
      throw new InputError("mismatch", `${path} holds a terms_digest that is not that of ${flags.terms}.`);
    description.commitment.terms_digest = digest;
  }
  const details = await detailsOf(flags);
  const receipt = await asVerdict(() => issuerIn(flags).issue(description, details));
  const file = flags.out ?? `${receipt.receipt_id}.json`;
  if (file !== "-") await writeOutput(file, receipt.text);
  reportReceipt(flags, file, receipt);
}

async function append(path: string, verb: string, flags: EventFlags): Promise<void> {
  const [, ...later] = VERBS;
  const type = later.find((each) => each === verb || each === `commitment.${verb}`);
  if (!type) throw new InputError("bad_option", "The verb must be charged, reserved, redeemed or released.");
  const [issuer, event] = [issuerIn(flags), { type, ...(await detailsOf(flags)) }];
  const receipt = await asVerdict(async () =>
    path === "-" ? issuer.append(await readInput(path), event) : issuer.appendToFile(path, event),
  );
  reportReceipt(flags, path, receipt);
}

async function detailsOf({ at, actor, detail }: EventFlags): Promise<EventDetails> {
  if (detail === undefined) return { at, actor };
  return { at, actor, detail: await naming("--detail", () => valueOrThrow(readShape(DetailShape, detail))) };
}

function reportReceipt(flags: JsonOption, file: string, { text, ...about }: IssuedReceipt): void {
  const summary = `${file}: ${about.receipt_id} is now ${about.state}.`;
  if (file === "-") process.stdout.write(text);
  else report(flags, { file, ...about }, summary, "", BOUNDARY, ...CAVEATS);
}
