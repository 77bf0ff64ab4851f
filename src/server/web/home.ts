import { html } from "hono/html";
import type { Listing, ServiceDocument, StatusDocument } from "../../core/api/documents.js";
import { counted, thousands } from "../../core/base/display.js";
import type { Page } from "../../core/report/html/layout.js";
import {
  badge,
  definitions,
  foreign,
  type Html,
  SIMULATED_NOTICE,
  time,
} from "../../core/report/html/parts.js";

export interface BatchRow extends Pick<StatusDocument, "calendars" | "bitcoin"> {
  size: number;
  firstIndex: number;
  sealedAt: Date;
}

const lookUpForm = (root: string, query = "") => html`
  <form action="${root}/records" role="search">
    <label for="q">Find a record <span class="faint">by its address (64 hex digits), or public ones by a party's domain</span></label>
    <div class="row"><input id="q" name="q" value="${query}" autocapitalize="off" spellcheck="false"><button class="primary">Look up</button></div>
  </form>`;

function recordsTable(root: string, { agreements }: Listing): Html {
  if (agreements.length === 0)
    return html`<p class="faint">None. A record is listed only if both parties signed it as public.</p>`;
  return html`<table>
    <thead><tr><th scope="col">Parties</th><th scope="col" class="wide-only">Filed</th><th scope="col">Status</th></tr></thead>
    <tbody>${agreements.map(
      ({ canonical_sha256, parties, filed_at, status }) => html`<tr>
        <td><a href="${root}/agreement/${canonical_sha256}">${foreign(parties.join(" and "))}</a></td>
        <td class="wide-only">${time(filed_at)}</td>
        <td>${status === "anchored" ? badge("ok", "anchored") : badge("unchecked", "pending")}</td>
      </tr>`,
    )}</tbody>
  </table>`;
}

function anchoringOf({ bitcoin, calendars = [] }: BatchRow): Html {
  if (bitcoin)
    return html`${badge("ok", "anchored")} ${bitcoin.network === "mainnet" ? "" : "simulated "}block ${bitcoin.height}`;
  return calendars.length > 0
    ? html`${badge("unchecked", "stamped")} waiting for a block`
    : html`${badge("unchecked", "sealed")} waiting for a calendar`;
}

function batchesTable(batches: BatchRow[]): Html {
  if (batches.length === 0) return html`<p class="faint">Nothing has been sealed yet.</p>`;
  return html`<table>
    <thead><tr><th scope="col">Log size</th><th scope="col">Added</th><th scope="col" class="wide-only">Sealed</th><th scope="col">Anchoring</th></tr></thead>
    <tbody>${batches.map(
      (batch) => html`<tr>
        <td>${thousands(batch.size)}</td><td>${thousands(batch.size - batch.firstIndex)}</td>
        <td class="wide-only">${time(batch.sealedAt)}</td><td>${anchoringOf(batch)}</td>
      </tr>`,
    )}</tbody>
  </table>`;
}

export function homePage(
  root: string,
  service: ServiceDocument,
  batches: BatchRow[],
  listing: Listing,
): Page {
  const isSimulated =
    service.network !== "mainnet" || batches.some(({ bitcoin }) => bitcoin && bitcoin.network !== "mainnet");
  const body = html`
    <h1>A third copy of what two agents signed</h1>
    <p class="lede">This service checks a co-signed agreement or a Symbolon receipt, files it in a public log, and anchors the log
      to Bitcoin. Years later, an auditor can check the record without trusting us.</p>
    ${isSimulated && SIMULATED_NOTICE}
    ${lookUpForm(root)}
    <div class="columns">
      <section><h2>What it does</h2><ul>
        <li>Checks that both signatures cover the same bytes.</li>
        <li>Records which keys the parties' domains served.</li>
        <li>Proves that the record existed by a given block.</li>
      </ul></section>
      <section><h2>What it does not do</h2><ul>
        <li>Judge the terms, or declare a contract.</li>
        <li>Hold funds, or show that anyone paid or performed.</li>
        <li>Charge by outcome.</li>
      </ul></section>
    </div>
    <h2>The log</h2>
    ${definitions([
      [
        "Size",
        html`${counted(batches[0]?.size ?? 0, "entry", "entries")} (<a href="${root}/log/checkpoint">signed checkpoint</a>)`,
      ],
      ["Key (keep a copy)", html`<code>${foreign(service.log_key)}</code>`],
    ])}
    <h3>Latest batches</h3>
    ${batchesTable(batches)}
    <h2>Public records</h2>
    ${recordsTable(root, listing)}
    ${listing.next && html`<p><a href="${root}/records">All public records</a></p>`}`;
  return { title: "Home", body };
}

export function recordsPage(root: string, query: string, listing: Listing): Page {
  const older = listing.next && `${root}/records?${new URLSearchParams({ q: query, cursor: listing.next })}`;
  const body = html`
    <h1>Public records${query && html` of ${foreign(query)}`}</h1>
    ${lookUpForm(root, query)}
    ${recordsTable(root, listing)}
    ${older && html`<p><a href="${older}" rel="next">Older records</a></p>`}`;
  return { title: "Public records", body };
}

const ERROR_TITLES: Record<number, string> = {
  400: "That cannot be looked up",
  403: "This record is private",
  404: "Nothing is on file here",
};

export function errorPage(root: string, status: number, code: string, why: string): Page {
  const title = code.endsWith("_yet")
    ? "Not ready yet"
    : (ERROR_TITLES[status] ?? "The service cannot answer now");
  const body = html`
    <h1>${title}</h1>
    <p class="lede">${foreign(why)}</p>
    ${code === "not_found" && html`<p>That says nothing about whether such a record was signed. It may be filed elsewhere, or here under another address: the same agreement with its signatures in another order has another hash.</p>`}
    ${status < 500 && lookUpForm(root)}`;
  return { title, body };
}
