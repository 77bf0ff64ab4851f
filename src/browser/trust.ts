// From what the form holds to the auditor's trust. It is read before any record, so that a mistake in it is never blamed on one.
import { InputError, naming } from "../core/base/errors.js";
import { isKeyDocument, type LabelledKeys } from "../core/records/key-files.js";
import { FIELD_LABELS, type FieldId, type HeldOption } from "../render/html/verifier-fields.js";
import type { Hints } from "../verify/report.js";
import { type ConfirmedBlock, parseBlock, requireTrust, type Trust } from "../verify/trust.js";
import { type ChosenFile, readText, readWhole } from "./files.js";

export type Fields = Partial<Record<FieldId, string>>;

/** What the auditor has put into the form, apart from the files to check. */
export interface FormContent {
  fields: Fields;
  keyFiles: (ChosenFile & { origin: string })[];
  heldFiles: Partial<Record<HeldOption, readonly ChosenFile[]>>;
}

export const field = (id: FieldId): string => `“${FIELD_LABELS[id]}”`;

const ENTER_BLOCK = `Enter {height} under ${field("block-height")}, and its hash under ${field("block-hash")}.`;

export const FIELD_HINTS: Hints = {
  logKey: `Enter the key that you had from the log's operator under ${field("log-key")}.`,
  keys: `Enter them under ${field("keys")}, or load the key documents from files.`,
  block: ENTER_BLOCK,
  header: `${ENTER_BLOCK} Enter its header under ${field("block-header")}.`,
  file: "Choose it now; the proof stays chosen.",
  bundle: "Choose its bundle instead.",
  upgrade: "Download it again in a few hours, when it is in a block.",
};

const linesOf = (text = "") => text.split("\n").flatMap((line) => line.trim() || []);

function blockIn({ "block-height": height = "", "block-hash": hash = "" }: Fields): ConfirmedBlock[] {
  if (`${height}${hash}`.trim() === "") return [];
  // Block explorers print heights with separators, as in 900,000.
  const block = parseBlock(`${height.replace(/[#,\s]/g, "")}:${hash}`);
  if (block) return [block];
  throw new InputError(
    "bad_option",
    `Enter both a whole number under ${field("block-height")} and 64 hex digits under ${field("block-hash")}, or neither.`,
  );
}

function labelled(name: string, document: string, origin: string, whereToSay: string): LabelledKeys {
  if (origin !== "") return { name, document, origin: origin.includes("://") ? origin : `https://${origin}` };
  if (!isKeyDocument(document)) return { name, document };
  throw new InputError("missing_origin", `${name}: A key document needs its origin. Enter it ${whereToSay}.`);
}

async function keysIn({ fields, keyFiles }: FormContent): Promise<LabelledKeys[]> {
  const [typed = "", origin = ""] = [fields.keys?.trim(), fields["keys-origin"]?.trim()];
  // With nothing typed, the origin may be meant for a file. It cannot be meant for two: one party's key would pass for the other's.
  const spareOrigin = typed === "" ? origin : "";
  if (spareOrigin !== "" && keyFiles.filter((file) => file.origin === "").length !== 1)
    throw new InputError(
      "bad_option",
      `${field("keys-origin")} is for one key document. Enter that document under ${field("keys")}, or empty the field.`,
    );
  const loaded = keyFiles.map(async (file) => {
    const document = await naming(file.name, () => readText(file));
    return labelled(file.name, document, file.origin || spareOrigin, "below the file's name");
  });
  const pasted =
    typed === "" ? [] : [labelled(field("keys"), typed, origin, `under ${field("keys-origin")}`)];
  return [...pasted, ...(await Promise.all(loaded))];
}

const contentOf = async (file: ChosenFile) => ({
  name: file.name,
  content: await naming(file.name, () => readWhole(file)),
});

export async function trustIn(form: FormContent): Promise<Trust> {
  const { fields, heldFiles } = form;
  const held = (option: HeldOption) => Promise.all(heldFiles[option]?.map(contentOf) ?? []);
  return requireTrust(
    {
      policy: fields.policy?.trim() ? fields.policy : undefined,
      logKey: linesOf(fields["log-key"]),
      block: [...blockIn(fields), { name: field("blocks"), content: fields.blocks ?? "" }],
      measurerKey: linesOf(fields["measurer-key"]),
      header: linesOf(fields["block-header"]),
      keys: await keysIn(form),
      conduct: await held("conduct"),
      card: await held("card"),
      terms: await held("terms"),
      file: await held("file"),
    },
    {
      policy: field("policy"),
      logKey: field("log-key"),
      block: field("block-hash"),
      measurerKey: field("measurer-key"),
      header: field("block-header"),
    },
  );
}
