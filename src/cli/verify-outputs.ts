// The files that `verify` writes: a spreadsheet, a report for a client, and a bundle's pinned files.

import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { stringify } from "csv-stringify/sync";
import { counted, printable } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";
import { checkOutput, type Output, sameContent, writeOutput } from "../disk/output.js";
import { Audit, type AuditEntry, type AuditResult } from "../render/audit.js";
import { clientReport } from "../render/html/client-report.js";
import type { AuditRow } from "../render/rows.js";
import { CHECK_NAMES } from "../verify/checks.js";
import { inputsFrom, type PlainInputs } from "../verify/inputs.js";
import { mention, writeResult } from "./output.js";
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

const CSV_FILE: Output = {
  replaces: {
    what: "an earlier spreadsheet of results",
    recognises: (content) => /^\uFEFF?file[,;](verdict|result)[,;]/.test(content.toString()),
  },
};
const HTML_FILE: Output = {
  replaces: {
    what: "an earlier report",
    recognises: (content) =>
      /^<!doctype html>[^{]*<title>Verification report · Chirograph</.test(content.toString()),
  },
};

/** Before any file is verified, so that a wrong name costs no time. */
export async function checkReportFiles(paths: string[], flags: VerifyFlags): Promise<void> {
  const { csv, html, json, quiet } = flags;
  const inputs = [
    paths,
    flags.keys,
    flags.blocks,
    flags.conduct,
    flags.card,
    flags.terms,
    flags.policy,
  ].flat();
  if (csv !== undefined && html !== undefined && resolve(csv) === resolve(html))
    throw new InputError("bad_option", "--csv and --html need a file each.");
  if ([csv, html].includes("-") && (json || !quiet))
    throw new InputError(
      "bad_option",
      "To write a report to standard output, add --quiet and leave out --json.",
    );
  if (csv !== undefined && csv !== "-") await checkOutput(csv, { ...CSV_FILE, inputs });
  if (html !== undefined && html !== "-") await checkOutput(html, { ...HTML_FILE, inputs });
}

export async function saveReports(result: AuditResult, { csv, html }: VerifyFlags): Promise<void> {
  if (csv) await writeResult(csv, csvOf(result.rows), CSV_FILE);
  if (html) await writeResult(html, await clientReport(result, new Date().toISOString()), HTML_FILE);
}

/** Each is named by its hash, which the verifier has computed, so a bundle cannot choose a path. */
export async function extract(files: ReadonlyMap<string, Uint8Array>, folder: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  for (const [sha256, bytes] of files) await writeOutput(join(folder, sha256), bytes, sameContent(bytes));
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
