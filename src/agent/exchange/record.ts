// A record as one of its two parties sees it, and its place in that party's ledger.
import { InputError } from "../../core/base/errors.js";
import { V1_1 } from "../../core/records/agreement/canonical.js";
import { type DraftV1_1, readDraft } from "../../core/records/agreement/read-draft.js";
import { priceOf } from "../ledger/amounts.js";
import type { Books } from "../ledger/books.js";
import { type DealEntry, keyOf, newEntry, type OfferEntry, offerIn } from "../ledger/entry.js";
import type { Ledger } from "../ledger/ledger.js";

type PartyEntry = DraftV1_1["parties"][number];

export interface OwnRecord {
  /** The signing hash, which is the same before and after each party signs. */
  hash: string;
  text: string;
  draft: DraftV1_1;
  own: PartyEntry;
  other: PartyEntry;
}

/** Throws unless the text is a v1.1 record that follows the rules and names this party. */
export function readRecord(text: string, domain: string, options?: { isFiled: boolean }): OwnRecord {
  const draft = readDraft(text, options);
  if (draft.schema !== V1_1)
    throw new InputError("wrong_version", `A party signs only records whose schema is ${V1_1}.`);
  const [first, second] = draft.parties;
  const [own, other] = first.domain === domain ? [first, second] : [second, first];
  if (own.domain !== domain) throw new InputError("mismatch", `${domain} is not a party to this record.`);
  return { hash: draft.signing_sha256, text, draft, own, other };
}

/** For a record in the ledger, which an earlier release may have accepted under other rules. */
export const readStored = (text: string, domain: string): OwnRecord =>
  readRecord(text, domain, { isFiled: true });

export const replacedBy = ({ draft }: OwnRecord): string | null => draft.amends ?? draft.ends ?? null;

/** The ledger's copy of the file that the record's terms pin, if they pin one. */
export async function disclosureOf(ledger: Ledger, { draft }: OwnRecord): Promise<Uint8Array | undefined> {
  const pinned = draft.terms.disclosure_sha256;
  return pinned ? (await ledger.files([pinned]))[0] : undefined;
}

/** A record without `offer` was opened by whoever signed it first. */
const openerOf = ({ draft }: OwnRecord, by: string | null) =>
  draft.offer?.opened_by ?? by ?? draft.parties[0].domain;

/** The deal that a record belongs to, which is a new and unsaved one if the ledger has none. */
export async function dealFor(books: Books, record: OwnRecord, by: string | null): Promise<DealEntry> {
  const { hash, draft, other } = record;
  const identity = {
    agreementId: draft.agreement_id,
    openedBy: openerOf(record, by),
    counterparty: other.domain,
  };
  const replaced = replacedBy(record);
  const holding = async (wanted: string) =>
    (await books.named(wanted)).find(
      (entry) => entry.counterparty === other.domain && offerIn(entry, wanted),
    );
  const known = replaced ? await holding(replaced) : !draft.offer && (await holding(hash));
  if (known) return known;
  const same = await books.deal(keyOf(identity));
  // Nothing makes the agreement_id of records without `offer` unique, so one that is already signed joins no other deal.
  if (same && !draft.offer && by !== other.domain) return newEntry(identity, hash);
  return same ?? newEntry(identity);
}

/** The record's offer in the deal, which is added, as not signed by this party, if it is not there. */
export function enter(entry: DealEntry, record: OwnRecord, by: string | null, at: string): OfferEntry {
  const { hash, text, draft, own } = record;
  const known = offerIn(entry, hash);
  if (known) return known;
  const offer: OfferEntry = {
    hash,
    record: text,
    by,
    agreementId: draft.agreement_id,
    openedBy: openerOf(record, by),
    recorder: draft.recorder.domain,
    publicKey: own.public_key_ed25519_b64,
    role: own.role,
    what: draft.terms.what,
    price: priceOf(draft.terms) ?? null,
    paymentReference: draft.payment_reference,
    pins: [
      ...draft.parties.flatMap((party) => [party.agent_card_sha256, party.conduct_record.sha256]),
      ...(draft.terms.disclosure_sha256 ? [draft.terms.disclosure_sha256] : []),
    ],
    at,
    fileBy: draft.offer?.file_by ?? null,
    replaces: replacedBy(record),
    ends: draft.ends !== undefined,
    isSigned: false,
    hasBothSignatures: false,
  };
  entry.offers.push(offer);
  return offer;
}
