// Results, as the page shows them.
import { html } from "hono/html";
import { messageOf } from "../core/base/display.js";
import { toBase64 } from "../core/base/encoding.js";
import { auditBasis, auditHeadline, auditTable } from "../render/html/audit-table.js";
import {
  bullets,
  checkList,
  definitions,
  SIMULATED_NOTICE,
  table,
  time,
  titledList,
} from "../render/html/parts.js";
import { contentPart, overview, pinnedFilesPart, timelinePart } from "../render/html/record-content.js";
import { asName, asProse, type Html } from "../render/html/text.js";
import { checksOf, headlineOf, isClaimed, remarksOn, subjectRowsOf } from "../render/wording.js";
import type { AuditReport } from "../verify/audit.js";
import { type Report, withHints } from "../verify/report.js";
import type { CheckedFile } from "./check.js";
import { FIELD_HINTS, field } from "./trust.js";

export const nothingChecked = (error: unknown): Html =>
  html`<h2 class="unchecked">Nothing was checked</h2><p>${asProse(messageOf(error))}</p>`;

function evidenceIn({ pinned, witnesses }: Report, { pinnedFiles }: CheckedFile): Html {
  const linkTo = (sha256: string) =>
    `data:application/octet-stream;base64,${toBase64(pinnedFiles?.get(sha256) ?? new Uint8Array())}`;
  const cosigned = witnesses.map((witness) => [
    asName(witness.name),
    witness.time ? time(witness.time) : "not stated",
  ]);
  return html`
    ${cosigned.length > 0 && html`<h2>Witnesses</h2>${table(["Cosigned by", "When, by its own clock"], cosigned)}`}
    ${pinnedFilesPart(pinned, "this bundle", linkTo)}`;
}

/** `report` is the audit's, which also knows what the other files show against this one. */
export function fileResult(report: Report, checked: CheckedFile): Html {
  const { result, evidence, canonical_sha256, simulated } = report;
  // The words of a record that failed are not shown, lest they be read as what was agreed.
  const description = result === "failed" ? undefined : checked.description;
  const names = {
    [evidence === "timestamp" ? "Proof" : "File"]: asName(checked.file),
    ...(checked.stampedName !== undefined && { File: asName(checked.stampedName) }),
    ...(report.content && canonical_sha256 && { "Record's hash": canonical_sha256 }),
  };
  const remarks = remarksOn({
    ...report,
    notes: report.notes.filter((note) => !description?.cautions?.includes(note)),
  });
  return html`
    <h2 class="${result}">${headlineOf(report)}</h2>
    ${definitions(Object.entries(names))}
    ${simulated && SIMULATED_NOTICE}
    ${checkList(checksOf(withHints(report, FIELD_HINTS)))}
    ${description && (isClaimed(report) ? UNSIGNED_NOTICE : overview(description))}
    ${report.deal?.timeline[0] && html`<h2>Timeline</h2>${definitions(subjectRowsOf(report))}${timelinePart(report)}`}
    ${remarks.map(([title, items]) => titledList(title, items))}
    ${description && contentPart(description, !isClaimed(report))}
    ${result !== "failed" && evidenceIn(report, checked)}`;
}

const UNSIGNED_NOTICE = html`<p class="notice"><strong>The signatures were not checked.</strong> What follows is only what the file claims. Anyone could have written it.</p>`;

export function auditResult(audit: AuditReport): Html {
  const opener = (file: string) =>
    html`<button type="button" class="link" data-file="${encodeURIComponent(file.toWellFormed())}">${asName(file)}</button>`;
  const hints = { ...FIELD_HINTS, block: `List it under ${field("blocks")}.` };
  const blocks = audit.blocks_to_look_up.join(", ");
  return html`
    ${auditHeadline(audit)}
    ${blocks && html`<h3>Blocks to look up</h3><p>${blocks}</p><p>Find each block's hash in a source that you trust, and enter HEIGHT:HASH lines under ${field("blocks")}.</p>`}
    ${auditTable({ ...audit, files: audit.files.map((report) => withHints(report, hints)) }, opener)}
    ${auditBasis(audit)}`;
}

export const BACK_TO_TABLE = html`<p class="screen-only"><button type="button" class="link" data-file="">← All files</button></p>`;

export const exampleNotice = (inputs: string[]): Html =>
  html`<div class="notice"><strong>This is an example.</strong> It uses nothing in the form, and leaves nothing there.
    ${inputs.length > 0 && html`<details><summary>Its own inputs</summary>${bullets(inputs)}</details>`}</div>`;
