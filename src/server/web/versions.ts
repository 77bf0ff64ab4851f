// The other filed versions of a record that grows, such as a receipt.

import { html } from "hono/html";
import { counted } from "../../core/base/display.js";
import { badge, table, time } from "../../render/html/parts.js";
import type { Html } from "../../render/html/text.js";
import type { RecordView, StoredRecord } from "./record.js";

/** Its standing is among all filed versions, also those that are erased or not shown. */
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
export function standingOf({ status: { state, superseded_by = [], conflicts_with = [] } }: RecordView): Html {
  if (conflicts_with.length > 0) return badge("failed", "contradicted");
  if (superseded_by.length > 0) return badge("unchecked", "superseded");
  return html`${state && badge(state === "expired" ? "unchecked" : "ok", state)}`;
}

export function versionsPart({ root, status, record, otherVersions }: RecordView): Html {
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
