// The lower half of a record's page: how it was anchored, and how to check that without this service.

import { html } from "hono/html";
import type { StatusDocument } from "../../core/api/documents.js";
import { counted, thousands } from "../../core/base/display.js";
import { siblingSides } from "../../core/log/tree.js";
import { command, time } from "../../render/html/parts.js";
import { asName, type Html } from "../../render/html/text.js";
import { shellWord } from "../../render/terminal.js";
import type { RecordView } from "./record.js";

const [WIDTH, MIDDLE, BOX_WIDTH, BOX_HEIGHT, GAP, LEVEL_HEIGHT] = [340, 170, 250, 42, 20, 13];

interface Stop {
  title: string;
  detail: string;
  isReached: boolean;
  /** The hashes joined in on the way here: true for one that stands to the left. */
  siblings?: boolean[];
}

function stopsOf({ canonical_sha256, log, calendars = [], bitcoin }: StatusDocument): Stop[] {
  const chain = bitcoin?.network === "mainnet" ? "Bitcoin" : "Simulated";
  return [
    { title: "This record", detail: `${canonical_sha256.slice(0, 24)}…`, isReached: true },
    {
      title: log ? `Log entry ${thousands(log.index)}` : "Log entry",
      detail: "the record and its filing note",
      isReached: Boolean(log),
    },
    {
      title: "Signed checkpoint",
      detail: log ? `the root of ${counted(log.size, "entry", "entries")}` : "not yet",
      isReached: Boolean(log),
      siblings: log ? siblingSides(log.index, log.size) : [],
    },
    {
      title: "OpenTimestamps",
      detail: calendars.length > 0 ? counted(calendars.length, "calendar") : "not yet",
      isReached: calendars.length > 0,
    },
    {
      title: bitcoin ? `${chain} block ${bitcoin.height}` : "Block",
      detail: bitcoin ? `…${bitcoin.hash.slice(-24)}` : "not yet",
      isReached: Boolean(bitcoin),
    },
  ];
}

const siblingAt = (y: number, isLeft: boolean) => {
  const x = MIDDLE + (isLeft ? -44 : 44);
  return html`<line x1="${x}" y1="${y - 8}" x2="${MIDDLE}" y2="${y}"/><circle cx="${x}" cy="${y - 8}" r="4"/>`;
};

/** The record's own path: each side branch is one real hash of its inclusion proof. */
function pathDrawing(status: StatusDocument): Html {
  const stops = stopsOf(status);
  let bottom = 1;
  const shapes = stops.map(({ title, detail, isReached, siblings = [] }, i) => {
    const from = bottom;
    const top = i === 0 ? from : from + GAP + siblings.length * LEVEL_HEIGHT;
    bottom = top + BOX_HEIGHT;
    return html`
      ${siblings.map((isLeft, level) => siblingAt(from + GAP + level * LEVEL_HEIGHT, isLeft))}
      <line class="${isReached ? "spine" : "awaited"}" x1="${MIDDLE}" y1="${from}" x2="${MIDDLE}" y2="${top}"/>
      <rect class="${isReached ? "" : "awaited"}" x="${MIDDLE - BOX_WIDTH / 2}" y="${top}" width="${BOX_WIDTH}" height="${BOX_HEIGHT}" rx="4"/>
      <text x="${MIDDLE}" y="${top + 18}">${title}</text><text class="aside" x="${MIDDLE}" y="${top + 34}">${detail}</text>`;
  });
  const description = stops.map(({ title, detail }) => `${title}: ${detail}`).join("; ");
  return html`<figure>
    <svg viewBox="0 0 ${WIDTH} ${bottom + 1}" role="img" aria-label="${description}">${shapes}</svg>
    <figcaption class="faint">Each step hashes the one above it. A side branch is a hash of other entries in the log.</figcaption>
  </figure>`;
}

const doneStep = (name: string, text: Html) => html`<li class="done"><strong>${name}</strong>${text}</li>`;
const awaitedStep = (name: string, text: string) =>
  html`<li><strong>Not ${name} yet</strong><span class="faint">${text}</span></li>`;

export function fromFilingToBlock({ status, cosigners, isSimulated }: RecordView): Html {
  const { filed_at, log, calendars = [], bitcoin } = status;
  const steps = [
    doneStep("filed", html`${time(filed_at)}, by this service's clock.`),
    log
      ? doneStep("sealed", html`As entry ${thousands(log.index)} of the log, under a signed checkpoint.`)
      : awaitedStep("sealed", "It is waiting for the log's next checkpoint."),
    cosigners.length > 0 &&
      doneStep(
        "cosigned",
        html`${cosigners.map(({ name, at }) => html`${asName(name)}, on ${time(at)}.<br>`)}`,
      ),
    calendars.length > 0
      ? doneStep("stamped", html`${calendars.map(({ url, state }) => html`${asName(url)} (${state})<br>`)}`)
      : awaitedStep("stamped", "It is waiting to be sent to a timestamp calendar."),
    bitcoin
      ? doneStep(
          "anchored",
          html`In ${isSimulated ? "simulated" : "Bitcoin"} block ${bitcoin.height}, dated ${time(bitcoin.time)}.<br><code>${bitcoin.hash}</code>`,
        )
      : awaitedStep(
          "anchored",
          "A block usually takes a few hours. Until then, only this service's clock dates it.",
        ),
  ];
  return html`<h2>From filing to block</h2><div class="columns"><ol class="timeline">${steps}</ol>${pathDrawing(status)}</div>`;
}

function downloads({ root, status, record }: RecordView): Html {
  const { kind, canonical_sha256: address, log, calendars = [] } = status;
  const server = new URL("..", status.url).href.replace(/\/$/, "");
  const link = (ending: string, name: string, what: string) =>
    html`<li><a href="${root}/${kind}/${address}${ending}" download>${name}</a>: ${what}</li>`;
  const bundle = status.pinned?.some(({ held }) => held)
    ? link(
        ".bundle.json?pinned=1",
        "The bundle",
        "the record, its evidence and the pinned files that are held.",
      )
    : link(".bundle.json", "The bundle", "the record and its evidence, in one file.");
  return html`<ul>
    ${record && log && bundle}
    ${!record && html`<li>A holder of the record gets its bundle with ${command("chirograph fetch FILE", `--server ${shellWord(server)}`)}</li>`}
    ${!log && html`<li>The bundle is ready once the record is sealed.</li>`}
    ${record && link(".json", "The record", "its exact bytes.")}
    ${calendars.length > 0 && link(".json.ots", "The .ots proof", "its timestamp alone, for any OpenTimestamps client.")}
  </ul>`;
}

export function checkItYourself(view: RecordView): Html {
  const { root, status, logKey } = view;
  const { canonical_sha256: address, bitcoin } = status;
  const block = bitcoin ? [`--block ${bitcoin.height}:HASH`] : [];
  return html`
    <h2 id="check">Check it yourself</h2>
    <p>This page is only this service's statement. The bundle is the evidence, and it can be checked without the service.</p>
    <p class="print-only">The files are at <code>${status.url}</code></p>
    ${downloads(view)}
    <p><strong>In a browser,</strong> give the bundle to <a href="${root}/verify">the verifier</a>, with the log key below.
      There is nothing to install, and nothing is uploaded.</p>
    <p><strong>In a terminal,</strong> use the <code>chirograph</code> command, which is open source and needs Node.js 20.19 or later.
      To get it, run <code class="unbroken">npm install -g PACKAGE</code>, where PACKAGE is a release's
      <code>.tgz</code> file. This service's operator can give you one.</p>
    ${command("chirograph verify", `${address}.bundle.json`, `--log-key ${shellWord(logKey)}`, ...block)}
    ${bitcoin && html`<p>For HASH, look up block ${bitcoin.height} in a source that you trust, such as your own Bitcoin node or a block explorer.</p>`}`;
}
