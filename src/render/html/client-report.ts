// The report that an auditor prints for a client: one HTML file that needs nothing else and runs no script.

import { html } from "hono/html";
import { counted } from "../../core/base/display.js";
import type { AuditReport, FileReport } from "../../verify/audit.js";
import { CHECK_NAMES, type CheckName } from "../../verify/report.js";
import { reasonsOf, walksIn } from "../wording.js";
import { auditBasis, auditHeadline, auditTable } from "./audit-table.js";
import { render } from "./layout.js";
import { bullets, definitions, time, titledList } from "./parts.js";
import { timelinePart } from "./record-content.js";
import { asName, type Html } from "./text.js";

const MEANINGS: Record<CheckName, string> = {
  signatures: "The record follows its format's rules, and has not changed since it was signed.",
  log: "The record is an entry in a public log whose key the auditor trusts.",
  domains:
    "The signing keys are those of the parties' domains, by the auditor's own copies, or on the word of a measurer or the log's operator.",
  time: "The record existed by the time of a block that the auditor confirmed.",
};

export const FOUR_CHECKS: Html = definitions(CHECK_NAMES.map((name) => [name, MEANINGS[name]]));

function whatWasNotChecked({ files, blocks_to_look_up: heights }: AuditReport): string[] {
  const gaps = CHECK_NAMES.flatMap((name) => {
    const count = files.filter(({ checks }) => (checks[name]?.result ?? "unchecked") === "unchecked").length;
    return count > 0 ? `The ${name} check was not completed for ${counted(count, "file")}.` : [];
  });
  const blocks = heights.length > 0 ? [`These blocks were not confirmed: ${heights.join(", ")}.`] : [];
  return [...gaps, ...blocks, "Whether these files are all the records that there are."];
}

/** What does not fit in a file's row: a deal's timeline, the auditor's own files, and the walks. */
function furtherPart(report: FileReport): Html {
  const hasTimeline = Boolean(report.deal?.timeline.length);
  if (!hasTimeline && report.files.length + report.walks.length === 0) return html``;
  return html`<h2>${hasTimeline ? "Timeline of " : "More on "}${asName(report.file)}</h2>
    ${timelinePart(report)}
    ${hasTimeline && bullets(report.notes)}
    ${titledList("The auditor's own files", reasonsOf(report.files))}
    ${walksIn(report).map(([title, sentences]) => titledList(title, sentences))}`;
}

export const isClientReport = (text: string): boolean =>
  /^<!doctype html>[^{]*<title>Verification report · Chirograph</.test(text);

/** `madeAt` is in RFC 3339. */
export async function clientReport(audit: AuditReport, madeAt: string): Promise<string> {
  const body = html`
    <p class="kicker">Verification report</p>
    <h1>Signed records and their evidence</h1>
    <p>Made on ${time(madeAt)}. This report is not itself evidence: anyone who has the files and the auditor's inputs can repeat its checks.</p>
    ${auditHeadline(audit)}
    ${titledList("What was not checked", whatWasNotChecked(audit))}
    ${auditTable(audit)}
    ${audit.files.map(furtherPart)}
    <h2>How to read this report</h2>
    <p>A file is <strong>verified</strong> only if all four of these checks passed. It <strong>failed</strong> if anything contradicts it, or if it is no record at all.
      It is <strong>not fully checked</strong> if an input was missing or the file could not be opened; that is no finding against a record.
      A record can <strong>pass without a bundle</strong>, but then has no proven time.</p>
    ${FOUR_CHECKS}
    ${auditBasis(audit)}`;
  return (await render({ title: "Verification report", body })).text;
}
