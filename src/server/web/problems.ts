// What a browser sees in place of a record: an error, or a record that is not filed.

import { html } from "hono/html";
import type { StatusDocument } from "../../core/api/documents.js";
import type { Page } from "../../render/html/layout.js";
import { definitions, time } from "../../render/html/parts.js";
import { asProse, type Html } from "../../render/html/text.js";
import { lookUpForm } from "./listing.js";

export interface Problem {
  status: number;
  code: string;
  message: string;
}

const NOT_READY = { title: "Not ready yet" };
const BY_CODE: Record<string, { title: string; advice?: string }> = {
  bad_request: { title: "That cannot be looked up" },
  private: { title: "This record is private" },
  not_sealed_yet: NOT_READY,
  not_stamped_yet: NOT_READY,
  not_found: {
    title: "Nothing is on file here",
    advice:
      "That does not show that no such record was signed. It may be filed elsewhere, or here under another hash: a copy that was indented, or has its signatures in another order, has another hash. An agreement's signing hash is the same for all its copies.",
  },
  erased: {
    title: "This record was erased",
    advice: "Its entry is still in the log, and a bundle that was downloaded earlier still verifies.",
  },
};

/** `query` is what the visitor typed, which stays in the form so that they can correct it. */
export function errorPage(root: string, { status, code, message }: Problem, query?: string): Page {
  const isOutage = status >= 500;
  const { title, advice } = BY_CODE[code] ?? {
    title: isOutage ? "The service cannot answer now" : "That cannot be shown",
  };
  const body = html`
    <h1>${title}</h1>
    <p class="lede">${asProse(message)}</p>
    ${advice && html`<p>${advice}</p>`}
    ${isOutage && html`<p>This says nothing about any record. If you hold a bundle, <a href="${root}/verify">the verifier</a> still works: it needs no database.</p>`}
    ${(!isOutage || query) && lookUpForm(root, query)}`;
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
