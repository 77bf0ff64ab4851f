// A filed record's page. It opens with what a lawyer asks; the signed text and the evidence follow.

import { html } from "hono/html";
import type { StatusDocument } from "../../core/api/documents.js";
import { type Check, failed, ok, unchecked } from "../../core/base/checks.js";
import { counted, thousands } from "../../core/base/display.js";
import { readJson } from "../../core/base/json.js";
import { type Walk, walkInWords } from "../../core/conduct/walk.js";
import { type RecordDescription, timeInWords } from "../../core/records/description.js";
import { findingsIn, type Kind, passes, type RecordFacts } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import type { Page } from "../../render/html/layout.js";
import {
  badge,
  bullets,
  checkList,
  SIMULATED_NOTICE,
  table,
  time,
  titledList,
} from "../../render/html/parts.js";
import { contentPart, overview, pinnedFilesPart } from "../../render/html/record-content.js";
import { asName, type Html } from "../../render/html/text.js";
import { checkItYourself, fromFilingToBlock } from "./evidence.js";
import { anchoredBadge } from "./listing.js";

export interface StoredRecord {
  facts: RecordFacts;
  description: RecordDescription;
}

/** Reads a record that was checked when it was filed. Undefined if there is no text to read, as after an erasure. */
export function readStoredRecord(kind: Kind, text: string | Uint8Array): StoredRecord | undefined {
  const format = formatOf(kind);
  const reading = readJson(text);
  const { facts } = format.read(reading, {});
  const description = facts && format.describe(reading);
  return description && { facts, description };
}

export interface RecordView {
  root: string;
  status: StatusDocument & { filed_at: string };
  /** Undefined if the record is private. */
  record: StoredRecord | undefined;
  /** Those that extend or contradict it. */
  otherVersions: Version[];
  /** The key that signed its checkpoint. */
  logKey: string;
  /** The witnesses of a checkpoint that holds it. Empty until one has a quorum. */
  cosigners: { name: string; at: Date }[];
  /** The pinned conduct records that are walks, if they are held. */
  walks: { party: string; walk: Walk }[];
  isSimulated: boolean;
}

/** A version of a record that grows, such as a receipt. Its standing is among all that were filed, shown or not. */
export interface Version {
  address: string;
  /** Undefined if it was erased. */
  record: StoredRecord | undefined;
  isSuperseded: boolean;
  isContradicted: boolean;
}

function markOf({ isSuperseded, isContradicted }: Version): Html {
  if (isSuperseded) return badge("plain", "superseded");
  return isContradicted ? badge("failed", "contradicted") : badge("ok", "latest");
}

/** A version that others extend has no present state: it would seem to expire, although a later one was redeemed. */
function standingOf({ status: { state, superseded_by = [], conflicts_with = [] } }: RecordView): Html {
  if (conflicts_with.length > 0) return badge("failed", "contradicted");
  if (superseded_by.length > 0) return badge("unchecked", "superseded");
  return html`${state && badge(state === "expired" ? "unchecked" : "ok", state)}`;
}

function versionsPart({ root, status, record, otherVersions }: RecordView): Html {
  const { kind, superseded_by = [], conflicts_with = [] } = status;
  if (!record || superseded_by.length + conflicts_with.length === 0) return html``;
  const own = {
    address: status.canonical_sha256,
    record,
    isSuperseded: superseded_by.length > 0,
    isContradicted: conflicts_with.length > 0,
  };
  const versions = [...otherVersions, own];
  // The longest version is always among these, and a rival history anywhere in the series contradicts it.
  const isContradicted = versions.some((version) => version.isContradicted);
  const rows = versions.map((version) => {
    const { address } = version;
    const events = version.record?.description.events ?? [];
    const last = events.at(-1);
    const link = html`<a href="${root}/${kind}/${address}"><code>${address.slice(0, 12)}…</code></a>`;
    return [
      version === own ? "This version" : link,
      markOf(version),
      last ? `${last.state}, after ${counted(events.length, "event")}` : "Erased by the operator",
      last ? time(last.at) : "",
    ];
  });
  const unlisted = superseded_by.length + conflicts_with.length - otherVersions.length;
  return html`
    ${isContradicted && html`<p class="notice grave"><strong>Contradicted.</strong> The issuer has signed histories of this record that cannot both be true.</p>`}
    ${superseded_by.length > 0 && html`<p class="notice"><strong>Superseded.</strong> A later version with more events is on file. This page shows an earlier one.</p>`}
    ${table(["Version", "Standing", "State", "Last event"], rows)}
    ${unlisted > 0 && html`<p class="faint">Not shown: ${counted(unlisted, "more version")}.</p>`}`;
}

function checkOfTime({ status: { bitcoin }, isSimulated }: RecordView): Check {
  if (!bitcoin) return unchecked("It is not in a block yet.");
  return isSimulated
    ? unchecked(`It is in block ${bitcoin.height} of a simulated chain, which proves nothing about time.`)
    : ok(`Its timestamp proof leads to Bitcoin block ${bitcoin.height}.`);
}

function whatWasChecked(view: RecordView, passesToday: boolean): Html {
  const { log } = view.status;
  const domains =
    view.record?.facts.publishers.map(({ domain }) => domain).join(" and ") ?? "The parties' domains";
  const cosigners = view.cosigners.map(({ name }) => name).join(", ");
  const checks = {
    signatures: passesToday
      ? ok("Every signature holds, and the record follows its format's rules.")
      : failed("The record does not pass today's checks."),
    domains: passesToday
      ? ok(`The signing keys were served by ${domains} when it was filed.`)
      : unchecked("Keys tie a record to domains only if its signatures hold."),
    log: log
      ? ok(
          `It is entry ${thousands(log.index)} of this service's public log${cosigners && `, cosigned by ${cosigners}`}.`,
        )
      : unchecked("It is not in the log yet."),
    time: checkOfTime(view),
  };
  return html`${checkList(Object.entries(checks).map(([name, check]) => ({ name, ...check })))}
    <p class="faint">These are this service's own checks. You can <a href="#check">repeat them yourself</a>.</p>`;
}

function provenTime({ status: { filed_at, bitcoin }, isSimulated }: RecordView): Html {
  const proof =
    bitcoin && !isSimulated && ` Bitcoin shows that it existed by about ${timeInWords(bitcoin.time)}.`;
  return html`<p>This service filed it on ${time(filed_at)}.${proof}</p>`;
}

function pinnedFiles({ root, status, record }: RecordView): Html {
  const isHeld = (hash: string) =>
    status.pinned?.some(({ sha256, held }) => sha256 === hash && held) === true;
  const files = (record?.facts.pins ?? []).map((pin) => ({ ...pin, held: isHeld(pin.sha256) }));
  const linkTo = (sha256: string) => `${root}/${status.kind}/${status.canonical_sha256}/pinned/${sha256}`;
  return pinnedFilesPart(files, "this service", linkTo);
}

export function recordPage(view: RecordView): Page {
  const { status, record } = view;
  const { kind, canonical_sha256, bitcoin, report } = status;
  const { title: kindTitle, limits } = formatOf(kind);
  const title = record?.description.title ?? "A private record";
  const passesToday = !report || passes(report);
  const findings = report ? findingsIn(report).map(({ code, why }) => `${why} (${code})`) : [];
  const checked = whatWasChecked(view, passesToday);
  const opening = record
    ? overview(record.description, { when: provenTime(view), checked })
    : html`<p class="lede">Its parties did not publish it, so neither their names nor its terms are shown.</p>
        <h2>What was checked</h2>${checked}`;
  const body = html`
    <p class="kicker">${kindTitle}</p>
    <h1>${asName(title)}</h1>
    <p>${standingOf(view)} ${bitcoin ? anchoredBadge(view.isSimulated) : badge("unchecked", "filed, not anchored yet")}
      <code class="faint address">${canonical_sha256}</code></p>
    ${!passesToday && html`<p class="notice grave">This record does not pass today's checks. Do not rely on it.</p>`}
    ${view.isSimulated && SIMULATED_NOTICE}
    ${versionsPart(view)}
    ${opening}
    <h2>${limits.title}</h2>${bullets(limits.items)}
    ${findings.length > 0 && html`<h2>Worth knowing</h2>${bullets(findings)}`}
    ${record && contentPart(record.description, passesToday)}
    ${pinnedFiles(view)}
    ${view.walks.map(({ party, walk }) => titledList(`The walk that ${party} presented`, walkInWords(walk)))}
    ${fromFilingToBlock(view)}
    ${checkItYourself(view)}`;
  return { title, body };
}
