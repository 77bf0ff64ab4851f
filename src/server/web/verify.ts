// The verifier page's markup. What it does is in src/browser.
import { html } from "hono/html";
import { FOUR_CHECKS } from "../../render/html/client-report.js";
import type { Page } from "../../render/html/layout.js";
import { FIELD_LABELS, type FieldId, HELD_LABELS, HELD_OPTIONS } from "../../render/html/verifier-fields.js";

const label = (id: FieldId, hint: string) =>
  html`<label for="${id}">${FIELD_LABELS[id]} <span class="faint">${hint}</span></label>`;
const line = (id: FieldId, hint: string) =>
  html`${label(id, hint)}<input id="${id}" class="mono" autocapitalize="off" spellcheck="false">`;
const lines = (id: FieldId, hint: string) =>
  html`${label(id, hint)}<textarea id="${id}" class="mono" rows="2" autocapitalize="off" spellcheck="false"></textarea>`;
const picker = (id: string, text: string, attribute = "multiple") =>
  html`<label class="picker">${text}<input id="${id}" type="file" ${attribute}></label>`;
const chosenList = (id: string) => html`<ul id="${id}-chosen" class="chosen"></ul>`;

const FORM = html`
  <form id="form" autocomplete="off">
    <fieldset>
      <legend>What to check</legend>
      <div class="drop">
        <p>Drop bundles, deal files, agreements or receipts here, or a file and its .ots proof.</p>
        ${picker("files", "Choose files")}${picker("folder", "Choose a folder", "webkitdirectory")}
        ${chosenList("files")}
      </div>
      ${lines("text", "")}
    </fieldset>
    <div class="row actions"><button class="primary">Verify</button><button type="reset">Clear</button></div>
    <fieldset>
      <legend>The log</legend>
      ${lines("log-key", "From the log's operator, one a line. KEY@HEIGHT trusts a key only up to that block.")}
      ${lines("policy", "Optional. The witnesses that must have cosigned.")}
      ${picker("policy-file", "Load a policy", "")}
    </fieldset>
    <fieldset>
      <legend>The block</legend>
      ${line("block-height", "The result tells you which block to look up.")}
      ${line("block-hash", "From a source that you trust, never from the file.")}
      ${lines("blocks", "One HEIGHT:HASH a line.")}
      ${picker("blocks-file", "Load a list of blocks", "")}
      ${lines("block-header", "Only for a .ots proof: 160 hex digits, one a line.")}
    </fieldset>
    <fieldset>
      <legend>The parties' keys</legend>
      ${lines("keys", "A key set, a party's own key document, or an issuer's symbolon.json.")}
      ${line("keys-origin", "A key document's origin, such as https://shop.example.")}
      ${picker("key-files", "Load keys from files")}${chosenList("key-files")}
      ${lines("measurer-key", "Optional. The key of a measurer whose walks you trust, one a line.")}
    </fieldset>
    <fieldset>
      <legend>Files named by their hashes</legend>
      <p class="faint">Optional. Your own copies, to compare with the hashes that were signed.</p>
      ${HELD_OPTIONS.map((id) => html`${picker(id, HELD_LABELS[id])}${chosenList(id)}`)}
    </fieldset>
  </form>`;

/** Without `root`, the page is the single file that works with no server. */
export function verifyPage(script: string, root?: string): Page {
  const body = html`
    <h1>Verify records</h1>
    <p class="lede screen-only">One file or a whole folder. Everything is checked in this browser, and nothing is uploaded.</p>
    ${root !== undefined && html`<p class="screen-only">To rely on no server at all, <a href="${root}/verify.html" download="chirograph-verify.html">save this verifier as one file</a>. It works offline.</p>`}
    <noscript><p class="notice">This page needs JavaScript. <code>chirograph verify</code> makes the same checks.</p></noscript>
    <div id="examples" class="row wrapping screen-only" role="group" aria-label="Examples to try"></div>
    <div class="workbench">
      ${FORM}
      <div class="outcome">
        <p id="progress" role="status"></p>
        <p id="stale" class="notice" hidden><strong>This result is out of date.</strong> The form has changed since. Press Verify to check again.</p>
        <section id="result" tabindex="-1" aria-label="Result"></section>
        <section id="welcome">
          <h2>The four checks</h2>
          <p>Anyone can make a file that agrees with itself. To tell a real one, this page needs facts that you got from elsewhere:
            the log's key, and a block's hash. Leave out what you do not have, and the result says what was not checked.</p>
          ${FOUR_CHECKS}
        </section>
      </div>
    </div>`;
  return { title: "Verify", body, script, isWide: true };
}
