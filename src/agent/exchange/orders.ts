// Which deal a request belongs to. This is what makes a repeated request the same deal.
import { randomHex } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { isJsonObject } from "../../core/base/json-value.js";
import { sha256Hex } from "../../core/base/platform.js";
import { canonicalJson } from "../../core/records/agreement/canonical.js";
import { agreementIdOf } from "../../core/records/agreement/offer.js";
import type { PartyContext } from "../context.js";
import { findDeal } from "../deal.js";
import { idUsed } from "../errors.js";
import type { Books } from "../ledger/books.js";
import {
  agreementInForce,
  agreementsOf,
  type DealEntry,
  idOf,
  keyOf,
  newEntry,
  type OfferEntry,
  offerIn,
} from "../ledger/entry.js";
import { checkCounterpartyAndRole } from "../ledger/limits.js";
import { disclosureOf, readStored } from "./record.js";
import { type Order, orderIn, type ProposalRequest, readRequest, substanceOf } from "./request.js";

/** An order, its deal, and the `agreement_id` and `opened_by` that all its offers share. */
export interface PlacedOrder {
  order: Order;
  entry: DealEntry;
  agreementId: string;
  openedBy: string;
}

/** With `resumes`, a request that has no id goes on with the deal of an equal one whose caller had no outcome. */
export async function placeOrder(
  party: PartyContext,
  request: ProposalRequest,
  resumes: boolean,
): Promise<PlacedOrder> {
  const { domain, ledger, limits, feed } = party;
  const name = isJsonObject(request) ? (request.amends ?? request.ends) : undefined;
  const placed = name === undefined ? undefined : await placeAmendment(party, request, name);
  const order = placed?.order ?? readRequest(request);
  if (limits) checkCounterpartyAndRole(limits, order.to, order.role);
  await feed.ready();
  if (placed) return placed;
  const entry = await ledger.transaction((books) => dealOfOrder(books, domain, order, resumes));
  return { order, entry, agreementId: entry.agreementId, openedBy: domain };
}

async function dealOfOrder(
  books: Books,
  openedBy: string,
  order: Order,
  resumes: boolean,
): Promise<DealEntry> {
  const { id, to: counterparty, role, terms, publication, upstream } = order;
  // Release 0.2.0 named its requests by this hash too, so a repeated one still finds its deal.
  const request = sha256Hex(canonicalJson({ to: counterparty, role, terms, publication, upstream, id }));
  const resumed = resumes ? await books.requested(request) : undefined;
  const agreementId = id === undefined ? randomHex(16) : agreementIdOf(id, openedBy, counterparty);
  const identity = { agreementId, openedBy, counterparty };
  if (id === undefined) {
    const entry = resumed ?? { ...newEntry(identity), request: resumes ? request : undefined };
    await books.save(entry);
    return entry;
  }
  const known = resumed ?? (await books.deal(keyOf(identity))) ?? (await dealNamed(books, id, identity));
  const entry = known ?? newEntry(identity);
  if (entry.agreementId !== id) entry.order = id;
  await books.save(entry);
  return entry;
}

/**
 * An id that already names a deal with this counterparty never opens a second one. It goes on with that deal only if
 * this party chose the name, since the counterparty could otherwise draw an order into a deal of its own.
 */
async function dealNamed(
  books: Books,
  id: string,
  { openedBy, counterparty }: Pick<DealEntry, "openedBy" | "counterparty">,
): Promise<DealEntry | undefined> {
  const named = (await books.named(id)).filter((entry) => entry.counterparty === counterparty);
  const own = named.find(
    (entry) => entry.openedBy === openedBy && [entry.order, entry.agreementId].includes(id),
  );
  if (own || !named[0]) return own;
  const [deal, isOwn] = [idOf(named[0]), named[0].openedBy === openedBy];
  throw new InputError(
    "bad_option",
    isOwn
      ? `This id names a record of the deal ${deal}. To make another offer in that deal, give its id.`
      : `This id names the deal ${deal}, which ${counterparty} opened. Accept, decline or amend that deal. An order with another id would be a second deal.`,
  );
}

async function placeAmendment(
  party: PartyContext,
  request: ProposalRequest,
  name: string,
): Promise<PlacedOrder> {
  const { domain, ledger, feed } = party;
  // The other party may have filed the agreement, or an amendment of its own, a moment ago.
  await feed.tryRead();
  const entry = await findDeal(party, name);
  // A signing hash names one agreement. Any other name means the one that is in force.
  const replaced = offerIn(entry, name) ?? agreementInForce(entry);
  if (!replaced?.filed)
    throw new InputError("not_found", `There is no agreement on file to replace in the deal ${idOf(entry)}.`);

  const record = readStored(replaced.record, domain);
  const { to, role, terms, publication } = orderIn(record);
  const keepsTerms = request.ends !== undefined && request.terms === undefined;
  const disclosure = keepsTerms ? await disclosureOf(ledger, record) : undefined;
  const kept = keepsTerms && { terms: { ...terms, disclosure_sha256: undefined }, disclosure };
  const given = Object.fromEntries(Object.entries(request).filter(([, value]) => value !== undefined));
  const order = readRequest({ to, role, publication, ...kept, ...given });
  if (order.to !== to)
    throw new InputError("mismatch", `The deal ${idOf(entry)} is with ${to}, not with ${order.to}.`);

  // With an id, a repeated request finds its own amendment even after that has been replaced in turn.
  const derivedFrom =
    order.id === undefined ? ["replaces", replaced.hash] : ["amends", entry.agreementId, order.id];
  return {
    order: { ...order, [order.ends === undefined ? "amends" : "ends"]: replaced.hash },
    entry,
    agreementId: agreementIdOf(JSON.stringify(derivedFrom), domain, to),
    openedBy: domain,
  };
}

export const isOfferFor = ({ order, agreementId, openedBy }: PlacedOrder, offer: OfferEntry): boolean =>
  offer.agreementId === agreementId && offer.openedBy === openedBy && asksTheSame(order, offer, openedBy);

const asksTheSame = (order: Order, { record }: OfferEntry, domain: string) =>
  substanceOf(order) === substanceOf(orderIn(readStored(record, domain)));

/** The agreement that fulfils the order, if there is one. Throws if the order has ended in another. */
export function agreementFor(placed: PlacedOrder, entry: DealEntry): OfferEntry | undefined {
  const { order, agreementId, openedBy } = placed;
  const agreements = agreementsOf(entry);
  const own = agreements.find((offer) => offer.agreementId === agreementId && offer.openedBy === openedBy);
  if (own && !asksTheSame(order, own, openedBy)) {
    if (order.id !== undefined || !own.replaces) throw idUsed(entry);
    throw new InputError("already_replaced", `The agreement ${own.replaces} has already been replaced.`);
  }
  // An amendment that would change nothing is a repeat of the one in force.
  const last = agreements.at(-1);
  const isRepeat = (order.amends ?? order.ends) && last?.replaces && asksTheSame(order, last, openedBy);
  return own ?? (isRepeat ? last : undefined);
}
