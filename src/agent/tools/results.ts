// Deals as a model is shown them: short, with each price as a sentence, and with no record unless it was asked for.
import * as v from "valibot";
import { printableJson } from "../../core/base/display.js";
import { AnyString, described } from "../../core/base/shape.js";
import { optional } from "../../mcp/toolbox.js";
import type { Deal, DealOffer, DealStatement } from "../deal.js";
import { changedMembers, type Offered } from "../exchange/proposal.js";
import { readStored } from "../exchange/record.js";
import { priceOf, priceText } from "../ledger/amounts.js";
import { DEAL_STATES } from "../ledger/entry.js";

/** Says who pays whom, in whole currency units. `domain` is this party's, and `role` is its role. */
export function priceInWords(
  domain: string,
  { counterparty, role, price }: Pick<Deal, "counterparty" | "role" | "price">,
): string {
  if (role === "peer") return "No money is agreed.";
  const [payer, payee] = role === "payer" ? [domain, counterparty] : [counterparty, domain];
  return `${payer} pays ${payee} ${price ? priceText(price) : "a price that is not fixed"}.`;
}

/** A counterparty could otherwise fill the model's context. */
export function clipped(text: string, length: number): string {
  if (text.length <= length) return text;
  const start = text.slice(0, length);
  return `${start.toWellFormed()}… [${text.length - start.length} more characters]`;
}

const MAX_TOKENS = 480;

/** Words take about 3.5 bytes a token. Hashes and escapes take twice as many tokens. */
function tokensIn(result: object): number {
  const text = printableJson(JSON.stringify(result));
  const dense = text.match(/[0-9a-f]{16,}|\\u[0-9a-f]{4}/g) ?? [];
  return (Buffer.byteLength(text) + dense.join("").length) / 3.5;
}

/**
 * The fullest result that is short enough, since a counterparty chooses much of its text. `build` multiplies the
 * length of each text and list by `scale`.
 */
export function brief<T extends object>(build: (scale: number) => T): T {
  for (const scale of [1, 0.8, 0.6, 0.4, 0.2, 0.1]) {
    const result = build(scale);
    if (tokensIn(result) <= MAX_TOKENS) return result;
  }
  return build(0);
}

export const PriceInWords = described(
  v.string(),
  "Who pays whom, and how much. Check that it is what was meant.",
);

export const changeAwaitsDecision = ({ state, offers }: Deal): boolean =>
  state === "agreed" && offers.some((offer) => offer.state === "awaiting_decision");

export const DealSummary = v.object({
  id: v.string(),
  state: v.picklist(DEAL_STATES),
  counterparty: v.string(),
  what: v.string(),
  price_in_words: PriceInWords,
  ended: v.optional(v.boolean()),
  change_awaits_decision: optional(
    v.boolean(),
    "True if an offer to amend or end this agreed deal waits for your answer.",
  ),
  open_until: optional(v.string(), "Until then the other party can still file an offer that you signed."),
});

export const summaryOf = (domain: string, deal: Deal, scale: number): v.InferOutput<typeof DealSummary> => ({
  id: deal.id,
  state: deal.state,
  counterparty: deal.counterparty,
  what: clipped(deal.what, 80 * scale),
  price_in_words: priceInWords(domain, deal),
  ended: deal.ended || undefined,
  change_awaits_decision: changeAwaitsDecision(deal) || undefined,
  open_until: deal.open_until ?? undefined,
});

export const OfferSummary = v.object({
  signing_sha256: described(v.string(), "Give this to accept_offer or decline_offer, as `deal`."),
  what: v.string(),
  price_in_words: PriceInWords,
  disclosure_url: v.string(),
  disclosure: optional(
    v.string(),
    "The page that the offer pins as its full terms. It can differ from the one at the URL.",
  ),
  other_terms: optional(v.string(), "Further members that would be signed too."),
  publication: v.optional(v.string()),
  upstream: optional(v.string(), "A payment that is declared as already made. Not verified."),
  changes: optional(
    v.string(),
    "The members that differ from the agreement in force, or else from your last offer.",
  ),
  effect: optional(v.picklist(["amends", "ends"]), "What it does to the agreement in force."),
  file_by: optional(v.string(), "When it lapses."),
});

/** Names all that a signature would commit to. At an infinite `scale`, nothing is cut. */
export function offerSummary(
  domain: string,
  { record, changes, disclosure }: Pick<Offered, "record"> & Partial<Offered>,
  scale: number,
): v.InferOutput<typeof OfferSummary> {
  const { hash, draft, own, other } = readStored(record, domain);
  const { terms, unknown_members: others, upstream } = draft;
  const price = priceOf(terms) ?? null;
  const shown = (text: string, length = 160) => clipped(text, length * scale);
  const changed = changes ? changedMembers(changes) : undefined;
  return {
    signing_sha256: hash,
    what: shown(terms.what, 300),
    price_in_words: priceInWords(domain, { counterparty: other.domain, role: own.role, price }),
    disclosure_url: shown(terms.disclosure_url),
    disclosure: disclosure ? shown(disclosure.text, 80) : undefined,
    other_terms: others.length > 0 ? shown(JSON.stringify(others)) : undefined,
    publication: draft.publication ? clipped(draft.publication, Math.max(20, 20 * scale)) : undefined,
    upstream: upstream ? shown(`${upstream.protocol} ${upstream.reference}`, 80) : undefined,
    changes:
      changes && scale === Infinity ? JSON.stringify(changes) : changed && shown(changed.join(", "), 120),
    effect: draft.ends ? "ends" : draft.amends ? "amends" : undefined,
    file_by: draft.offer?.file_by,
  };
}

export const offerInWords = ({ by, price, state, amends, ends }: DealOffer): string =>
  `${ends ? "ending" : amends ? "amendment" : "offer"}${by ? ` by ${by}` : ""}${price ? `, ${priceText(price)}` : ""}: ${state}`;

export const StatementSummary = v.object({
  by: v.string(),
  type: v.string(),
  filed_at: v.string(),
  text: v.optional(v.string()),
  files: v.optional(v.string()),
  payment: optional(v.string(), "Declared, not verified."),
});

export const statementSummary = (
  { by, type, filed_at, text, files, payment }: DealStatement,
  length: number,
): v.InferOutput<typeof StatementSummary> => ({
  by,
  type,
  filed_at,
  text: text && clipped(text, length),
  files: files && clipped(files.map(({ name, sha256 }) => `${name} (${sha256})`).join(", "), length),
  payment: payment && clipped(`${payment.protocol} ${payment.reference}`, length),
});

export const DealName = described(AnyString, "The deal's id or address.");
