// The refusals and findings that the rules collect.

import type { FINDINGS, REFUSALS } from "../../api/codes.js";
import { InputError } from "../../base/errors.js";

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
