// An audit as a spreadsheet, with a row for each file.
import { stringify } from "csv-stringify/sync";
import { printable } from "../core/base/display.js";
import type { FileReport } from "../verify/audit.js";
import { CHECK_NAMES, reasonOf } from "../verify/report.js";
import { cautionsOf, partiesOf, stepLines } from "./wording.js";

/** The byte order mark tells a spreadsheet that the text is UTF-8. Trimmed, since some trim a cell before they look for a formula. */
export const csvOf = (rows: Record<string, string>[], columns?: string[]): string =>
  stringify(rows, {
    columns,
    header: true,
    bom: true,
    record_delimiter: "windows",
    quoted_match: /[;\s]/,
    escape_formulas: true,
    cast: { string: (text) => printable(text.replace(/\s+/g, " ").trim()) },
  });

const DETAILS = [
  "payer",
  "payee",
  "agreement_id",
  "agreed_at",
  "upstream",
  "disclosure_url",
  "publication",
] as const;

function rowOf(report: FileReport): Record<string, string> {
  const { file, result, checks, content, block, simulated } = report;
  const simulation = block && simulated ? "The block is on a simulated chain, not Bitcoin." : "";
  return {
    file,
    verdict: result,
    ...Object.fromEntries(CHECK_NAMES.map((name) => [name, checks[name]?.result ?? "unchecked"])),
    parties: partiesOf(report),
    subject: content?.subject ?? "",
    amount: content?.price?.amount ?? "",
    currency: content?.price?.currency ?? "",
    block: block ? String(block.height) : "",
    date: block?.time ?? "",
    reason: `${reasonOf(report)} ${simulation}`,
    ...Object.fromEntries(DETAILS.map((name) => [name, content?.details[name] ?? ""])),
    other_terms: content?.particulars.map(([label, value]) => `${label}: ${value}`).join(" | ") ?? "",
    domains_basis: report.domains_basis ?? "",
    state: report.state ?? "",
    address: report.canonical_sha256 ?? "",
    notes: cautionsOf(report).join(" "),
    timeline: stepLines(report).join(" | "),
  };
}

export const auditCsv = (files: readonly FileReport[]): string => csvOf(files.map(rowOf));

export const isAuditCsv = (text: string): boolean => /^\uFEFF?file[,;]verdict[,;]/.test(text);
