// What the record itself says.

import { html } from "hono/html";
import { type Answer, priceInWords, type RecordDescription } from "../../core/records/description.js";
import { PIN_NAMES, type Pin } from "../../core/records/format.js";
import type { Report } from "../../verify/report.js";
import { stepsInWords } from "../wording.js";
import { badge, definitions, table, time } from "./parts.js";
import { asName, asProse, asValue, type Html } from "./text.js";

const answerPart = ({ text, quotation }: Answer) =>
  html`${text && html`<p>${asProse(text)}</p>`}${quotation !== undefined && html`<blockquote>${asValue(quotation)}</blockquote>`}`;

/**
 * The questions that a lawyer asks first. A record cannot add a row here, and its free text appears only in quotations,
 * so no signed term can imitate the price.
 */
export const overview = (
  { answers, price, cautions = [] }: RecordDescription,
  more: { when?: Html; checked?: Html } = {},
): Html => html`
  <section class="overview" aria-label="Summary">
    <dl>
      <dt>Who</dt><dd>${answerPart(answers.who)}</dd>
      <dt>What</dt><dd>${answerPart(answers.what)}</dd>
      <dt>How much</dt><dd>${price && html`<p class="price">${priceInWords(price)}</p>`}${answerPart(answers.howMuch)}</dd>
      <dt>When</dt><dd>${answerPart(answers.when)}${more.when}</dd>
      ${cautions.length > 0 && html`<dt>Take care</dt><dd>${cautions.map((caution) => html`<p>${caution}</p>`)}</dd>`}
      ${more.checked && html`<dt>What was checked</dt><dd>${more.checked}</dd>`}
    </dl>
    <p class="faint">This summary is Chirograph's wording, and was not signed. Only the quotations are the record's own words.</p>
  </section>`;

const lifecycle = (events: RecordDescription["events"], signaturesHold: boolean) => html`
  <h2>Lifecycle</h2>
  <p class="faint">${signaturesHold ? "As the issuer attests it. The times are the issuer's own." : "As the file claims it. No event is known to come from the issuer."}</p>
  <ol class="timeline">${events.map(
    ({ state, at, text, rows }) =>
      html`<li class="${signaturesHold ? "done" : ""}"><strong>${state}</strong>${time(at)}: ${text}${definitions(rows)}</li>`,
  )}</ol>`;

export const contentPart = ({ events, sections }: RecordDescription, signaturesHold: boolean): Html => html`
  ${events.length > 0 && lifecycle(events, signaturesHold)}
  <h2>${signaturesHold ? "What was signed" : "What the file says"}</h2>
  ${sections.map(({ title, rows }) => html`<h3>${asName(title)}</h3>${definitions(rows)}`)}`;

/** Nothing, unless the report is of a deal file that has not failed. */
export function timelinePart(report: Report): Html {
  const steps = stepsInWords(report).map(
    ({ step, title, standing, isConfirmed, rows }) =>
      html`<li class="${isConfirmed ? "done" : ""}"><b>${step}. ${asName(title)}.</b> ${standing}${definitions(rows)}</li>`,
  );
  return html`${steps.length > 0 && html`<ol class="timeline">${steps}</ol>`}`;
}

/** `holder` is who would have the files, as in "this service". `linkTo` gives the download of one that it has. */
export function pinnedFilesPart(
  files: readonly (Pin & { held: boolean })[],
  holder: string,
  linkTo: (sha256: string) => string,
): Html {
  const rows = files.map(({ sha256, what, by, held }) => [
    html`The ${PIN_NAMES[what]} pinned by ${asName(by)}<br><code class="faint">${sha256}</code>`,
    held
      ? html`<span class="unbroken">${badge("ok", "held")} <a href="${linkTo(sha256)}" download="${sha256}">Download</a></span>`
      : badge("unchecked", "not held"),
  ]);
  return html`${
    rows.length > 0 &&
    html`<h2>Pinned files</h2>
      <p>The record names these files by their SHA-256 hashes. A file is held if ${holder} has a copy with that hash.
        Otherwise it can be read only if someone else has kept it.</p>
      ${table(["File", "Copy"], rows)}`
  }`;
}
