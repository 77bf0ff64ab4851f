import { type Command, Option } from "commander";
import { toHex } from "../../core/base/encoding.js";
import { InputError, naming } from "../../core/base/errors.js";
import { readJson } from "../../core/base/json.js";
import { fitShape, readShape, valueOrThrow } from "../../core/base/shape.js";
import { receiptFormat } from "../../core/records/receipt/format.js";
import {
  appendEvent,
  type EventDetails,
  issueReceipt,
  ReceiptDescriptionShape,
} from "../../core/records/receipt/issue.js";
import { VERBS } from "../../core/records/receipt/lifecycle.js";
import { BOUNDARY, CAVEATS } from "../../core/records/receipt/report.js";
import { DetailShape, type IssuerKeys, wellKnownUrl } from "../../core/records/receipt/shapes.js";
import { examineReceipt, judgeReceipt } from "../../core/records/receipt/verify.js";
import { replaceFile } from "../../disk/durable.js";
import { withLock } from "../../disk/lock.js";
import { writeOutput } from "../../disk/output.js";
import { asVerdict } from "../errors.js";
import { exitsWith, folderArgument, subcommand, timeArgument } from "../flags.js";
import { fromFile, hashFile, jsonObjectIn, readInput } from "../input.js";
import { activate, keygen, loadIssuer, rotate } from "../issuer-keys.js";
import { EXIT, type Exit, type JsonOption, report } from "../output.js";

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
    .action(exitsWith(keygen));
  issuerCommand("rotate", "add a key, which signs once it is published; the old ones stay")
    .option("--kid <id>", "the key's id (default: today's date)")
    .action(exitsWith(rotate));
  issuerCommand(
    "activate",
    "sign with the newest key from now on, without looking whether it is published",
  ).action(exitsWith(activate));
  eventCommand("issue <description>", "start a receipt")
    .option("--terms <file>", "the terms document, to compute terms_digest from")
    .option("-o, --out <file>", "never overwritten (default: the receipt_id, ending in .json)")
    .action(exitsWith(issue));
  eventCommand("append <receipt>", "add an event")
    .argument("<verb>", "charged, reserved, redeemed or released")
    .action(exitsWith(append));
}

type EventFlags = JsonOption & Pick<EventDetails, "at" | "actor"> & { dir: string; detail?: string };

async function detailsOf({ at, actor, detail }: EventFlags): Promise<EventDetails> {
  return {
    at,
    actor,
    detail:
      detail === undefined
        ? undefined
        : await naming("--detail", () => valueOrThrow(readShape(DetailShape, detail))),
  };
}

/** `save` gets the receipt's id and says where it went; - means standard output. */
async function finish(
  flags: JsonOption,
  text: string,
  keys: IssuerKeys,
  save: (receiptId: string) => Promise<string>,
): Promise<Exit> {
  const { receipt_id, state, canonical_sha256 } = await judgeReceipt(
    examineReceipt(readJson(text)),
    { value: keys },
    new Date().toISOString(),
  );
  const file = await save(receipt_id ?? "");
  if (file === "-") process.stdout.write(text);
  else
    report(
      flags,
      { file, receipt_id, state, canonical_sha256 },
      `${file}: ${receipt_id} is now ${state}.`,
      "",
      BOUNDARY,
      ...CAVEATS,
    );
  return EXIT.ok;
}

async function issue(path: string, flags: EventFlags & { terms?: string; out?: string }): Promise<Exit> {
  const given = await fromFile(path, jsonObjectIn);
  const description = await asVerdict(() =>
    naming(path, () => valueOrThrow(fitShape(ReceiptDescriptionShape, given))),
  );
  if (flags.terms) {
    const digest = `sha256:${toHex(await hashFile(flags.terms))}`;
    if ((description.commitment.terms_digest ?? digest) !== digest)
      throw new InputError("mismatch", `${path} holds a terms_digest that is not that of ${flags.terms}.`);
    description.commitment.terms_digest = digest;
  }
  const details = await detailsOf(flags);
  const { id } = description.issuer;
  const issuer = await loadIssuer(flags.dir, [
    { domain: new URL(id).host, keyUrl: wellKnownUrl(id), isOnDomain: true },
  ]);
  const text = await asVerdict(() => naming(path, () => issueReceipt(description, issuer, details)));
  return finish(flags, text, issuer.keys, async (receiptId) => {
    const file = flags.out ?? `${receiptId}.json`;
    if (file !== "-") await writeOutput(file, text);
    return file;
  });
}

async function append(path: string, verb: string, flags: EventFlags): Promise<Exit> {
  const [, ...later] = VERBS;
  const type = later.find((each) => each === verb || each === `commitment.${verb}`);
  if (!type) throw new InputError("bad_option", "The verb must be charged, reserved, redeemed or released.");
  const event = { type, ...(await detailsOf(flags)) };

  const extend = async () => {
    const input = await readInput(path);
    const { facts } = receiptFormat.read(readJson(input), {});
    const issuer = await loadIssuer(flags.dir, facts?.publishers ?? []);
    const text = await asVerdict(() => naming(path, () => appendEvent(input, event, issuer)));
    return finish(flags, text, issuer.keys, async () => {
      if (path !== "-") await replaceFile(path, text);
      return path;
    });
  };
  // Held from reading to replacing, so that two appends at once follow one another.
  return path === "-" ? extend() : withLock(path, extend, { mustExist: true });
}
