// The rule book's report on an agreement.

import type * as v from "valibot";
import type { AgreementReportShape } from "../../api/documents.js";
import { VERIFIER_VERSION } from "../format.js";
import { type AgreementSchema, V1, V1_1 } from "./canonical.js";
import type { Examination } from "./examine.js";
import type { Finding, Refusal, Remarks } from "./remarks.js";
import type { SignatureResult } from "./verify.js";

export interface Report extends v.InferOutput<typeof AgreementReportShape> {
  record_schema: AgreementSchema | null;
  /** `incomplete`: a key is missing, so nothing is judged. */
  verdict: "accepted" | "refused" | "incomplete";
  refusals: Refusal[];
  findings: Finding[];
  /** Omitted if the record could not be read. */
  signatures?: SignatureResult[];
  /** Whether both keys were seen at a URL on their party's domain. */
  key_urls_checked: boolean;
}

const DRAFTS = { [V1]: "Agreement Record v0", [V1_1]: "Agreement Record v0.1" };

export const NEVER_ESTABLISHED = [
  "that either party performed, or that money moved",
  "that the terms are lawful, fair or complete, or that they form a contract",
  "that the pinned conduct records are accurate",
  "that either party is solvent, competent or honest",
];

export const LIMITS = { title: "It does not establish", items: NEVER_ESTABLISHED };

const SAME_BYTES = "that two signatures cover the same bytes, which pin a conduct record for each side";
const SIGNING_TIME = "when it was signed: agreed_at is the parties' claim, and only an anchor bounds it";
const PUBLISHED_KEYS = "that each key is one its party published on its own domain";
const MEASURER_NAMED =
  "that the record names a measurer other than the parties for each conduct record. Only the record's own claim was checked: nobody asked the measurer";

export function writeReport(
  { record, inputSha256 }: Examination,
  remarks: Remarks,
  signatures: SignatureResult[] | undefined,
  keyUrlsChecked: boolean,
): Report {
  const bothValid = signatures?.length === 2 && signatures.every(({ result }) => result === "valid");
  const refused = remarks.refusals.some(({ code }) => code !== "key_url_unreachable");
  const accepted = bothValid && remarks.refusals.length === 0;
  const isSelfMeasured = remarks.findings.some(({ code }) => code === "conduct_self_measured");
  const establishes = accepted ? [SAME_BYTES] : [];
  const doesNot = [...NEVER_ESTABLISHED, SIGNING_TIME];
  (accepted && keyUrlsChecked ? establishes : doesNot).push(PUBLISHED_KEYS);
  if (accepted && record?.schema === V1_1 && !isSelfMeasured) establishes.push(MEASURER_NAMED);
  doesNot.push("that anyone other than the parties measured their conduct");

  return {
    schema: "a2a-agreement-verify-v0",
    verifier_version: VERIFIER_VERSION,
    record_schema: record?.schema ?? null,
    draft: record?.schema ? DRAFTS[record.schema] : null,
    verdict: refused ? "refused" : accepted ? "accepted" : "incomplete",
    refusals: remarks.refusals,
    findings: remarks.findings,
    ...(signatures && { signatures }),
    signatures_checked: bothValid,
    key_urls_checked: keyUrlsChecked,
    canonical_sha256: record?.canonicalSha256 ?? null,
    signing_sha256: record?.signingSha256 ?? null,
    input_sha256: inputSha256,
    input_is_canonical: record?.inputIsCanonical ?? null,
    establishes,
    does_not_establish: doesNot,
  };
}
