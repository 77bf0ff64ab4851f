// The html tag escapes all that it is given. These parts also keep a stranger's text from disguising itself.
import { html } from "hono/html";
import type { Check } from "../../base/checks.js";
import { printable } from "../../base/display.js";
import type { Row, Section } from "../../records/description.js";
import type { Summary } from "../summary.js";

export type Html = ReturnType<typeof html>;

/** Direction controls are spelled out, and right-to-left text cannot reorder what stands around it. */
export const foreign = (text: string): Html => html`<bdi>${printable(text)}</bdi>`;

/** Only where the host that a reader sees is the host that a browser would connect to. */
const PLAIN_HTTPS_URL = /^https:\/\/[A-Za-z0-9.-]+(:\d{1,5})?([/?#][!-[\]-~]*)?$/;
const OPAQUE = /^(sha256:)?[A-Za-z0-9+/=]{32,}$/;

export function value(text: string): Html {
  if (PLAIN_HTTPS_URL.test(text))
    return html`<a href="${text}" rel="nofollow noopener noreferrer" dir="ltr">${text}</a>`;
  return OPAQUE.test(text) ? html`<code>${text}</code>` : foreign(text);
}

export const definitions = (rows: readonly (Row | [string, Html])[]): Html =>
  html`<dl>${rows.map(([label, item]) => html`<dt>${foreign(label)}</dt><dd>${typeof item === "string" ? value(item) : item}</dd>`)}</dl>`;

export const subsection = ({ title, rows }: Section): Html =>
  html`<h3>${foreign(title)}</h3>${definitions(rows)}`;

export const bullets = (items: readonly string[]): Html =>
  html`<ul>${items.map((item) => html`<li>${foreign(item)}</li>`)}</ul>`;

export const badge = (tone: Check["result"], text: string): Html =>
  html`<span class="badge ${tone}">${text}</span>`;

export function time(when: string | Date): Html {
  const iso = new Date(when).toISOString();
  return html`<time datetime="${iso}">${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC</time>`;
}

export const SIMULATED_NOTICE = html`<p class="notice"><strong>Simulated chain.</strong> The blocks here are regtest blocks, not Bitcoin's. They prove nothing about time.</p>`;

const RESULT_WORDS = { ok: "passed", failed: "failed", unchecked: "not checked" };

export const summaryPart = ({
  result,
  headline,
  checks,
  findings,
  unused,
  limitsTitle,
  limits,
}: Summary): Html => html`
  <h2 class="${result}">${foreign(headline)}</h2>
  <ul class="checks">
    ${checks.map((check) => html`<li>${badge(check.result, RESULT_WORDS[check.result])}<span><strong>${check.name}</strong>${foreign(check.why)}</span></li>`)}
  </ul>
  ${findings.length > 0 && html`<h3>Worth knowing</h3>${bullets(findings)}`}
  ${unused.length > 0 && html`<h3>Given, but not used</h3>${bullets(unused)}`}
  ${limits.length > 0 && html`<h3>${limitsTitle}</h3>${bullets(limits)}`}`;
