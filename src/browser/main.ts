import { html } from "hono/html";
import { messageOf } from "../core/base/display.js";
import { foreign } from "../core/report/html/parts.js";
import { check, FIELDS, type Fields } from "./check.js";

/** Filled in by the build, from examples/. */
declare const EXAMPLES: Record<string, Fields>;

function element<T extends HTMLElement>(id: string, ...types: (new () => T)[]): T {
  const found = document.getElementById(id);
  for (const type of types) if (found instanceof type) return found;
  throw new Error(`The page has no ${id}.`);
}

const form = element("form", HTMLFormElement);
const picker = element("files", HTMLInputElement);
const result = element("result", HTMLElement);
const fieldFor = (id: string) =>
  element<HTMLInputElement | HTMLTextAreaElement>(id, HTMLInputElement, HTMLTextAreaElement);

let latestRun = 0;

/** A result never outlives the inputs that it was for. */
function forget(): number {
  result.replaceChildren();
  return ++latestRun;
}

async function verify(): Promise<void> {
  const run = forget();
  const fields: Fields = Object.fromEntries(FIELDS.map((id) => [id, fieldFor(id).value.trim() || undefined]));
  const checking = window.isSecureContext
    ? check([...(picker.files ?? [])], { ...fields, text: fields.text && fieldFor("text").value })
    : Promise.reject(
        new Error(
          "Browsers check signatures only on https, localhost or a saved file. Save this verifier, and open the file.",
        ),
      );
  const shown = await checking.catch(
    (error) => html`<h2 class="unchecked">Nothing was checked</h2><p>${foreign(messageOf(error))}</p>`,
  );
  if (run !== latestRun) return;
  result.innerHTML = shown.toString();
  result.focus({ preventScroll: true });
  result.scrollIntoView();
}

function useFiles(): void {
  fieldFor("text").value = "";
  void verify();
}

form.addEventListener("input", forget);
form.addEventListener("reset", forget);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  void verify();
});
picker.addEventListener("change", useFiles);
fieldFor("text").addEventListener("input", () => {
  picker.value = "";
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  picker.files = event.dataTransfer.files;
  useFiles();
});

for (const [name, fields] of Object.entries(EXAMPLES)) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: name });
  button.addEventListener("click", () => {
    form.reset();
    for (const id of FIELDS) fieldFor(id).value = fields[id] ?? "";
    void verify();
  });
  element("examples", HTMLElement).append(button);
}
