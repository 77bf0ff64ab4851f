import { InputError } from "../../base/errors.js";

export const REFUSAL_CODES = [
  "too_deep",
  "bad_json",
  "duplicate_json_key",
  "bad_text",
  "too_large",
  "bad_schema",
  "not_canonical",
  "unsafe_number",
  "bad_agreement_id",
  "bad_agreed_at",
  "bad_lower_bound",
  "not_two_parties",
  "bad_party",
  "bad_domain",
  "bad_key_url",
  "self_agreement",
  "bad_role",
  "roles_inconsistent",
  "bad_public_key",
  "same_public_key",
  "bad_card_sha",
  "missing_conduct_sha",
  "bad_conduct_sha",
  "conduct_subject_wrong",
  "conduct_self_measured_undeclared",
  "missing_field",
  "bad_consideration",
  "bad_currency",
  "bad_amount",
  "terms_contradict_roles",
  "bad_recorder",
  "recorder_undisclosed",
  "fee_tied_to_outcome",
  "bad_record_paid_by",
  "disclaimer_missing",
  "establishes_overclaims",
  "disclaimer_incomplete",
  "one_sided",
  "extra_signatures",
  "bad_signature",
  "signature_not_a_party",
  "signature_key_url_present",
  "key_url_not_pinned",
  "key_url_unreachable",
  "key_url_mismatch",
  "signatures_disagree",
  "signature_invalid",
  "signed_after_retirement",
  "signed_after_compromise",
  "bad_offer",
  "bad_amendment",
  "bad_disclosure_sha",
  "bad_statement",
  // Only a service can give the rest.
  "offer_lapsed",
  "agreement_id_used",
  "wrong_recorder",
  "already_replaced",
  "unknown_agreement",
  "not_a_party",
  "wrong_key",
  "broken_chain",
  "unknown_seen",
  "too_many_statements",
] as const;
export type RefusalCode = (typeof REFUSAL_CODES)[number];

export const FINDING_CODES = [
  "not_canonical",
  "not_portable",
  "non_integer_number",
  "agreed_at_in_future",
  "punycode_domain",
  "shared_parent_domain",
  "same_conduct_record",
  "upstream_unverified",
  "operator_is_a_party",
  "paid_by_positional",
  "disclaimer_thin",
  "key_url_off_domain",
  "conduct_self_measured",
  "succession_broken",
  "key_rotated_attributable",
  "key_later_compromised",
  "key_rotated_time_unproven",
  "now_unreadable",
  "conduct_url_on_party_domain",
  "lower_bound_unchecked",
] as const;
export type FindingCode = (typeof FINDING_CODES)[number];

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
