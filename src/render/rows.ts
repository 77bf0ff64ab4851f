// One line about each file of an audit. The terminal, the CSV file, the HTML report and the page all show these.
import type { Check } from "../core/base/checks.js";
import type { CheckName } from "../verify/checks.js";
import { NOTHING_CHECKED, type Verification } from "../verify/verify-file.js";

export interface AuditRow extends Record<CheckName, Check["result"]> {
  file: string;
  /** `unchecked` for a file that is no record or bundle at all. */
  verdict: Check["result"];
  parties: string;
  subject: string;
  /** Decimal text, in whole units of the currency. */
  amount: string;
  currency: string;
  /** The height of the block that dates the record, if the auditor confirmed it. */
  block: string;
  /** That block's time, in RFC 3339. */
  date: string;
  /** Why the verdict is not ok, and anything else that a reader of this row must know. */
  reason: string;
  isSimulated: boolean;
}

export function rowOf(
  file: string,
  { summary, results, description, report, isSimulated }: Verification,
): AuditRow {
  const block = "block" in report ? report.block : null;
  const worst = summary.checks.find(({ result }) => result === summary.result);
  const caveat = results.domains === "ok" ? "" : "Whose keys they are was not checked.";
  const reason =
    summary.result === "ok"
      ? caveat
      : `${summary.isUnreadable ? "Nothing was checked. " : ""}${worst?.why ?? summary.headline}`;
  return {
    file,
    verdict: summary.result,
    ...results,
    parties: description?.parties.map(({ name, role }) => `${name} (${role})`).join(" and ") ?? "",
    subject: description?.subject ?? "",
    amount: description?.price?.amount ?? "",
    currency: description?.price?.currency ?? "",
    block: block ? String(block.height) : "",
    date: block?.time ?? "",
    reason:
      block && isSimulated ? `${reason} The block is on a simulated chain, not Bitcoin.`.trim() : reason,
    isSimulated,
  };
}

/** For a file that could not be opened, or to which the auditor's inputs do not apply. */
export const uncheckedRow = (file: string, reason: string): AuditRow => ({
  file,
  verdict: "unchecked",
  ...NOTHING_CHECKED,
  parties: "",
  subject: "",
  amount: "",
  currency: "",
  block: "",
  date: "",
  reason,
  isSimulated: false,
});
