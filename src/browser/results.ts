// Results, as the page shows them.
import { html } from "hono/html";
import { worstOf } from "../core/base/checks.js";
import { messageOf } from "../core/base/display.js";
import { toBase64 } from "../core/base/encoding.js";
import type { AuditResult } from "../render/audit.js";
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
import { contentPart, overview, pinnedFilesPart } from "../render/html/record-content.js";
import { asName, asProse, type Html } from "../render/html/text.js";
import type { Summary } from "../render/summary.js";
import type { Verification } from "../verify/verify-file.js";
import { NO_SIGNATURE_CHECKED, type Outcome } from "./check.js";
import { field } from "./inputs.js";
import type { Task } from "./tasks.js";

export const nothingChecked = (error: unknown): Html =>
  html`<h2 class="unchecked">Nothing was checked</h2><p>${asProse(messageOf(error))}</p>`;

/** A verdict is green only if every check under it is. */
const headlineOf = (summary: Summary) =>
  html`<h2 class="${worstOf([summary, ...summary.checks])}">${asProse(summary.headline)}</h2>`;

const remarksOn = ({ findings, unused, limitsTitle, limits }: Summary) =>
  html`${titledList("Given, but not used", unused)}${titledList("Worth knowing", findings)}${titledList(limitsTitle, limits)}`;

function evidenceIn({ report, pinnedFiles }: Verification): Html {
  if (!("pinned" in report)) return html``;
  const { pinned, witnesses = [] } = report;
  const linkTo = (sha256: string) =>
    `data:application/octet-stream;base64,${toBase64(pinnedFiles.get(sha256) ?? new Uint8Array())}`;
  const cosigned = witnesses.map((witness) => [asName(witness.name), time(witness.time)]);
  return html`
    ${cosigned.length > 0 && html`<h2>Witnesses</h2>${table(["Cosigned by", "When, by its own clock"], cosigned)}`}
    ${pinnedFilesPart(pinned, "this bundle", linkTo)}`;
}

function recordResult(name: string, summary: Summary, verification: Verification): Html {
  const { facts, description, signaturesHold, isSimulated, bundle, results } = verification;
  // The words of a record that failed are not shown, lest they be read as what was agreed.
  const content = summary.result === "failed" ? undefined : description;
  return html`
    ${headlineOf(summary)}
    ${definitions([["File", asName(name)], ...(description && facts ? [["Record's hash", facts.address] satisfies [string, string]] : [])])}
    ${isSimulated && SIMULATED_NOTICE}
    ${checkList(summary.checks)}
    ${content && !bundle && results.domains !== "ok" && html`<p>Enter the keys that the signers publish under ${field("keys")}, or load their key documents from files.</p>`}
    ${content && !signaturesHold && html`<p class="notice"><strong>The signatures were not checked.</strong> What follows is only what the file claims. Anyone could have written it.</p>`}
    ${content && signaturesHold && overview(content)}
    ${remarksOn(summary)}
    ${content && html`${contentPart(content, signaturesHold)}${evidenceIn(verification)}`}`;
}

export function resultOf(task: Task, { summary, entry, verification }: Outcome): Html {
  if (verification) return recordResult(task.name, summary, verification);
  const stamped = "proof" in task ? task.stamped : undefined;
  return html`
    ${headlineOf(summary)}
    ${definitions([
      ["Proof", asName(task.name)],
      ["File", stamped ? asName(stamped.name) : "None yet. Choose it now; the proof stays chosen."],
    ])}
    ${entry.row.isSimulated && SIMULATED_NOTICE}
    ${checkList(summary.checks)}
    <p class="notice">${NO_SIGNATURE_CHECKED} ${stamped && "To verify a record's signatures, choose it without a .ots."}</p>
    ${remarksOn(summary)}`;
}

export function auditResult(result: AuditResult): Html {
  const opener = (file: string) =>
    html`<button type="button" class="link" data-file="${encodeURIComponent(file.toWellFormed())}">${asName(file)}</button>`;
  const blocks = result.blocksToLookUp.join(", ");
  return html`
    ${auditHeadline(result)}
    ${blocks && html`<h3>Blocks to look up</h3><p>${blocks}</p><p>Find each block's hash in a source that you trust, and enter HEIGHT:HASH lines under ${field("blocks")}.</p>`}
    ${auditTable(result, opener)}
    ${auditBasis(result)}`;
}

/** One file of an audit, which must not look better here than in the table. */
export function detailOf(task: Task, outcome: Outcome, { findings }: AuditResult): Html {
  const own = findings.filter(({ files }) => files.includes(task.name));
  const checks = own
    .filter(({ isContradiction }) => isContradiction)
    .map(({ why }) => ({ name: "other files", result: "failed" as const, why }));
  const contradicted =
    checks.length > 0 && ({ result: "failed", headline: "Another file contradicts this one" } as const);
  const summary = {
    ...outcome.summary,
    ...contradicted,
    checks: [...checks, ...outcome.summary.checks],
    unused: [],
  };
  return resultOf(task, { ...outcome, summary });
}

export const BACK_TO_TABLE = html`<p class="screen-only"><button type="button" class="link" data-file="">← All files</button></p>`;

export const exampleNotice = (inputs: string[]): Html =>
  html`<div class="notice"><strong>This is an example.</strong> It uses nothing in the form, and leaves nothing there.
    ${inputs.length > 0 && html`<details><summary>Its own inputs</summary>${bullets(inputs)}</details>`}</div>`;
