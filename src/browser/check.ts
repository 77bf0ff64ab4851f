// From what the form holds to what the page shows. It touches no element.

import { html } from "hono/html";
import type { Hints } from "../core/base/checks.js";
import { HEX_32_BYTES } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { type JsonReading, MAX_JSON_BYTES, readJson } from "../core/base/json.js";
import type { ConfirmedBlock } from "../core/bundle/inputs.js";
import { readBlock } from "../core/bundle/inputs.js";
import { givenHeader, verifyProof } from "../core/bundle/plain-proof.js";
import { trustedKeys } from "../core/log/trusted-key.js";
import { decodeProof, looksLikeProof } from "../core/ots/codec.js";
import { HASHES } from "../core/ots/operations.js";
import { readKeyFile } from "../core/records/key-files.js";
import { definitions, type Html, SIMULATED_NOTICE, summaryPart } from "../core/report/html/parts.js";
import { contentPart } from "../core/report/html/record-content.js";
import { summariseProof } from "../core/report/summary.js";
import { verifyFile } from "../core/report/verify-file.js";

export const FIELDS = [
  "text",
  "log-key",
  "block-height",
  "block-hash",
  "block-header",
  "keys",
  "keys-origin",
] as const;
export type Fields = Partial<Record<(typeof FIELDS)[number], string>>;

const MAX_STAMPED_BYTES = 256 * 1024 * 1024;

const startOf = async (file: Blob, length = MAX_JSON_BYTES + 1) =>
  new Uint8Array(await file.slice(0, length).arrayBuffer());

function blockIn({ "block-height": height, "block-hash": hash }: Fields): ConfirmedBlock | undefined {
  if (!height && !hash) return undefined;
  if (!/^\d{1,9}$/.test(height ?? "") || !hash || !HEX_32_BYTES.test(hash.toLowerCase())) {
    throw new InputError(
      "bad_option",
      "Give both the block's height and its hash, in 64 hex digits; or neither.",
    );
  }
  return { height: Number(height), hash };
}

export async function check(files: File[], fields: Fields): Promise<Html> {
  const isProof = await Promise.all(
    files.map(async (file) => file.name.endsWith(".ots") || looksLikeProof(await startOf(file, 64))),
  );
  const [proof, extraProof] = files.filter((_, i) => isProof[i]);
  const [subject, extra] = files.filter((_, i) => !isProof[i]);
  if (extra || extraProof)
    throw new InputError("bad_option", "Choose one file at a time, or one file with its .ots.");
  if (proof) return checkProof(proof, subject, fields);
  if (!subject && !fields.text)
    throw new InputError("bad_option", "Choose a file, paste one, or try an example.");
  return checkJson(
    readJson(subject ? await startOf(subject) : (fields.text ?? "")),
    subject?.name ?? "the pasted text",
    fields,
  );
}

async function checkProof(proofFile: File, stamped: File | undefined, fields: Fields): Promise<Html> {
  const proof = await naming(proofFile.name, async () => decodeProof(await startOf(proofFile)));
  if (stamped && stamped.size > MAX_STAMPED_BYTES)
    throw new InputError("too_large", `${stamped.name} is over 256 MiB. Use \`chirograph ots verify\`.`);
  const digest = stamped && HASHES[proof.hash].apply(await startOf(stamped, stamped.size));
  const report = await verifyProof(proof, digest, givenHeader(fields["block-header"], blockIn(fields)));
  return html`${summaryPart(summariseProof(report))}${report.block?.network === "regtest" && SIMULATED_NOTICE}`;
}

const FIELD_HINTS: Hints = {
  logKey: "Enter the key that you had from the operator as the log's key.",
  keys: "Enter the log's key to take the operator's word, or every key under Keys.",
  block: "Enter it as the block's height and hash.",
  upgrade: "Fetch it again later.",
};

async function checkJson(reading: JsonReading, name: string, fields: Fields): Promise<Html> {
  const { keys: keysText, "log-key": logKey } = fields;
  const block = blockIn(fields);
  const inputs = {
    keys: keysText ? [await naming("Keys", () => readKeyFile(keysText, fields["keys-origin"]))] : [],
    logKeys: trustedKeys(logKey ? [logKey] : []),
    files: [],
    blocks: block ? [readBlock(block)] : [],
  };
  const { summary, report, description, isSimulated } = await verifyFile(reading, inputs, {
    hints: FIELD_HINTS,
  });
  return html`
    ${summaryPart(summary)}
    ${isSimulated && SIMULATED_NOTICE}
    ${definitions([
      ["Checked", name],
      ["Address", report.canonical_sha256 ?? "none"],
    ])}
    ${summary.result !== "failed" && description && contentPart(description)}`;
}
