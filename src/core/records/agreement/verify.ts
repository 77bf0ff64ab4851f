import { checkSignature, type SignatureCheck } from "../../base/ed25519.js";
import { readJson } from "../../base/json.js";
import type { JudgeOptions } from "../format.js";
import { V1_1 } from "./canonical.js";
import { type Examination, type ExamineOptions, examineAgreement } from "./examine.js";
import { type KeySet, lookUp } from "./key-set.js";
import { type Report, writeReport } from "./report.js";
import { checkServedKeys } from "./served-keys.js";
import { checkSignatures } from "./signatures.js";

export interface VerifyAgreementOptions extends ExamineOptions {
  /** A parsed key-set file. v1 cannot be accepted without one; v1.1 cannot be tied to its domains. */
  keys?: KeySet | null;
  /** The height of a block that you have confirmed the record is anchored in. Used for retired keys. */
  anchoredBlock?: number;
}

/** The rule book's report (section 8). */
export async function verifyAgreement(
  input: string | Uint8Array,
  options: VerifyAgreementOptions = {},
): Promise<Report> {
  return judgeAgreement(examineAgreement(readJson(input), options), options);
}

/** Applies the rules that need keys. */
export async function judgeAgreement(
  examination: Examination,
  options: Pick<VerifyAgreementOptions, "keys"> & Omit<JudgeOptions, "check">,
  check: SignatureCheck = checkSignature,
): Promise<Report> {
  const { record } = examination;
  const remarks = examination.remarks.copy();
  if (!record) return writeReport(examination, remarks, undefined, false);

  if (record.lowerBound && !options.isLowerBoundChecked) {
    const why = `/lower_bound says that the record was signed after block ${record.lowerBound.height}. That block's hash was not confirmed, so this is only the parties' claim.`;
    remarks.find("lower_bound_unchecked", "/lower_bound", why);
  }
  const keys = options.keys ?? undefined;
  const signatures = await checkSignatures(record, keys, check, remarks);
  const keyUrlsChecked =
    keys !== undefined &&
    (record.schema === V1_1
      ? await checkServedKeys(record, keys, options.anchoredBlock ?? undefined, remarks)
      : record.parties.every(
          ({ keyUrl, keyUrlOnDomain }) => keyUrl && keyUrlOnDomain && lookUp(keys, keyUrl),
        ));
  return writeReport(examination, remarks, signatures, keyUrlsChecked);
}
