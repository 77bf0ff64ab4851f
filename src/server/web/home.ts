import { html } from "hono/html";
import type { StatusDocument } from "../../core/api/documents.js";
import { counted, thousands } from "../../core/base/display.js";
import type { Page } from "../../render/html/layout.js";
import { badge, definitions, SIMULATED_NOTICE, table, time } from "../../render/html/parts.js";
import { asName, type Html } from "../../render/html/text.js";
import { anchoredBadge, type ListingView, lookUpForm, recordsTable } from "./listing.js";

interface BatchRow extends Pick<StatusDocument, "calendars" | "bitcoin"> {
  size: number;
  firstIndex: number;
  sealedAt: Date;
}

export interface HomeView {
  root: string;
  logKey: string;
  logSize: number;
  isSimulated: boolean;
  batches: BatchRow[];
  listing: ListingView;
}

function anchoringOf({ bitcoin, calendars = [] }: BatchRow): Html {
  if (bitcoin) return html`${anchoredBadge(bitcoin.network !== "mainnet")} block ${bitcoin.height}`;
  return calendars.length > 0
    ? html`${badge("unchecked", "stamped")} waiting for a block`
    : html`${badge("unchecked", "sealed")} waiting for a calendar`;
}

const batchesTable = (batches: BatchRow[]) =>
  batches.length === 0
    ? html`<p>No batch has been made yet.</p>`
    : table(
        ["Made", "Records", "Log size", "Anchoring"],
        batches.map((batch) => [
          time(batch.sealedAt),
          thousands(batch.size - batch.firstIndex),
          thousands(batch.size),
          anchoringOf(batch),
        ]),
      );

export function homePage({ root, logKey, logSize, isSimulated, batches, listing }: HomeView): Page {
  const hasSimulatedBlock = batches.some(({ bitcoin }) => bitcoin && bitcoin.network !== "mainnet");
  const body = html`
    <h1>A third copy of what two agents signed</h1>
    <p class="lede">This service checks a co-signed agreement or a Symbolon receipt, files it in a public log, and anchors the log
      to Bitcoin. Years later, an auditor can check the record without trusting us.</p>
    ${(isSimulated || hasSimulatedBlock) && SIMULATED_NOTICE}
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
    <h2>Public records</h2>
    ${recordsTable(listing, root)}
    ${listing.next && html`<p><a class="more" href="${root}/records">All public records</a></p>`}
    <h2>The log</h2>
    ${definitions([
      [
        "Size",
        html`${counted(logSize, "entry", "entries")} (<a href="${root}/log/checkpoint">signed checkpoint</a>)`,
      ],
      [
        "Key (keep a copy)",
        html`<code>${asName(logKey)}</code> (<a href="${root}/log/keys">all its keys</a>)`,
      ],
    ])}
    <h3>Latest batches</h3>
    ${batchesTable(batches)}`;
  return { title: "Home", body };
}
