// An audit of many files as a table. The verifier page and the report for a client both show it.

import { html } from "hono/html";
import { counted, thousands } from "../../core/base/display.js";
import { priceInWords, type Row } from "../../core/records/description.js";
import { formatOf } from "../../core/records/kinds.js";
import type { AuditReport, FileReport } from "../../verify/audit.js";
import { CHECK_NAMES, type CheckName, reasonOf } from "../../verify/report.js";
import {
  BASIS_WORDS,
  cautionsOf,
  contentRows,
  isClaimed,
  partiesOf,
  presentRows,
  reasonsOf,
  skippedIn,
} from "../wording.js";
import { badge, date, definitions, RESULT_WORDS, SIMULATED_NOTICE, titledList } from "./parts.js";
import { asName, asProse, excerpt, type Html } from "./text.js";

/** Worst first, which is the order of the table. */
const STANDINGS = [
  { name: "failed", tone: "failed" },
  { name: "not fully checked", tone: "unchecked" },
  { name: "passed without a bundle", tone: "ok" },
  { name: "verified", tone: "ok" },
] as const;
const [FAILED, UNCHECKED, PASSED, VERIFIED] = STANDINGS;

/** A record or a timestamp alone can pass, but cannot have all four checks. It must not look as if it had. */
function standingOf({ result, evidence }: FileReport) {
  if (result !== "ok") return result === "failed" ? FAILED : UNCHECKED;
  return evidence === "record" || evidence === "timestamp" ? PASSED : VERIFIED;
}

/** Room for two of the longest names, and the roles after them. */
const MAX_PARTIES_LENGTH = 600;

const SYMBOLS = { ok: "✓", failed: "✗", unchecked: "–" };

const KEY = (["ok", "failed", "unchecked"] as const).map(
  (result) => html`<span class="${result}">${SYMBOLS[result]}</span> ${RESULT_WORDS[result]} `,
);

function checkCell({ checks }: FileReport, name: CheckName): Html {
  const result = checks[name]?.result ?? "unchecked";
  return html`<td class="check" data-label="${name}"><span class="${result}" role="img" aria-label="${RESULT_WORDS[result]}">${SYMBOLS[result]}</span></td>`;
}

/** What a reader needs to find the record again, and to know who vouched for it. */
function evidenceRows(report: FileReport): Row[] {
  const { content, canonical_sha256, state, witnesses, quorum_met, domains_basis } = report;
  const cosigners = witnesses.map(({ name }) => name).join(", ") || "none of the auditor's witnesses";
  return presentRows({
    state,
    "record's hash": content && canonical_sha256,
    "keys rest on": domains_basis && BASIS_WORDS[domains_basis],
    "cosigned by":
      quorum_met !== undefined && `${cosigners}; the quorum is ${quorum_met ? "met" : "not met"}`,
  });
}

/** How a row names its file. */
type FileCell = (file: string) => Html;

function rowPart(report: FileReport, fileCell: FileCell): Html {
  const { file, result, content, block, simulated } = report;
  const { name, tone } = standingOf(report);
  const parties = partiesOf(report);
  const remarks = [reasonOf(report), ...(result === "failed" ? [] : cautionsOf(report))].join(" ").trim();
  const rows = [...contentRows(content), ...evidenceRows(report)];
  return html`<tr class="is-${tone}">
    <td>${badge(tone, name)}</td>
    <td><div>
      <div class="file">${fileCell(file)}</div>
      ${parties && html`<div>${isClaimed(report) && "Claims: "}<strong>${asName(excerpt(parties, MAX_PARTIES_LENGTH))}</strong></div>`}
      ${content?.subject && html`<div>${asProse(content.subject)}</div>`}
      ${remarks && html`<div class="reason">${asProse(remarks)}</div>`}
      ${rows.length > 0 && definitions(rows.map(([label, value]) => [label, asProse(value)]))}
    </div></td>
    <td class="figure">${content?.price && html`<span class="amount">${priceInWords(content.price)}</span>${isClaimed(report) && html`<div class="faint">claimed</div>`}`}</td>
    ${CHECK_NAMES.map((check) => checkCell(report, check))}
    <td>${block && html`${date(block.time)}<div class="faint">${simulated && "simulated "}block&nbsp;${block.height}</div>`}</td>
  </tr>`;
}

const groupsOf = ({ files }: AuditReport) =>
  STANDINGS.map((standing) => ({
    ...standing,
    files: files.filter((report) => standingOf(report) === standing),
  })).filter((group) => group.files.length > 0);

export function auditHeadline(audit: AuditReport): Html {
  const counts = groupsOf(audit).map(({ name, files }) => `${thousands(files.length)} ${name}`);
  return html`
    <h2 class="${audit.result}">${counted(audit.files.length, "file")}: ${counts.join(", ") || "nothing was checked"}</h2>
    ${audit.skipped.length > 0 && html`<p>${counted(audit.skipped.length, "other file was", "other files were")} skipped, as listed below.</p>`}
    ${audit.files.some(({ simulated }) => simulated) && SIMULATED_NOTICE}
    ${titledList("Found by comparing the files", reasonsOf(audit.findings))}`;
}

export const auditTable = (audit: AuditReport, fileCell: FileCell = asName): Html => html`
  <table class="audit">
    <caption>${KEY}</caption>
    <thead><tr>
      <th scope="col">Result</th><th scope="col">File, parties and terms</th><th scope="col" class="figure">Amount</th>
      ${CHECK_NAMES.map((name) => html`<th scope="col" class="check"><span>${name}</span></th>`)}
      <th scope="col">Existed by</th>
    </tr></thead>
    <tbody>${groupsOf(audit).flatMap(({ files }) => files.map((report) => rowPart(report, fileCell)))}</tbody>
  </table>`;

/** What the results rest on, and what they leave open. */
export function auditBasis(audit: AuditReport): Html {
  const { files, inputs, unused } = audit;
  const limits = [...new Set(files.flatMap(({ kind }) => kind ?? []))].sort().map((kind) => {
    const items = new Set(files.flatMap((report) => (report.kind === kind ? report.does_not_establish : [])));
    return titledList(`For each ${kind}: ${formatOf(kind).limits.title.toLowerCase()}`, [...items]);
  });
  return html`
    ${titledList("Skipped", skippedIn(audit))}
    ${titledList("What the auditor brought", inputs.length > 0 ? inputs : ["Nothing. Each file was compared only with itself."])}
    ${titledList("Given, but not used", unused)}
    ${limits}`;
}
