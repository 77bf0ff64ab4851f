// The verifier page: it listens to the form, runs the checks and shows their result.
import { html } from "hono/html";
import { thousands } from "../core/base/display.js";
import type { Html } from "../render/html/text.js";
import { namesOf } from "../verify/used-inputs.js";
import { audit, carryOut } from "./check.js";
import { create, element } from "./elements.js";
import type { ChosenFile } from "./files.js";
import { VerifierForm } from "./form.js";
import { type Fields, type FormContent, readInputs } from "./inputs.js";
import { auditResult, BACK_TO_TABLE, detailOf, exampleNotice, nothingChecked, resultOf } from "./results.js";
import { tasksFor } from "./tasks.js";

/** Filled in by the build, from examples/. */
declare const EXAMPLES: Record<string, Fields>;

const result = element("result", HTMLElement);
const staleNotice = element("stale", HTMLElement);
const welcome = element("welcome", HTMLElement);
const progress = element("progress", HTMLElement);

/** A result, and for a table, what each of its buttons leads to. */
interface View {
  content: Html;
  open?(file: string): Promise<Html>;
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
  const [inputs, tasks] = await Promise.all([readInputs(form), tasksFor(files)]);
  const [first] = tasks;
  if (!first) throw new Error("Choose a file, paste one, or try an example.");
  if (tasks.length === 1) return { content: resultOf(first, await carryOut(first, inputs, false)) };

  const audited = await audit(tasks, inputs, (done) => {
    signal.throwIfAborted();
    progress.textContent = `Checking file ${thousands(done + 1)} of ${thousands(tasks.length)}…`;
  });
  const content = auditResult(audited);
  const open = async (file: string) => {
    const task = tasks.find(({ name }) => name === file);
    if (!task) return content;
    const detail = await carryOut(task, inputs, true).then(
      (outcome) => detailOf(task, outcome, audited),
      nothingChecked,
    );
    return html`${BACK_TO_TABLE}${detail}`;
  };
  return { content, open };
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

result.addEventListener("click", async ({ target }) => {
  const file = target instanceof Element ? target.closest("button")?.dataset.file : undefined;
  const { signal } = running;
  const content = file === undefined ? undefined : await view?.open?.(decodeURIComponent(file));
  if (content && !signal.aborted) show(content, true);
});

// An example never touches the form, so none of its keys can be left there for the user's own file.
for (const [name, fields] of Object.entries(EXAMPLES)) {
  const content = { fields, keyFiles: [], heldFiles: [] };
  const file = { name: `${name} (an example)`, blob: new Blob([fields.text ?? ""]) };
  const check = async (signal: AbortSignal) => {
    const [inputs, checked] = await Promise.all([readInputs(content), viewOf([file], content, signal)]);
    return { content: html`${exampleNotice(namesOf(inputs))}${checked.content}` };
  };
  const button = create("button", { type: "button", textContent: name, onclick: () => run(check, true) });
  element("examples", HTMLElement).append(button);
}
