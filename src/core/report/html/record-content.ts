// What the record itself says.
import { html } from "hono/html";
import type { RecordDescription } from "../../records/description.js";
import { definitions, foreign, type Html, subsection } from "./parts.js";

const lifecycle = (events: RecordDescription["events"]) => html`
  <h2>Lifecycle</h2>
  <p class="faint">As the issuer attests it. These times are the issuer's own.</p>
  <ol class="timeline">${events.map(
    ({ title, text, rows }) =>
      html`<li class="done"><strong>${title}</strong>${foreign(text)}${rows.length > 0 && definitions(rows)}</li>`,
  )}</ol>`;

export const contentPart = ({ events, sections }: RecordDescription): Html =>
  html`${events.length > 0 && lifecycle(events)}<h2>What was signed</h2>${sections.map(subsection)}`;
