// A report in words. The terminal, the spreadsheet, the pages and the MCP tool all take theirs from here.
import type { Check } from "../core/base/checks.js";
import { priceInWords, type Row } from "../core/records/description.js";
import { sentencesOf } from "../core/records/format.js";
import { formatOf } from "../core/records/kinds.js";
import { PIN_NAMES } from "../core/records/pins.js";
import type { Report } from "../verify/report.js";

export type TitledList = [title: string, items: readonly string[]];

const capitalised = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);

export function headlineOf(report: Report): string {
  const { result, verdict, evidence, kind, state, simulated } = report;
  if (report.nothing_checked)
    return `Nothing was checked: this file ${result === "failed" ? "failed to read as a record or a bundle" : "could not be opened"}`;
  const subject = capitalised(evidence === "record" ? (kind ?? evidence) : evidence);
  if (result === "unchecked") return `${subject} not fully checked`;
  if (evidence === "record") return `${subject} ${verdict}${state ? `: ${state}` : ""}`;
  if (result === "failed") return `${subject} failed`;
  return `${subject} verified${evidence === "bundle" ? ": all four checks hold" : ""}${simulated ? ", on a simulated chain" : ""}`;
}

export const checksOf = ({ checks, files }: Report): (Check & { name: string })[] => [
  ...Object.entries(checks).map(([name, check]) => ({ name, ...check })),
  ...files.map(({ what, result, why }) => ({ name: what === "file" ? what : PIN_NAMES[what], result, why })),
];

export const partiesOf = ({ parties }: Report): string =>
  parties.map(({ name, role }) => `${name} (${role})`).join(" and ");

/** Until the signatures are seen to hold, a record's content is only what the file claims. */
export const isClaimed = ({ checks }: Report): boolean => checks.signatures?.result !== "ok";

/** All that was signed beside the parties, the subject and the price, but for the format's own keys and hashes. */
export function particularsOf({ content }: Report): Row[] {
  const { payer: _payer, payee: _payee, ...details } = content?.details ?? {};
  const rows = Object.entries(details).flatMap(([name, value]): Row[] =>
    value ? [[name.replaceAll("_", " "), value]] : [],
  );
  return [...(content?.particulars ?? []), ...rows];
}

/** What the verdict is about, so that a true answer on the wrong record is noticed. */
export function subjectRowsOf(report: Report): Row[] {
  const { content, canonical_sha256, state } = report;
  const rows = {
    address: content && canonical_sha256,
    parties: partiesOf(report),
    subject: content?.subject,
    amount: content?.price && priceInWords(content.price),
    state,
  };
  return Object.entries(rows).flatMap(([label, value]): Row[] => (value ? [[label, value]] : []));
}

export const limitsOf = ({
  kind,
  does_not_establish,
}: Pick<Report, "kind" | "does_not_establish">): TitledList => [
  kind ? formatOf(kind).limits.title : "",
  does_not_establish,
];

export const remarksOn = (report: Report): TitledList[] => [
  ["What the format's rules say", report.nothing_checked ? [] : sentencesOf(report.refusals)],
  ["Worth knowing", [...report.notes, ...sentencesOf(report.findings)]],
  ["Given, but not used", report.unused],
  limitsOf(report),
];
