// From what the form holds to the auditor's inputs. They are read before any record, so that a slip in them is never blamed on one.
import type { Hints } from "../core/base/checks.js";
import { InputError, naming } from "../core/base/errors.js";
import { parsePolicy } from "../core/log/policy.js";
import { trustedKeys } from "../core/log/trusted-key.js";
import type { Pin } from "../core/records/format.js";
import { type KeyFile, readKeyFile } from "../core/records/key-files.js";
import { heldFile } from "../core/records/pins.js";
import { FIELD_LABELS, type FieldId } from "../render/html/verifier-fields.js";
import { type AuditorInputs, type ConfirmedBlock, parseBlock, parseBlockList } from "../verify/inputs.js";
import { type ChosenFile, readText, readWhole } from "./files.js";

export type Fields = Partial<Record<FieldId, string>>;

/** What the auditor has put into the form, apart from the files to check. */
export interface FormContent {
  fields: Fields;
  keyFiles: (ChosenFile & { origin: string })[];
  heldFiles: (ChosenFile & { what: Pin["what"] })[];
}

export interface PageInputs extends AuditorInputs {
  /** In hex. Only a bare .ots needs them: a bundle holds its block's header. */
  headers: string[];
}

export const field = (id: FieldId): string => `“${FIELD_LABELS[id]}”`;

export const FIELD_HINTS: Hints = {
  logKey: `Enter the key that you had from the log's operator under ${field("log-key")}.`,
  keys: `Enter the parties' own keys under ${field("keys")}, or take the operator's word by entering its key under ${field("log-key")}.`,
  block: `Enter {height} under ${field("block-height")}, and its hash under ${field("block-hash")}.`,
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

function keysFrom(text: string, origin: string, whereToSay: string): KeyFile {
  const url = origin.includes("://") ? origin : `https://${origin}`;
  try {
    return readKeyFile(text, origin === "" ? undefined : url);
  } catch (error) {
    if (error instanceof InputError && error.code === "missing_origin")
      error.message += ` Enter it ${whereToSay}.`;
    throw error;
  }
}

async function keysIn({ fields, keyFiles }: FormContent): Promise<KeyFile[]> {
  const [typed = "", origin = ""] = [fields.keys?.trim(), fields["keys-origin"]?.trim()];
  // With nothing typed, the origin may be meant for a file. It cannot be meant for two: one party's key would pass for the other's.
  const spareOrigin = typed === "" ? origin : "";
  if (spareOrigin !== "" && keyFiles.filter((file) => file.origin === "").length !== 1)
    throw new InputError(
      "bad_option",
      `${field("keys-origin")} is for one key document. Enter that document under ${field("keys")}, or empty the field.`,
    );
  const loaded = keyFiles.map((file) =>
    naming(file.name, async () =>
      keysFrom(await readText(file), file.origin || spareOrigin, "below the file's name"),
    ),
  );
  if (typed !== "")
    loaded.push(naming(field("keys"), () => keysFrom(typed, origin, `under ${field("keys-origin")}`)));
  return Promise.all(loaded);
}

export async function readInputs(form: FormContent): Promise<PageInputs> {
  const { fields, heldFiles } = form;
  const policy = await naming(field("policy"), () =>
    fields.policy?.trim() ? parsePolicy(fields.policy) : undefined,
  );
  return {
    policy,
    logKeys: await naming(field("log-key"), () => trustedKeys(linesOf(fields["log-key"]), policy)),
    blocks: [
      ...blockIn(fields),
      ...(await naming(field("blocks"), () => parseBlockList(fields.blocks ?? ""))),
    ],
    headers: linesOf(fields["block-header"]),
    keys: await keysIn(form),
    files: await Promise.all(
      heldFiles.map((file) =>
        naming(file.name, async () => heldFile(file.name, file.what, await readWhole(file))),
      ),
    ),
  };
}
