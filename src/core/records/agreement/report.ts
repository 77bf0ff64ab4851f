// The rule book's report: the refusals and findings that the rules collect, and the document that lists them.

import type * as v from "valibot";
import type { FINDINGS, REFUSALS } from "../../api/codes.js";
import type { AgreementReportShape } from "../../api/documents.js";
import { InputError } from "../../base/errors.js";
import { VERIFIER_VERSION } from "../format.js";
import { type AgreementSchema, V1, V1_1 } from "./canonical.js";
import type { Examination } from "./examine.js";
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

export type RefusalCode = keyof typeof REFUSALS;
export type FindingCode = keyof typeof FINDINGS;

export interface Refusal {
  /** No rule gives `contradicted`. A verifier does, when the auditor's inputs disprove a record that passes the rules. */
  code: RefusalCode | "contradicted";
  /** The JSON pointer of the member at fault; empty for the whole record. */
  pointer: string;
  why: string;
  /** Whether the v1 text itself names this code. */
  in_draft: boolean;
}

/** Worth knowing, but never part of the verdict. */
export interface Finding {
  code: FindingCode;
  pointer: string;
  why: string;
}

/** The intake would refuse this record. */
export class RefusedError extends InputError {
  override name = "RefusedError";
  constructor(readonly refusals: Refusal[]) {
    super("refused", refusals.map(({ code, why }) => `${code}: ${why}`).join("\n"));
  }
}

const IN_DRAFT: ReadonlySet<RefusalCode> = new Set([
  "one_sided",
  "signatures_disagree",
  "self_agreement",
  "bad_key_url",
  "key_url_unreachable",
  "missing_conduct_sha",
  "disclaimer_missing",
  "fee_tied_to_outcome",
]);

/** A record can repeat one fault thousands of times; its report stays small. */
const MAX_PER_CODE = 8;
const hasRoom = (remarks: { code: string }[], code: string) =>
  remarks.filter((remark) => remark.code === code).length < MAX_PER_CODE;

/** The sentence is often shown alone, so it names its place too. */
const located = (pointer: string, why: string) => (why.includes(pointer) ? why : `${pointer}: ${why}`);

/** What the rules have to say about one record. */
export class Remarks {
  constructor(
    readonly refusals: Refusal[] = [],
    readonly findings: Finding[] = [],
  ) {}

  refuse(code: RefusalCode, pointer: string, why: string): void {
    if (hasRoom(this.refusals, code))
      this.refusals.push({ code, pointer, why: located(pointer, why), in_draft: IN_DRAFT.has(code) });
  }

  find(code: FindingCode, pointer: string, why: string): void {
    if (hasRoom(this.findings, code)) this.findings.push({ code, pointer, why });
  }

  /** Something that the v1 text allows and its author's verifier does not. */
  notPortable(pointer: string, what: string): void {
    const why = `${pointer} ${what}. The v1 text allows it, but the format author's verifier will refuse it.`;
    this.find("not_portable", pointer, why);
  }

  copy(): Remarks {
    return new Remarks([...this.refusals], [...this.findings]);
  }
}
