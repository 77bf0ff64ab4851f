// The MCP tools that only read: a party's deals and budget, and another party's conduct record.
import * as v from "valibot";
import { AnyString, Count, closedObject, described, oneOf } from "../../core/base/shape.js";
import { Notice, optional, type Toolbox, untrusted } from "../../mcp/toolbox.js";
import type { Deal } from "../deal.js";
import type { Offered } from "../exchange/proposal.js";
import { DEAL_STATES } from "../ledger/entry.js";
import type { Party } from "../party.js";
import { unlessAborted } from "../waiting.js";
import {
  brief,
  clipped,
  DealName,
  DealSummary,
  OfferSummary,
  offerInWords,
  offerSummary,
  StatementSummary,
  statementSummary,
  summaryOf,
} from "./results.js";

const SHOWN = { deals: 5, offers: 4, statements: 3 };
const MOST_DEALS = 50;
const FEED_SECONDS = 8;

const Warning = optional(
  v.string(),
  "Set if the recorder could not be asked, so that this may be out of date.",
);
const Day = (what: string) => optional(AnyString, `The ${what} UTC day, such as 2027-01-04.`);

export function addLedgerTools(toolbox: Toolbox, party: Party): void {
  const { domain } = party;

  /** A failure here would be only an event, which the model never sees. */
  async function warning(): Promise<{ warning?: string }> {
    const deadline = AbortSignal.timeout(FEED_SECONDS * 1000);
    const found = await unlessAborted(party.sync({ bundles: false }), deadline).catch(() => undefined);
    if (!found) return { warning: "The recorder's feed could not be read, so this may be out of date." };
    const warning = `Something was filed under ${domain} that this ledger never signed. Tell your owner to run \`chirograph deal sync\`.`;
    return found.unknown_filings.length > 0 ? { warning } : {};
  }

  toolbox.add({
    name: "list_deals",
    title: "List deals",
    effect: "reads",
    description: `List the deals of ${domain}, newest first: what was bought or sold, and what is open. The state awaiting_decision finds every offer and amendment that waits for your answer.`,
    input: closedObject({
      state: v.optional(oneOf(...DEAL_STATES)),
      counterparty: optional(AnyString, "A domain."),
      since: Day("first"),
      until: Day("last"),
      limit: optional(
        v.pipe(Count, v.minValue(1), v.maxValue(MOST_DEALS)),
        `Up to ${SHOWN.deals} by default.`,
      ),
      offset: optional(Count, "How many to skip."),
    }),
    output: v.object({
      notice: Notice,
      warning: Warning,
      deals: v.array(DealSummary),
      next_offset: optional(v.number(), "Set if there are more."),
    }),
    async run({ limit, offset = 0, ...filter }) {
      const most = offset + (limit ?? SHOWN.deals);
      const [warned, deals] = await Promise.all([warning(), party.deals({ ...filter, limit: most + 1 })]);
      const page = (end: number, scale: number) => ({
        ...untrusted("deals"),
        ...warned,
        deals: deals.slice(offset, end).map((deal) => summaryOf(domain, deal, scale)),
        next_offset: deals.length > end ? end : undefined,
      });
      return limit ? page(most, 1) : brief((scale) => page(offset + scaled(SHOWN.deals, scale), scale));
    },
  });

  toolbox.add({
    name: "get_deal",
    title: "Show a deal",
    effect: "reads",
    description:
      "Show one deal: its state and price, any offer that awaits your decision, and its newest offers and statements.",
    input: closedObject({
      deal: DealName,
      full: optional(
        v.boolean(),
        "Also give the record's text, a waiting offer's pinned page, and all offers and statements in full. This is long.",
      ),
    }),
    output: v.object({
      notice: Notice,
      warning: Warning,
      ...DealSummary.entries,
      address: v.optional(v.string()),
      payment_reference: optional(v.string(), "To put into the payment."),
      awaiting_decision: v.optional(OfferSummary),
      offers: v.array(v.string()),
      statements: v.array(StatementSummary),
      earlier: optional(v.number(), "How many earlier offers and statements were left out."),
      record: optional(
        v.string(),
        "The offer that awaits a decision, or else the agreement or newest offer.",
      ),
    }),
    async run({ deal: name, full = false }) {
      const [warned, deal] = await Promise.all([warning(), party.deal(name)]);
      const waiting = await party.awaiting(name);
      const offer = waiting.find(({ signing_sha256 }) => signing_sha256 === name) ?? waiting.at(-1);
      const details = (scale: number) => ({
        ...untrusted("id", "what", "awaiting_decision", "statements", "record"),
        ...warned,
        ...detailsOf(domain, deal, offer, scale),
      });
      if (!full) return brief(details);
      const current =
        offer ?? deal.offers.find(({ signing_sha256 }) => signing_sha256 === deal.signing_sha256);
      return { ...details(Infinity), record: current?.record };
    },
  });

  toolbox.add({
    name: "get_budget",
    title: "Show the budget",
    effect: "reads",
    description: `Show what ${domain} has spent, what its open offers hold, and what is left. Amounts are in whole currency units, and null means that there is no such limit.`,
    input: closedObject({}),
    output: v.object({
      warning: Warning,
      day: v.string(),
      month: v.string(),
      currencies: v.record(v.string(), v.record(v.string(), v.nullable(v.string()))),
    }),
    async run() {
      const [warned, budget] = await Promise.all([warning(), party.budget()]);
      return { ...warned, ...budget };
    },
  });

  toolbox.add({
    name: "get_conduct",
    title: "Show a party's conduct record",
    effect: "reads",
    description:
      "Show the conduct record that another party presents, before you deal with it. A measurer's walk is put in words. Nothing is scored.",
    input: closedObject({ domain: described(AnyString, "The other party's domain.") }),
    output: v.object({
      notice: Notice,
      measured_by_domain: v.string(),
      self_measured: described(v.boolean(), "True if one of the two parties wrote it."),
      measurer_serves_same_bytes: v.boolean(),
      walk: v.optional(v.string()),
      text: optional(v.string(), "The start of a record that is not a walk."),
    }),
    async run(other) {
      const { measured_by_domain, self_measured, measurer_serves_same_bytes, walk, text } =
        await party.conductOf(other.domain);
      return brief((scale) => ({
        ...untrusted("walk", "text"),
        measured_by_domain,
        self_measured,
        measurer_serves_same_bytes,
        ...(walk
          ? { walk: walk.in_words.map((sentence) => clipped(sentence, 200 + 600 * scale)).join(" ") }
          : { text: clipped(text, 600 * scale) }),
      }));
    },
  });
}

const scaled = (count: number, scale: number) => Math.max(1, Math.ceil(count * scale));

function detailsOf(domain: string, deal: Deal, waiting: Offered | undefined, scale: number) {
  const offers = deal.offers.slice(-scaled(SHOWN.offers, scale));
  const statements = deal.statements.slice(-scaled(waiting ? 1 : SHOWN.statements, scale));
  return {
    ...summaryOf(domain, deal, scale),
    address: deal.address ?? undefined,
    payment_reference: deal.payment_reference ?? undefined,
    awaiting_decision: waiting && offerSummary(domain, waiting, scale),
    offers: offers.map(offerInWords),
    statements: statements.map((statement) => statementSummary(statement, 80 * scale)),
    earlier: deal.offers.length + deal.statements.length - offers.length - statements.length || undefined,
  };
}
