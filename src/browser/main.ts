// The verifier page: it listens to the form, runs the checks and shows their result.

import { html } from "hono/html";
import { messageOf, thousands } from "../core/base/display.js";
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
import { allInputs } from "../verify/inputs.js";
import { type Report, withHints } from "../verify/report.js";
import { type CheckedFile, checkAll } from "./check.js";
import type { ChosenFile } from "./files.js";
import { create, element, VerifierForm } from "./form.js";
import { FIELD_HINTS, type Fields, type FormContent, field, trustIn } from "./trust.js";

const nothingChecked = (error: unknown): Html =>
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
function fileResult(report: Report, checked: CheckedFile): Html {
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

/** Each file's name is a button, which holds the file's index in the audit. */
function auditResult(audit: AuditReport): Html {
  const indexes = new Map(audit.files.map(({ file }, index) => [file, index]));
  const opener = (file: string) =>
    html`<button type="button" class="link" data-file="${indexes.get(file)}">${asName(file)}</button>`;
  const hints = { ...FIELD_HINTS, block: `List it under ${field("blocks")}.` };
  const blocks = audit.blocks_to_look_up.join(", ");
  return html`
    ${auditHeadline(audit)}
    ${blocks && html`<h3>Blocks to look up</h3><p>${blocks}</p><p>Find each block's hash in a source that you trust, and enter HEIGHT:HASH lines under ${field("blocks")}.</p>`}
    ${auditTable({ ...audit, files: audit.files.map((report) => withHints(report, hints)) }, opener)}
    ${auditBasis(audit)}`;
}

const BACK_TO_TABLE = html`<p class="screen-only"><button type="button" class="link" data-file="">← All files</button></p>`;

const exampleNotice = (inputs: string[]): Html =>
  html`<div class="notice"><strong>This is an example.</strong> It uses nothing in the form, and leaves nothing there.
    ${inputs.length > 0 && html`<details><summary>Its own inputs</summary>${bullets(inputs)}</details>`}</div>`;

/** Filled in by the build, from examples/. */
declare const EXAMPLES: Record<string, Fields>;

const result = element("result");
const staleNotice = element("stale");
const welcome = element("welcome");
const progress = element("progress");

/** A result, and for a table, what each of its buttons leads to. */
interface View {
  content: Html;
  open?(index: number): Html | undefined;
}

/** Undefined while there is neither a result nor a check under way. */
let view: View | undefined;
let running = new AbortController();

function show(content: Html | undefined, shouldFocus = false): void {
  result.innerHTML = content?.toString() ?? "";
  welcome.hidden = content !== undefined;
  if (!shouldFocus) return;
  result.focus({ preventScroll: true });
  result.scrollIntoView();
}

/** The old result stays readable, since it names the block that is being typed in, but it loses its colours. */
function setStale(isStale: boolean): void {
  result.classList.toggle("stale", isStale);
  staleNotice.hidden = !isStale;
}

function clear(): AbortSignal {
  running.abort();
  running = new AbortController();
  view = undefined;
  history.replaceState(null, "");
  progress.textContent = "";
  setStale(false);
  show(undefined);
  return running.signal;
}

async function viewOf(files: readonly ChosenFile[], form: FormContent, signal: AbortSignal): Promise<View> {
  if (!window.isSecureContext)
    throw new Error(
      "Browsers check signatures only on https, on localhost or in a saved file. Save this verifier, and open that file.",
    );
  const trust = await trustIn(form);
  if (files.length === 0) throw new Error("Choose a file, paste one, or try an example.");
  const { audit, checked, isOne } = await checkAll(files, trust, (done, total) => {
    signal.throwIfAborted();
    if (total > 1) progress.textContent = `Checking file ${thousands(done + 1)} of ${thousands(total)}…`;
  });
  const resultAt = (index: number, unused: string[] = []) => {
    const [report, file] = [audit.files[index], checked[index]];
    return report && file && fileResult({ ...report, unused }, file);
  };
  const skipped = audit.skipped.map(({ file, why }) => `${file}: ${why}`);
  const only = isOne && resultAt(0, [...skipped, ...audit.unused]);
  if (only) return { content: only };
  return {
    content: auditResult(audit),
    open(index) {
      const detail = resultAt(index);
      return detail && html`${BACK_TO_TABLE}${detail}`;
    },
  };
}

async function run(check: (signal: AbortSignal) => Promise<View>, shouldFocus: boolean): Promise<void> {
  const signal = clear();
  view = { content: html`` };
  const checked = await check(signal).catch((error) => ({ content: nothingChecked(error) }));
  if (signal.aborted) return;
  view = checked;
  progress.textContent = "";
  show(view.content, shouldFocus);
}

const form = new VerifierForm({
  ready(isAsked) {
    if (!isAsked && form.filesToCheck.length === 0) clear();
    else void run((signal) => viewOf(form.filesToCheck, form.content, signal), isAsked);
  },
  edited: () => setStale(view !== undefined),
  cleared: clear,
  failed: (error) => void run(() => Promise.reject(error), true),
});

/** The file whose result was opened last, as its button in the table names it. */
let opened: string | undefined;

/** A file's own result is an entry in the browser's history, so that Back returns to the table. */
function showEntry(): void {
  if (!view?.open) return;
  const file: string | undefined = history.state?.file;
  const detail = file && view.open(Number(file));
  show(detail || view.content, true);
  if (detail) opened = file;
  else [...result.querySelectorAll("button")].find(({ dataset }) => dataset.file === opened)?.focus();
}

history.scrollRestoration = "manual";
window.addEventListener("popstate", showEntry);
result.addEventListener("click", ({ target }) => {
  const file = target instanceof Element ? target.closest("button")?.dataset.file : undefined;
  if (file === undefined) return;
  if (file === "") return history.back();
  history.pushState({ file }, "");
  showEntry();
});

// An example never touches the form, so none of its keys can be left there for the user's own file.
for (const [name, fields] of Object.entries(EXAMPLES)) {
  const content = { fields, keyFiles: [], heldFiles: {} };
  const file = { name: `${name} (an example)`, blob: new Blob([fields.text ?? ""]) };
  const check = async (signal: AbortSignal) => {
    const [trust, checked] = await Promise.all([trustIn(content), viewOf([file], content, signal)]);
    return { content: html`${exampleNotice(allInputs(trust))}${checked.content}` };
  };
  const button = create("button", { type: "button", textContent: name, onclick: () => run(check, true) });
  element("examples").append(button);
}
