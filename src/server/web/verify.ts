import { html } from "hono/html";
import type { Page } from "../../core/report/html/layout.js";

const field = (id: string, label: string, hint: string) =>
  html`<label for="${id}">${label} <span class="faint">${hint}</span></label><input id="${id}" class="mono" autocapitalize="off" spellcheck="false">`;

/** Without `root`, the page is the single file that works with no server. */
export function verifyPage(script: string, root?: string): Page {
  const body = html`
    <h1>Verify a record</h1>
    <p class="lede">An agreement, a receipt, a bundle, or any file with its .ots proof. It is checked in this browser, and nothing is uploaded.</p>
    ${root !== undefined && html`<p class="screen-only">To rely on no server at all, <a href="${root}/verify.html" download="chirograph-verify.html">save this verifier as one file</a>. It works offline.</p>`}
    <noscript><p class="notice">This page needs JavaScript. <code>chirograph verify</code> makes the same checks.</p></noscript>
    <form id="form" autocomplete="off">
      <div id="examples" class="row wrapping" role="group" aria-label="Examples to try"></div>
      <label for="files">Drop or choose files <span class="faint">One record, receipt or bundle; or a file together with its .ots</span></label>
      <input id="files" class="drop" type="file" multiple>
      <label for="text">Or paste the JSON</label>
      <textarea id="text" rows="5" spellcheck="false"></textarea>
      <h2>What you bring</h2>
      <p>Anyone can make a file that agrees with itself. To tell a real one, the page needs facts that you got from elsewhere. Leave out what you do not have.</p>
      ${field("log-key", "The log's key", "For a bundle: the key that you had from the operator")}
      <div class="columns">
        <div>${field("block-height", "Block height", "As the result names it")}</div>
        <div>${field("block-hash", "Block hash", "Look it up in a source that you trust")}</div>
      </div>
      ${field("block-header", "Block header", "Only for a bare .ots, which holds none: 160 hex digits")}
      <label for="keys">Keys <span class="faint">A key set, {"key_url": "Base64 key"}; or an issuer's symbolon.json</span></label>
      <textarea id="keys" rows="3" spellcheck="false"></textarea>
      ${field("keys-origin", "Origin of the issuer's keys", "For a receipt: where symbolon.json came from, such as https://shop.example")}
      <div class="row"><button class="primary">Verify</button><button type="reset">Clear</button></div>
    </form>
    <section id="result" tabindex="-1" aria-label="Result" aria-live="polite"></section>`;
  return { title: "Verify", body, script };
}
