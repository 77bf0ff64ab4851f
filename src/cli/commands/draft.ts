import { dirname, resolve } from "node:path";
import type { Command } from "commander";
import { toHex } from "../../core/base/encoding.js";
import { InputError, naming } from "../../core/base/errors.js";
import { isJsonObject, type JsonObject } from "../../core/base/json-value.js";
import { fitShape, readShape, valueOrThrow } from "../../core/base/shape.js";
import { canonicalJson } from "../../core/records/agreement/canonical.js";
import { DescriptionShape, draftAgreement, examineDraft } from "../../core/records/agreement/draft.js";
import { KeyDocumentShape } from "../../core/records/agreement/key-set.js";
import type { Expectation } from "../../core/records/agreement/sign.js";
import { sentencesOf } from "../../core/records/format.js";
import { writeOutput } from "../../disk/output.js";
import { asVerdict } from "../exit.js";
import { withJson } from "../flags.js";
import { fromFile, hashFile, jsonObjectIn } from "../input.js";
import { type JsonOption, mention, report, sayJson } from "../output.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<description>")
    .option("-o, --out <file>", "write here, and not to standard output; never overwritten")
    .action(draft);
}

async function draft(path: string, options: JsonOption & { out?: string }): Promise<void> {
  const description = await withLocalFiles(await fromFile(path, jsonObjectIn), path);
  const text = await asVerdict(() =>
    naming(path, () => draftAgreement(valueOrThrow(fitShape(DescriptionShape, description)))),
  );

  const { findings, examined } = examineDraft(text);
  mention(...sentencesOf(findings).map((finding) => `warning: ${finding}`));
  const result = { signing_sha256: examined.signingSha256, findings, record: text };
  if (options.out && options.out !== "-") {
    await writeOutput(options.out, text);
    report(
      options,
      { ...result, file: options.out },
      `Drafted ${options.out}. Each party now runs \`chirograph sign\` on it.`,
    );
  } else if (options.json) sayJson(result);
  else process.stdout.write(`${text}\n`);
}

/** A file that holds either a draft or a description. A fault in it is a usage error, and says nothing about the record. */
export async function readExpectation(path: string): Promise<Expectation> {
  const given = await fromFile(path, jsonObjectIn);
  if ("signatures" in given)
    return naming(path, () => canonicalJson(examineDraft(canonicalJson(given)).record));
  const withHashes = await withLocalFiles(given, path);
  return naming(path, () => {
    const description = valueOrThrow(fitShape(DescriptionShape, withHashes));
    draftAgreement(description);
    return description;
  });
}

async function withLocalFiles(description: JsonObject, path: string): Promise<JsonObject> {
  const parties = Array.isArray(description.parties) ? description.parties.filter(isJsonObject) : [];
  await naming(path, () => Promise.all(parties.map((party) => readLocalFiles(party, dirname(path)))));
  return description;
}

/** Replaces each member that names a file, relative to the description, with the member that it stands for. */
async function readLocalFiles(party: JsonObject, folder: string): Promise<void> {
  const replace = async (
    object: JsonObject,
    fileMember: string,
    member: string,
    read: (path: string) => Promise<string>,
  ) => {
    const file = object[fileMember];
    if (file === undefined) return;
    if (typeof file !== "string" || member in object)
      throw new InputError("bad_shape", `Give either "${fileMember}", a file's name, or "${member}".`);
    object[member] = await read(resolve(folder, file));
    delete object[fileMember];
  };
  const hashOf = async (path: string) => toHex(await hashFile(path));
  await replace(party, "key_file", "public_key", (path) =>
    fromFile(path, (bytes) => valueOrThrow(readShape(KeyDocumentShape, bytes)).public_key_ed25519_b64),
  );
  await replace(party, "agent_card_file", "agent_card_sha256", hashOf);
  if (isJsonObject(party.conduct_record)) await replace(party.conduct_record, "file", "sha256", hashOf);
}
