// The files that `verify` writes: a spreadsheet, a report for a client, and a bundle's pinned files.

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "csv-stringify/sync";
import { counted, printable } from "../core/base/display.js";
import { replaceFile } from "../disk/durable.js";
import { Audit, type AuditEntry, type AuditResult } from "../render/audit.js";
import { clientReport } from "../render/html/client-report.js";
import type { AuditRow } from "../render/rows.js";
import { CHECK_NAMES } from "../verify/checks.js";
import { inputsFrom, type PlainInputs } from "../verify/inputs.js";
import { mention } from "./output.js";
import type { VerifyFlags } from "./verify-inputs.js";

const COLUMNS = [
  "file",
  "verdict",
  ...CHECK_NAMES,
  "parties",
  "subject",
  "amount",
  "currency",
  "block",
  "date",
  "reason",
];

/** The byte order mark tells a spreadsheet that the text is UTF-8. Trimmed, since some trim a cell before they look for a formula. */
const csvOf = (rows: AuditRow[]): string =>
  stringify(rows, {
    columns: COLUMNS,
    header: true,
    bom: true,
    record_delimiter: "windows",
    quoted_match: /[;\s]/,
    escape_formulas: true,
    cast: { string: (text) => printable(text.replace(/\s+/g, " ").trim()) },
  });

export async function saveReports(result: AuditResult, { csv, html }: VerifyFlags): Promise<void> {
  if (csv) await replaceFile(csv, csvOf(result.rows));
  if (html) await replaceFile(html, await clientReport(result, new Date().toISOString()));
}

/** Each is named by its hash, which the verifier has computed, so a bundle cannot choose a path. */
export async function extract(files: ReadonlyMap<string, Uint8Array>, folder: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  for (const [sha256, bytes] of files) await writeFile(join(folder, sha256), bytes);
}

export async function saveForOne(
  entry: AuditEntry,
  pinnedFiles: ReadonlyMap<string, Uint8Array>,
  inputs: PlainInputs,
  flags: VerifyFlags,
): Promise<void> {
  if (flags.extract) {
    await extract(pinnedFiles, flags.extract);
    if (!flags.quiet) mention(`Wrote ${counted(pinnedFiles.size, "pinned file")} to ${flags.extract}.`);
  }
  const audit = new Audit(inputsFrom(inputs));
  audit.add(entry);
  await saveReports(audit.result(), flags);
}
