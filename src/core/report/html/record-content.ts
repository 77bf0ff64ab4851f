// What the record itself says.
import { html } from "hono/html";
import type { Receipt } from "../../records/receipt/shapes.js";
import { type AgreementContent, receiptContent, rowsOf } from "../content.js";
import { definitions, foreign, type Html, subsection } from "./parts.js";

export const termsPart = ({ terms }: AgreementContent): Html =>
  html`<h2>${terms.title}</h2>${definitions(terms.rows)}`;

export const partiesPart = ({ parties, rest }: AgreementContent): Html =>
  html`<h2>Parties</h2>${parties.map(subsection)}<h2>${rest.title}</h2>${definitions(rest.rows)}`;

export const receiptPart = (receipt: Receipt): Html => html`
  <h2>Lifecycle</h2>
  <p class="faint">As the issuer attests it. These times are the issuer's own.</p>
  <ol class="timeline">${receipt.events.map(
    ({ type, at, actor, detail, kid }) => html`<li class="done">
      <strong>${type}</strong>${at}, by the ${actor}; signed with the key <code>${foreign(kid)}</code>
      ${detail && Object.keys(detail).length > 0 && definitions(rowsOf(detail))}
    </li>`,
  )}</ol>
  <h2>The receipt</h2>
  ${receiptContent(receipt).map(subsection)}`;
