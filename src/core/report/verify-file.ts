// Verifying whatever file an auditor has. The command and the browser page both come here.

import { InputError } from "../base/errors.js";
import { type JsonReading, readJson } from "../base/json.js";
import { fitShape, valueOrThrow } from "../base/shape.js";
import { kindOfFile } from "../bundle/file-kind.js";
import { type AuditorKeys, isLabelled } from "../bundle/filed-record.js";
import type { ConfirmedBlock } from "../bundle/time.js";
import { type BundleReport, verifyBundle } from "../bundle/verify.js";
import { examineAgreement } from "../records/agreement/examine.js";
import { type KeySet, KeySetShape } from "../records/agreement/key-set.js";
import type { Report } from "../records/agreement/report.js";
import { verifyAgreement } from "../records/agreement/verify.js";
import type { ReceiptReport } from "../records/receipt/report.js";
import { verifyReceipt } from "../records/receipt/verify.js";

export interface AuditorInputs {
  keys?: AuditorKeys;
  logKey?: string[];
  block?: ConfirmedBlock;
  now?: string;
  recorderDomain?: string;
  anchoredBlock?: number;
}

/** With an origin, an issuer's key document; without, a key set. */
export function readAuditorKeys(document: string | Uint8Array, origin: string | undefined): AuditorKeys {
  if (origin !== undefined) {
    if (!origin.startsWith("https://") || !URL.canParse(origin))
      throw new InputError(
        "bad_option",
        "The keys' origin must be an https origin, such as https://shop.example.",
      );
    return { origin, document };
  }
  const reading = readJson(document);
  if (reading.fault) throw new InputError(reading.fault.code, reading.fault.why);
  if ("spec_version" in reading.value)
    throw new InputError(
      "bad_option",
      "This is an issuer's key document. Also give the origin that it came from (--keys-origin).",
    );
  return valueOrThrow(fitShape(KeySetShape, reading.value)) satisfies KeySet;
}

export async function verifyFile(
  reading: JsonReading,
  { keys, ...inputs }: AuditorInputs,
): Promise<Report | ReceiptReport | BundleReport> {
  const kind = kindOfFile(reading);
  if (kind === "bundle") return verifyBundle(reading.bytes, { ...inputs, keys });
  if (kind === "receipt" || (reading.fault && keys && isLabelled(keys))) {
    if (keys && !isLabelled(keys))
      throw new InputError(
        "wrong_kind",
        "A receipt needs its issuer's key document and that document's origin, not a key set.",
      );
    return verifyReceipt(reading.bytes, { ...inputs, keys });
  }
  if (keys && isLabelled(keys))
    throw new InputError(
      "wrong_kind",
      "An agreement needs a key set, with no origin: an object from each key_url to its key.",
    );
  return verifyAgreement(reading.bytes, { ...inputs, keys });
}

/** The record itself, whether the file is one or holds one. */
export function recordIn(reading: JsonReading): JsonReading {
  const record = kindOfFile(reading) === "bundle" ? reading.value?.record : undefined;
  return typeof record === "string" ? readJson(record) : reading;
}

export const partiesIn = (reading: JsonReading) => examineAgreement(recordIn(reading)).record?.parties ?? [];
