// Small pieces that all pages share.

import { html } from "hono/html";
import type { Check } from "../../core/base/checks.js";
import { dateInWords, timeInWords } from "../../core/records/description.js";
import { asName, asProse, asValue, type Html } from "./text.js";

export const definitions = (rows: readonly [label: string, value: string | Html][]): Html =>
  html`<dl>${rows.map(([label, item]) => html`<dt>${asName(label)}</dt><dd>${typeof item === "string" ? asValue(item) : item}</dd>`)}</dl>`;

export const bullets = (items: readonly string[]): Html =>
  html`<ul>${items.map((item) => html`<li>${asProse(item)}</li>`)}</ul>`;

/** Nothing, if the list is empty. */
export const titledList = (title: string, items: readonly string[]): Html =>
  html`${items.length > 0 && html`<h3>${title}</h3>${bullets(items)}`}`;

export const badge = (tone: Check["result"] | "plain", text: string): Html =>
  html`<span class="badge ${tone}">${text}</span>`;

export const RESULT_WORDS = { ok: "passed", failed: "failed", unchecked: "not checked" };

export const checkList = (checks: readonly (Check & { name: string })[]): Html =>
  html`<ul class="checks">${checks.map(
    ({ name, result, why }) =>
      html`<li>${badge(result, RESULT_WORDS[result])}<span><strong>${name.replaceAll("_", " ")}</strong>${asProse(why)}</span></li>`,
  )}</ul>`;

const isoOf = (when: string | Date) => (typeof when === "string" ? when : when.toISOString());

export const time = (when: string | Date): Html =>
  html`<time datetime="${isoOf(when)}">${timeInWords(isoOf(when))}</time>`;

export const date = (when: string | Date): Html =>
  html`<time datetime="${isoOf(when)}">${dateInWords(isoOf(when))}</time>`;

/** On a phone each row becomes a card, in which a cell is labelled with its column's heading. */
export const table = (headings: readonly string[], rows: readonly (Html | string)[][]): Html => html`
  <table class="stacking">
    <thead><tr>${headings.map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
    <tbody>${rows.map((cells) => html`<tr>${cells.map((cell, i) => html`<td data-label="${headings[i]}"><div>${cell}</div></td>`)}</tr>`)}</tbody>
  </table>`;

/** One line for each part of a shell command, so that no flag is split from its value. */
export const command = (...parts: string[]): Html =>
  html`<pre tabindex="0">${parts.map((part, i) => html`${i > 0 && " \\\n  "}${asName(part)}`)}</pre>`;

export const SIMULATED_NOTICE = html`<p class="notice"><strong>Simulated chain.</strong> The blocks here are regtest blocks, not Bitcoin's. They prove nothing about time.</p>`;
