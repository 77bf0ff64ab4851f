// A deal as applications see it, and how they name one. Everything here is plain JSON.
import * as v from "valibot";
import { bundlePath } from "../auditor/evidence-folder.js";
import { quoted } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";
import { parseInstant } from "../core/base/instant.js";
import { AnyString, Count, closedObject, fitShape, oneOf, valueOrThrow } from "../core/base/shape.js";
import { agreementIdOf } from "../core/records/agreement/offer.js";
import type { Role } from "../core/records/agreement/read-draft.js";
import type { Statement } from "../core/records/statement/statement.js";
import type { PartyBase } from "./context.js";
import type { Price } from "./ledger/amounts.js";
import type { Books, Selection } from "./ledger/books.js";
import {
  agreementsOf,
  DEAL_STATES,
  type DealEntry,
  type DealState,
  idOf,
  keyOf,
  longestOpen,
  type OfferEntry,
  type OfferState,
  stateOf,
  stateOfOffer,
} from "./ledger/entry.js";
import { DomainName } from "./profile/profile.js";

export interface DealOffer {
  signing_sha256: string;
  /** The domain that made it. Null if the ledger learned of it only from the recorder. */
  by: string | null;
  state: OfferState;
  /** This party's role. */
  role: Role;
  what: string;
  price: Price | null;
  /** When it entered the ledger. */
  at: string;
  /** Null for a record that has no end. */
  file_by: string | null;
  /** Why the party that did not make it said no. */
  reason: string | null;
  amends: string | null;
  ends: string | null;
  address: string | null;
  filed_at: string | null;
  record: string;
}

/** One party's word, which nobody has verified. The other party's `text` and file names are untrusted. */
export interface DealStatement
  extends Pick<Statement, "agreement" | "type" | "stated_at" | "text" | "files" | "payment"> {
  address: string;
  /** The domain of the party that signed it. */
  by: string;
  filed_at: string;
  /** Where its bundle is saved. */
  file: string;
}

/** Everything under one `agreement_id` with one counterparty, with the amendments and statements that followed. */
export interface Deal {
  /** The `id` that this party gave it, or else its `agreement_id`. */
  id: string;
  agreement_id: string;
  opened_by: string;
  state: DealState;
  counterparty: string;
  /** This and the next three are those of the agreement in force, or else of the newest offer. */
  role: Role;
  what: string;
  price: Price | null;
  signing_sha256: string;
  /** This and the next two are those of the first agreement. */
  address: string | null;
  file: string | null;
  filed_at: string | null;
  opened_at: string;
  /** Until when an offer that this party has signed can be filed. Null if none can, or if it has no end. */
  open_until: string | null;
  /** Whether an agreement with `ends` has closed it. */
  ended: boolean;
  /** To put into a payment for the agreement in force. */
  payment_reference: string | null;
  offers: DealOffer[];
  statements: DealStatement[];
}

export interface DealFilter {
  /** `awaiting_decision` also finds an agreed deal whose amendment awaits one. */
  state?: DealState;
  counterparty?: string;
  /** A UTC day, or a time. Both ends count. A deal's date is that of its filing, or else of its first offer. */
  since?: string;
  until?: string;
  limit?: number;
}

const DAY = /^\d{4}-\d\d-\d\d$/;

const dayOrTime = (timeOfDay: string) =>
  v.pipe(
    AnyString,
    v.transform((text) => (DAY.test(text) ? `${text}T${timeOfDay}Z` : text)),
    v.check(
      (time) => parseInstant(time) !== undefined && !Number.isNaN(Date.parse(time)),
      "must be a day such as 2027-01-04, or a time such as 2027-01-04T10:00:00Z",
    ),
    v.transform(Date.parse),
  );

const FilterShape = closedObject({
  state: v.optional(oneOf(...DEAL_STATES)),
  counterparty: v.optional(DomainName),
  since: v.optional(dayOrTime("00:00:00")),
  until: v.optional(dayOrTime("23:59:59.999")),
  limit: v.optional(Count),
});

export const readFilter = (filter: DealFilter): Selection => valueOrThrow(fitShape(FilterShape, filter));

/** Finds a deal by its id, its `agreement_id`, or any of its addresses and signing hashes. */
export const findDeal = ({ ledger, domain }: PartyBase, name: string): Promise<DealEntry> =>
  ledger.transaction((books) => findDealIn(books, domain, name));

export async function findDealIn(books: Books, domain: string, name: string): Promise<DealEntry> {
  if (typeof name !== "string" || !name.trim())
    throw new InputError("bad_option", "Name a deal by its id or its address.");
  const named = (await books.named(name)).filter(({ offers }) => offers.length > 0);
  // A counterparty chooses its deals' agreement_id, so this party's own ids come first.
  const orders = named.filter(({ order }) => order === name);
  const found =
    orders.length > 0 ? orders : named.length > 0 ? named : await derivedFrom(books, domain, name);
  const [entry, ...others] = found;
  if (!entry) throw new InputError("not_found", `The ledger has no deal named ${quoted(name)}.`);
  if (others.length === 0) return entry;
  const choices = found.slice(0, 8).map(({ counterparty, offers }) => `${offers[0]?.hash} (${counterparty})`);
  throw new InputError(
    "bad_option",
    `Several deals are named ${quoted(name)}. Use one of: ${choices.join(", ")}.`,
  );
}

/** A ledger that was rebuilt from the recorder has not seen the orders' ids, only what was derived from them. */
async function derivedFrom(books: Books, openedBy: string, order: string): Promise<DealEntry[]> {
  const found: DealEntry[] = [];
  for (const counterparty of await books.counterparties()) {
    const agreementId = agreementIdOf(order, openedBy, counterparty);
    const entry = await books.deal(keyOf({ agreementId, openedBy, counterparty }));
    if (entry?.offers.length) found.push(entry);
  }
  return found;
}

/** The entry must hold an offer. */
export function dealOf(entry: DealEntry, folder: string): Deal {
  const agreements = agreementsOf(entry);
  const [first, inForce] = [agreements[0]?.filed, agreements.at(-1)];
  const [oldest, current] = [entry.offers[0], inForce ?? entry.offers.at(-1)];
  if (!oldest || !current) throw new RangeError(`The deal ${entry.key} has no offer.`);
  return {
    id: idOf(entry),
    agreement_id: entry.agreementId,
    opened_by: entry.openedBy,
    state: stateOf(entry),
    counterparty: entry.counterparty,
    role: current.role,
    what: current.what,
    price: current.price,
    signing_sha256: current.hash,
    address: first?.address ?? null,
    file: first ? bundlePath(folder, first.address) : null,
    filed_at: first?.at ?? null,
    opened_at: oldest.at,
    open_until: longestOpen(entry)?.fileBy ?? null,
    ended: inForce?.ends ?? false,
    payment_reference: inForce?.paymentReference ?? null,
    offers: entry.offers.map((offer) => offerOf(entry, offer)),
    statements: statementsOf(entry, folder),
  };
}

export const statementsOf = ({ statements }: DealEntry, folder: string): DealStatement[] =>
  statements.flatMap(({ address, record, by, filed }) => {
    if (!filed) return [];
    const { agreement, type, stated_at, text, files, payment }: Statement = JSON.parse(record);
    const details = { ...(text && { text }), ...(files && { files }), ...(payment && { payment }) };
    const file = bundlePath(folder, address);
    return { address, agreement, by, type, stated_at, filed_at: filed.at, ...details, file };
  });

const offerOf = (entry: DealEntry, offer: OfferEntry): DealOffer => ({
  signing_sha256: offer.hash,
  by: offer.by,
  state: stateOfOffer(entry, offer),
  role: offer.role,
  what: offer.what,
  price: offer.price,
  at: offer.at,
  file_by: offer.fileBy,
  reason: offer.refusal?.reason ?? null,
  amends: offer.ends ? null : offer.replaces,
  ends: offer.ends ? offer.replaces : null,
  address: offer.filed?.address ?? null,
  filed_at: offer.filed?.at ?? null,
  record: offer.record,
});
