import { html } from "hono/html";
import type { StatusDocument } from "../../core/api/documents.js";
import { readJson } from "../../core/base/json.js";
import { sentencesOf } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import { verifyCommand } from "../../core/report/commands.js";
import type { Page } from "../../core/report/html/layout.js";
import {
  badge,
  bullets,
  definitions,
  foreign,
  type Html,
  SIMULATED_NOTICE,
  time,
} from "../../core/report/html/parts.js";
import { contentPart } from "../../core/report/html/record-content.js";
import { pathDrawing } from "./path-drawing.js";

export interface RecordView {
  root: string;
  status: StatusDocument;
  filedAt: string;
  sealedAt: Date | undefined;
  logKey: string;
  isSimulated: boolean;
}

function timeline({ status: { log, calendars = [], bitcoin }, filedAt, sealedAt }: RecordView): Html {
  const step = (name: string, done: Html | undefined, awaited: string) =>
    done
      ? html`<li class="done"><strong>${name}</strong>${done}</li>`
      : html`<li><strong>Not ${name.toLowerCase()} yet</strong><span class="faint">${awaited}</span></li>`;
  const sealed = log && sealedAt ? html`${time(sealedAt)}, as entry ${log.index} of the log.` : undefined;
  const stamped =
    calendars.length > 0
      ? html`${calendars.map(({ url, state }) => html`${foreign(url)} (${state})<br>`)}`
      : undefined;
  const anchored = bitcoin
    ? html`It existed by ${bitcoin.network === "mainnet" ? "" : "simulated "}block ${bitcoin.height}, about ${time(bitcoin.time)}.<br><code>${bitcoin.hash}</code>`
    : undefined;
  return html`<ol class="timeline">
    ${step("Filed", html`${time(filedAt)}, by this service's clock.`, "")}
    ${step("Sealed", sealed, "It is waiting for the log's next checkpoint.")}
    ${step("Stamped", stamped, "It is waiting to be sent to a timestamp calendar.")}
    ${step("Anchored", anchored, "A block usually takes a few hours. Until then, only this service's clock dates it.")}
  </ol>`;
}

function downloads({ root, status, logKey }: RecordView): Html {
  const { kind, canonical_sha256: address, log, calendars = [], bitcoin } = status;
  const isOpen = status.record_canonical !== undefined;
  const link = (ending: string, name: string, what: string) =>
    html`<li><a href="${root}/${kind}/${address}${ending}" download>${name}</a>: ${what}</li>`;
  const block = bitcoin ? `--block ${bitcoin.height}:HASH` : "";
  return html`
    <h2>Check it yourself</h2>
    <p>This page is only this service's statement. The bundle is the evidence, and it can be checked without the service.</p>
    <p class="print-only">The files are at <code>${status.url}</code></p>
    <ul>
      ${isOpen && log && link(".bundle.json", "The bundle", "the record, the filing note, the log's proof and the block's header.")}
      ${isOpen && link(".json", "The record", "its exact bytes.")}
      ${calendars.length > 0 && link(".json.ots", "The .ots proof", "for any OpenTimestamps client.")}
      ${!isOpen && html`<li>A holder of the record gets the bundle with <code>chirograph fetch RECORD-FILE</code>.</li>`}
      ${!log && html`<li>The bundle is ready once the record is sealed.</li>`}
    </ul>
    <pre>${foreign(verifyCommand(`${address}.bundle.json`, logKey, block))}</pre>
    <p>${bitcoin && html`For HASH, look up block ${bitcoin.height} in a source that you trust. `}Or use <a href="${root}/verify">the verifier in your browser</a>.</p>`;
}

function versions({ root, status: { superseded_by = [], conflicts_with = [] } }: RecordView): Html {
  const links = (addresses: string[]) =>
    html`<ul>${addresses.map((address) => html`<li><a href="${root}/receipt/${address}"><code>${address}</code></a></li>`)}</ul>`;
  return html`
    ${conflicts_with.length > 0 && html`<div class="notice grave"><strong>Contradicted.</strong> The issuer also signed another history of this receipt:${links(conflicts_with)}</div>`}
    ${superseded_by.length > 0 && html`<div class="notice"><strong>Superseded.</strong> A later version with more events is on file:${links(superseded_by)}</div>`}`;
}

interface Content {
  title: string;
  before: Html;
  after?: Html;
}

function contentOf(view: RecordView): Content {
  const { kind, record_canonical: text, report } = view.status;
  const { describe, limits } = formatOf(kind);
  const findings = report && "findings" in report ? sentencesOf(report.findings) : [];
  const after = html`${findings.length > 0 && html`<h2>Findings</h2>${bullets(findings)}`}<h2>${limits.title}</h2>${bullets(limits.items)}`;
  const description = text === undefined ? undefined : describe(readJson(text));
  if (description)
    return { title: description.title, before: html`${versions(view)}${contentPart(description)}`, after };
  const before = html`<p class="lede">Its parties did not publish it, so neither their names nor its terms are shown. Its anchoring is public.</p>`;
  return { title: "A private record", before, after };
}

export function recordPage(view: RecordView): Page {
  const { kind, canonical_sha256, bitcoin, state, report, superseded_by, conflicts_with } = view.status;
  const isStanding = state !== "expired" && !superseded_by?.length && !conflicts_with?.length;
  const { title, before, after } = contentOf(view);
  const fails = report && !["accepted", "valid"].includes(report.verdict);
  const body = html`
    <p class="kicker">${formatOf(kind).title}</p>
    <h1>${foreign(title)}</h1>
    <p>${bitcoin ? badge("ok", "anchored") : badge("unchecked", "filed, not anchored yet")} ${state && badge(isStanding ? "ok" : "unchecked", state)}
      <code class="faint">${canonical_sha256}</code></p>
    ${fails && html`<p class="notice grave">This record does not pass today's checks. Do not rely on it.</p>`}
    ${(bitcoin ? bitcoin.network !== "mainnet" : view.isSimulated) && SIMULATED_NOTICE}
    ${before}
    <h2>From filing to block</h2>
    <div class="columns">${timeline(view)}${pathDrawing(view.status)}</div>
    ${after}
    ${downloads(view)}`;
  return { title, body };
}

const PARKED: Record<string, [title: string, meaning: string]> = {
  waiting_for_key: [
    "Waiting for a key",
    "A party's key could not be fetched. The service keeps trying by itself.",
  ],
  expired: [
    "Never filed",
    "A party's key could not be fetched in time. The record was not judged, and can be sent again.",
  ],
  refused: ["Refused", "Once the keys could be fetched, the record did not pass its checks."],
  duplicate: ["Already on file", "The same agreement was filed first under another address."],
};

export function parkedPage(root: string, status: StatusDocument): Page {
  const [title, meaning] = PARKED[status.status] ?? [status.status, ""];
  const { duplicate_of: first, codes = [] } = status;
  const times = Object.entries({
    Received: status.parked_at,
    "Next try": status.next_try_at,
    "Tried until": status.expires_at,
    Ended: status.ended_at,
  });
  const rows = times.flatMap(([label, when]): [string, Html][] => (when ? [[label, time(when)]] : []));
  if (codes.length > 0) rows.push(["Codes", html`<code>${codes.join(", ")}</code>`]);
  if (first)
    rows.push(["Filed as", html`<a href="${root}/${status.kind}/${first}"><code>${first}</code></a>`]);
  const body = html`
    <p class="kicker">Not filed</p>
    <h1>${title}</h1>
    <p class="lede">${meaning}</p>
    ${definitions([["Address", status.canonical_sha256], ...rows])}
    <p>The service has not confirmed who signed this record, so it shows no names or content. This page is not evidence.</p>`;
  return { title, body };
}
