// The library's verifiers of a record outside a bundle: the rule book's report, and what became of the caller's other inputs.
import { readJson } from "../core/base/json.js";
import type { Report } from "../core/records/agreement/report.js";
import * as agreement from "../core/records/agreement/verify.js";
import type { Kind } from "../core/records/format.js";
import { formatOf } from "../core/records/kinds.js";
import { compareWithPins, type FileCheck, type HeldFileOptions, heldFilesIn } from "../core/records/pins.js";
import type { ReceiptReport } from "../core/records/receipt/report.js";
import * as receipt from "../core/records/receipt/verify.js";
import { NO_INPUTS } from "./inputs.js";
import { unusedInputs } from "./used-inputs.js";

export interface VerifyAgreementOptions
  extends agreement.VerifyAgreementOptions,
    Pick<HeldFileOptions, "conduct" | "card"> {}
export interface VerifyReceiptOptions extends receipt.VerifyReceiptOptions, Pick<HeldFileOptions, "terms"> {}

export interface InputsReport {
  /** Your files, compared with the record's pins. They do not change `verdict`, which is the rule book's. */
  files: FileCheck[];
  /** Your inputs that played no part. */
  unused: string[];
}

function reportOnInputs(
  kind: Kind,
  input: string | Uint8Array,
  options: HeldFileOptions,
  keyUrls: string[],
  signaturesHold: boolean,
): InputsReport {
  const files = heldFilesIn(options);
  if (files.length + keyUrls.length === 0) return { files: [], unused: [] };
  const { facts } = formatOf(kind).read(readJson(input), {});
  const keys = keyUrls.map((url) => ({ kind, keys: new Map([[url, []]]) }));
  return {
    files: compareWithPins(files, facts, signaturesHold),
    unused: unusedInputs({ ...NO_INPUTS, keys, files }, facts),
  };
}

/** Verifies an agreement record with no network and no clock. Bad input is a report, never an exception. */
export async function verifyAgreement(
  input: string | Uint8Array,
  options: VerifyAgreementOptions = {},
): Promise<Report & InputsReport> {
  const report = await agreement.verifyAgreement(input, options);
  return {
    ...report,
    ...reportOnInputs(
      "agreement",
      input,
      options,
      Object.keys(options.keys ?? {}),
      report.signatures_checked,
    ),
  };
}

/** Verifies a Symbolon receipt, failing closed. Bad input is a report, never an exception. */
export async function verifyReceipt(
  input: string | Uint8Array,
  options: VerifyReceiptOptions = {},
): Promise<ReceiptReport & InputsReport> {
  const report = await receipt.verifyReceipt(input, options);
  return {
    ...report,
    ...reportOnInputs("receipt", input, options, [], report.steps.signatures === "passed"),
  };
}
