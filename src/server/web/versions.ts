// The other filed versions of a record that grows, such as a receipt.
import { html } from "hono/html";
import { counted } from "../../core/base/display.js";
import { toHex } from "../../core/base/encoding.js";
import { badge, table, time } from "../../render/html/parts.js";
import type { Html } from "../../render/html/text.js";
import type { RecordView } from "./record.js";
import type { StoredRecord } from "./stored-record.js";

const lastEventOf = (record: StoredRecord | undefined) => record?.description.events.at(-1);
const historyOf = ({ facts }: StoredRecord) => toHex(facts.version?.history ?? new Uint8Array());

/** A version that others extend has no present state: it would seem to expire, although a later one was redeemed. */
export function standingOf({ status: { state, superseded_by = [], conflicts_with = [] } }: RecordView): Html {
  if (conflicts_with.length > 0) return badge("failed", "contradicted");
  if (superseded_by.length > 0) return badge("unchecked", "superseded");
  return html`${state && badge(state === "expired" ? "unchecked" : "ok", state)}`;
}

export function versionsPart({ root, status, record, otherVersions }: RecordView): Html {
  const { kind, superseded_by = [], conflicts_with = [] } = status;
  if (!record || superseded_by.length + conflicts_with.length === 0) return html``;
  const versions = [...otherVersions, record].map((version) => ({ ...version, history: historyOf(version) }));
  // If more than one version is extended by no other, the issuer has signed rival histories, and none is the latest.
  const ends = versions.filter(
    (one) => !versions.some((other) => other !== one && other.history.startsWith(one.history)),
  );
  const isContradicted = conflicts_with.length > 0 || ends.length > 1;
  const markOf = (version: (typeof versions)[number]) => {
    if (!ends.includes(version)) return badge("plain", "superseded");
    return isContradicted ? badge("failed", "contradicted") : badge("ok", "latest");
  };
  const rows = versions.map((version) => {
    const { address } = version.facts;
    const { state = "", at = "" } = lastEventOf(version) ?? {};
    const link = html`<a href="${root}/${kind}/${address}"><code>${address.slice(0, 12)}…</code></a>`;
    return [
      address === status.canonical_sha256 ? "This version" : link,
      markOf(version),
      `${state}, after ${counted(version.description.events.length, "event")}`,
      time(at),
    ];
  });
  const unlisted = superseded_by.length + conflicts_with.length - otherVersions.length;
  return html`
    ${isContradicted && html`<p class="notice grave"><strong>Contradicted.</strong> The issuer has signed histories of this record that cannot both be true.</p>`}
    ${superseded_by.length > 0 && html`<p class="notice"><strong>Superseded.</strong> A later version with more events is on file. This page shows an earlier one.</p>`}
    ${table(["Version", "Standing", "State", "Last event"], rows)}
    ${unlisted > 0 && html`<p class="faint">Not shown: ${counted(unlisted, "more version")}.</p>`}`;
}
