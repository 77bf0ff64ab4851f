// What the ledger remembers of one deal. Its state and its cost follow from these facts, and are never set by hand.
import type { Role } from "../../core/records/agreement/read-draft.js";
import { type Price, toSmallestUnits } from "./amounts.js";

export const DEAL_STATES = ["offered", "awaiting_decision", "agreed", "declined", "lapsed"] as const;
export type DealState = (typeof DEAL_STATES)[number];

/** `open`: this party has signed it, and it can still be filed. `superseded`: another offer was filed in its place. */
export type OfferState = "open" | "awaiting_decision" | "filed" | "declined" | "lapsed" | "superseded";

export interface Filed {
  address: string;
  /** By the recorder's clock. */
  at: string;
}

export interface OfferEntry {
  /** The signing hash. */
  hash: string;
  /** With every signature that this party has seen or given. */
  record: string;
  /** Who signed first. Null if the ledger learned of the record only from the recorder. */
  by: string | null;
  agreementId: string;
  openedBy: string;
  recorder: string;
  /** This party's key and role in the record. */
  publicKey: string;
  role: Role;
  what: string;
  price: Price | null;
  paymentReference: string;
  /** The hashes of both cards, both conduct records and the disclosure. */
  pins: string[];
  /** When it entered the ledger. */
  at: string;
  fileBy: string | null;
  /** The agreement that it amends or ends. */
  replaces: string | null;
  ends: boolean;
  isSigned: boolean;
  hasBothSignatures: boolean;
  /** The no of the party that did not make it, with the hash of its counter-offer. */
  refusal?: { reason: string; counter?: string };
  /** Set only on the recorder's word. */
  hasLapsed?: true;
  filed?: Filed;
  /** The day that it is charged to, for an offer whose end the recorder cannot report. */
  chargedOn?: string;
}

export interface StatementEntry {
  address: string;
  record: string;
  agreement: string;
  by: string;
  publicKey: string;
  previous: string | null;
  /** Absent while this party has signed it, but has not seen it on file. */
  filed?: Filed;
}

export interface DealEntry {
  key: string;
  agreementId: string;
  openedBy: string;
  counterparty: string;
  /** The caller's own `id`. */
  order?: string;
  /** The hash of a request whose caller has not had the outcome yet, so that repeating it resumes this deal. */
  request?: string;
  /** The `agreement_id` of each record that this party drafted for someone to carry, so that the other may sign first. */
  drafted?: string[];
  offers: OfferEntry[];
  /** Those on file are in the log's order. */
  statements: StatementEntry[];
}

/** An offer, and its deal as it was last read. */
export interface OfferInDeal {
  entry: DealEntry;
  offer: OfferEntry;
}

type DealIdentity = Pick<DealEntry, "agreementId" | "openedBy" | "counterparty">;

export const keyOf = ({ agreementId, openedBy, counterparty }: DealIdentity): string =>
  `${agreementId} ${openedBy} ${counterparty}`;

export const newEntry = (identity: DealIdentity, key = keyOf(identity)): DealEntry => ({
  ...identity,
  key,
  offers: [],
  statements: [],
});

export const idOf = ({ order, agreementId }: DealEntry): string => order ?? agreementId;

export const offerIn = ({ offers }: DealEntry, hash: string | null | undefined): OfferEntry | undefined =>
  offers.find((offer) => offer.hash === hash);

/** For an offer that must be in the deal. */
export function heldOffer(entry: DealEntry, hash: string): OfferEntry {
  const offer = offerIn(entry, hash);
  if (offer) return offer;
  throw new RangeError(`The deal ${entry.key} does not hold ${hash}.`);
}

/** An offer by its signing hash, or a statement by its address. It must be in the deal. */
export const recordIn = (
  entry: DealEntry,
  hash: string,
): { record: string; filed?: Filed; pins?: string[] } =>
  entry.statements.find(({ address }) => address === hash) ?? heldOffer(entry, hash);

/** Notes that the recorder has filed a record of the deal, unless that is known. Gives false if it was. */
export function markFiled(entry: DealEntry, hash: string, record: string, filed: Filed): boolean {
  if (recordIn(entry, hash).filed) return false;
  const offer = offerIn(entry, hash);
  if (offer) Object.assign(offer, { record, filed, isSigned: true, hasBothSignatures: true });
  const statement = entry.statements.find(({ address }) => address === hash);
  if (!statement) return true;
  // Whatever else its author signed for this place in its chain can never be filed now.
  const { agreement, by, previous } = statement;
  const others = entry.statements.filter(
    (each) => each.agreement !== agreement || each.by !== by || each.previous !== previous || each.filed,
  );
  const timeOf = (each: StatementEntry) => (each.filed ? Date.parse(each.filed.at) : Number.MAX_SAFE_INTEGER);
  entry.statements = [...others, { ...statement, filed }].sort((a, b) => timeOf(a) - timeOf(b));
  return true;
}

export function stateOfOffer({ offers }: DealEntry, offer: OfferEntry): OfferState {
  if (offer.filed) return "filed";
  if (!offer.isSigned && offer.refusal) return "declined";
  if (offer.hasLapsed) return "lapsed";
  const rivals = offers.filter(({ filed, replaces }) => filed && replaces === offer.replaces);
  if (!offer.isSigned) return rivals.length > 0 ? "superseded" : "awaiting_decision";
  return rivals.some((rival) => excludeEachOther(rival, offer)) ? "superseded" : "open";
}

/** A recorder files only one of a deal's offers, but it knows them as such only if they have an end. */
export const excludeEachOther = (a: OfferEntry, b: OfferEntry): boolean =>
  a.fileBy !== null && b.fileBy !== null && a.recorder === b.recorder;

export const offersThatAre = (entry: DealEntry, ...states: OfferState[]): OfferEntry[] =>
  entry.offers.filter((offer) => states.includes(stateOfOffer(entry, offer)));

export function stateOf(entry: DealEntry): DealState {
  const states = entry.offers.map((offer) => stateOfOffer(entry, offer));
  if (states.includes("filed")) return "agreed";
  if (states.includes("awaiting_decision")) return "awaiting_decision";
  if (states.includes("open")) return "offered";
  return states.at(-1) === "declined" ? "declined" : "lapsed";
}

/** The first agreement, then each amendment. An offer can only replace what the ledger already holds as filed. */
export const agreementsOf = (entry: DealEntry): OfferEntry[] => entry.offers.filter(({ filed }) => filed);

/** The agreements by their signing hashes, then the statements by their addresses. */
export const filedIn = ({ offers, statements }: DealEntry): { hash: string; address: string }[] =>
  [...offers, ...statements.map(({ address, filed }) => ({ hash: address, filed }))].flatMap(
    ({ hash, filed }) => (filed ? { hash, address: filed.address } : []),
  );

export const agreementInForce = (entry: DealEntry): OfferEntry | undefined => agreementsOf(entry).at(-1);

/** Of the offers that can still be filed, the one that can be filed longest. */
export function longestOpen(entry: DealEntry): OfferEntry | undefined {
  const endOf = ({ fileBy }: OfferEntry) => (fileBy ? Date.parse(fileBy) : Number.MAX_SAFE_INTEGER);
  return offersThatAre(entry, "open")
    .toSorted((a, b) => endOf(a) - endOf(b))
    .at(-1);
}

/** The period of what may still be filed on any day. It sorts after every date. */
export const OPEN = "open";

export interface Charge {
  /** A UTC day, or OPEN. */
  period: string;
  currency: string;
  units: bigint;
}

/** An amendment costs only its rise in price, unless it changes the currency or the roles. */
export function costOf(entry: DealEntry, { price, role, replaces }: OfferEntry): bigint {
  if (!price) return 0n;
  const before = offerIn(entry, replaces);
  const paid = before?.role === role && before.price?.currency === price.currency ? before.price.amount : "0";
  const rise = toSmallestUnits(price.amount) - toSmallestUnits(paid);
  return rise > 0n ? rise : 0n;
}

/** At most one of a deal's open offers can be filed, so only the largest in each currency counts. */
export function chargesOf(entry: DealEntry): Charge[] {
  const charges: Charge[] = [];
  const largestOpen = new Map<string, bigint>();
  for (const offer of entry.offers) {
    if (!offer.price) continue;
    const [{ currency }, units] = [offer.price, costOf(entry, offer)];
    const day = offer.chargedOn ?? offer.filed?.at.slice(0, 10);
    if (day) charges.push({ period: day, currency, units });
    else if (stateOfOffer(entry, offer) === "open" && units > (largestOpen.get(currency) ?? 0n))
      largestOpen.set(currency, units);
  }
  return [...charges, ...[...largestOpen].map(([currency, units]) => ({ period: OPEN, currency, units }))];
}

/** In the one form in which the ledger's times sort, and begin with their UTC day. */
export const utc = (time: string): string => new Date(time).toISOString();
