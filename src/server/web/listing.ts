// The list of public records, and the form that looks one up.

import { html } from "hono/html";
import type { Listing } from "../../core/api/documents.js";
import { priceInWords, type RecordDescription } from "../../core/records/description.js";
import type { Kind } from "../../core/records/format.js";
import type { Page } from "../../render/html/layout.js";
import { badge, date, SIMULATED_NOTICE, table } from "../../render/html/parts.js";
import { asName, asProse, excerpt, type Html } from "../../render/html/text.js";

export interface ListingView {
  records: (Listing["agreements"][number] & {
    kind: Kind;
    description?: RecordDescription;
    isSimulated: boolean;
  })[];
  next: Listing["next"];
}

export const lookUpForm = (root: string, query = ""): Html => html`
  <form action="${root}/records" role="search">
    <label for="q">Find a record <span class="faint">Paste its address, its signing hash or its URL. A party's domain lists that party's public records.</span></label>
    <div class="row"><input id="q" name="q" value="${query}" autocapitalize="off" spellcheck="false"><button class="primary">Look up</button></div>
  </form>`;

export const recordsTable = ({ records }: ListingView, root: string): Html =>
  records.length === 0
    ? html`<p>No public record was found. A record is listed only if both parties signed it as public; any other can be found only by its hash.</p>`
    : table(
        ["Record", "Amount", "Filed", "Status"],
        records.map(({ kind, canonical_sha256, parties, description, filed_at, status, isSimulated }) => [
          html`<a href="${root}/${kind}/${canonical_sha256}">${asName(parties.join(" and "))}</a><div>${asProse(excerpt(description?.subject ?? ""))}</div>`,
          description?.price
            ? html`<span class="amount">${priceInWords(description.price)}</span>`
            : "See the terms",
          date(filed_at),
          status === "anchored" ? anchoredBadge(isSimulated) : badge("unchecked", "pending"),
        ]),
      );

export const anchoredBadge = (isSimulated: boolean): Html =>
  isSimulated ? badge("unchecked", "anchored (simulated)") : badge("ok", "anchored");

export interface Search {
  /** As it was typed. */
  query: string;
  /** The party whose records are listed. */
  domain?: string;
  /** The domain that was asked for, if it has no records and a related one is listed instead. */
  insteadOf?: string;
  /** The related domains that have records too, such as its subdomains. */
  seeAlso?: string[];
}

export function recordsPage(root: string, search: Search, listing: ListingView, isSimulated: boolean): Page {
  const { query, domain = "", insteadOf, seeAlso = [] } = search;
  const older = listing.next && `${root}/records?${new URLSearchParams({ q: domain, cursor: listing.next })}`;
  const body = html`
    <h1>Public records${domain && ` of ${domain}`}</h1>
    ${(isSimulated || listing.records.some((record) => record.isSimulated)) && SIMULATED_NOTICE}
    ${lookUpForm(root, query)}
    ${domain.includes("xn--") && html`<p>Records spell an international name in ASCII (Punycode), so that no name can pass for another.</p>`}
    ${insteadOf && html`<p class="notice">No public record names ${insteadOf}. These are the records of ${domain}.</p>`}
    ${seeAlso.length > 0 && html`<p class="notice">There are also public records of ${seeAlso.map((name, i) => html`${i > 0 && ", "}<a href="${root}/records?q=${name}">${name}</a>`)}.</p>`}
    ${recordsTable(listing, root)}
    ${older && html`<p><a class="more" href="${older}" rel="next">Older records</a></p>`}`;
  return { title: "Public records", body };
}
