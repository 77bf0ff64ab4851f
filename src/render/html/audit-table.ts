// An audit of many files as a table. The verifier page and the report for a client both show it.
import { html } from "hono/html";
import { counted, thousands } from "../../core/base/display.js";
import { priceInWords } from "../../core/records/description.js";
import { CHECK_NAMES } from "../../verify/checks.js";
import type { AuditResult } from "../audit.js";
import type { AuditRow } from "../rows.js";
import { badge, date, RESULT_WORDS, SIMULATED_NOTICE, titledList } from "./parts.js";
import { asName, asProse, excerpt, type Html } from "./text.js";

/** Worst first, which is the order of the table. */
const STANDINGS = [
  { name: "failed", tone: "failed" },
  { name: "not checked", tone: "unchecked" },
  { name: "not fully checked", tone: "unchecked" },
  { name: "passed in part", tone: "unchecked" },
  { name: "verified", tone: "ok" },
] as const;
const [FAILED, UNCHECKED, INCOMPLETE, PARTIAL, VERIFIED] = STANDINGS;

/** A bare record or timestamp can pass although some of the four checks were never made. It must not look verified. */
function standingOf(row: AuditRow) {
  const passed = CHECK_NAMES.filter((name) => row[name] === "ok").length;
  if (row.verdict === "failed") return FAILED;
  if (row.verdict === "unchecked") return passed === 0 ? UNCHECKED : INCOMPLETE;
  return passed === CHECK_NAMES.length ? VERIFIED : PARTIAL;
}

/** Room for two of the longest names, and the roles after them. */
const MAX_PARTIES_LENGTH = 600;

const SYMBOLS = { ok: "✓", failed: "✗", unchecked: "–" };

const KEY = (["ok", "failed", "unchecked"] as const).map(
  (result) => html`<span class="${result}">${SYMBOLS[result]}</span> ${RESULT_WORDS[result]} `,
);

const checkCell = (row: AuditRow, name: (typeof CHECK_NAMES)[number]) =>
  html`<td class="check" data-label="${name}"><span class="${row[name]}" role="img" aria-label="${RESULT_WORDS[row[name]]}">${SYMBOLS[row[name]]}</span></td>`;

/** How a row names its file. */
export type FileCell = (file: string) => Html;

function rowPart(row: AuditRow, fileCell: FileCell): Html {
  const { file, parties, subject, amount, currency, block, reason } = row;
  const { name, tone } = standingOf(row);
  const isClaimed = row.signatures !== "ok";
  return html`<tr class="is-${tone}">
    <td>${badge(tone, name)}</td>
    <td><div>
      <div class="file">${fileCell(file)}</div>
      ${parties && html`<div>${isClaimed && "Claims: "}<strong>${asName(excerpt(parties, MAX_PARTIES_LENGTH))}</strong></div>`}
      ${subject && html`<div>${asProse(excerpt(subject))}</div>`}
      ${reason && html`<div class="reason">${asProse(reason)}</div>`}
    </div></td>
    <td class="figure">${amount && html`<span class="amount">${priceInWords({ amount, currency })}</span>${isClaimed && html`<div class="faint">claimed</div>`}`}</td>
    ${CHECK_NAMES.map((check) => checkCell(row, check))}
    <td>${block && html`${date(row.date)}<div class="faint">${row.isSimulated && "simulated "}block&nbsp;${block}</div>`}</td>
  </tr>`;
}

const groupsOf = ({ rows }: AuditResult) =>
  STANDINGS.map((standing) => ({
    ...standing,
    rows: rows.filter((row) => standingOf(row) === standing),
  })).filter((group) => group.rows.length > 0);

export function auditHeadline(result: AuditResult): Html {
  const groups = groupsOf(result);
  const counts = groups.map(({ name, rows }) => `${thousands(rows.length)} ${name}`).join(", ");
  return html`
    <h2 class="${groups[0]?.tone ?? "unchecked"}">${counted(result.rows.length, "file")}: ${counts || "nothing was checked"}</h2>
    ${result.rows.some(({ isSimulated }) => isSimulated) && SIMULATED_NOTICE}
    ${titledList(
      "Found by comparing the files",
      result.findings.map(({ why }) => why),
    )}`;
}

export const auditTable = (result: AuditResult, fileCell: FileCell = asName): Html => html`
  <table class="audit">
    <caption>${KEY}</caption>
    <thead><tr>
      <th scope="col">Verdict</th><th scope="col">File, parties and subject</th><th scope="col" class="figure">Amount</th>
      ${CHECK_NAMES.map((name) => html`<th scope="col" class="check"><span>${name}</span></th>`)}
      <th scope="col">Existed by</th>
    </tr></thead>
    <tbody>${groupsOf(result).flatMap(({ rows }) => rows.map((row) => rowPart(row, fileCell)))}</tbody>
  </table>`;

/** What the verdicts rest on, and what they leave open. */
export const auditBasis = ({ inputs, unused, limits }: AuditResult): Html => html`
  ${titledList("What the auditor brought", inputs.length > 0 ? inputs : ["Nothing. Each file was compared only with itself."])}
  ${titledList("Given, but not used", unused)}
  ${titledList("Limits that apply to some or all of these files", limits)}`;
