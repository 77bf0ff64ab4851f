// The only place where a party's key signs an agreement, so none is signed without being counted and written down.
import { InputError } from "../../core/base/errors.js";
import { type SignedAgreement, signAgreement } from "../../core/records/agreement/sign.js";
import type { PartyContext } from "../context.js";
import { idUsed, offerLapsed } from "../errors.js";
import type { Books } from "../ledger/books.js";
import { BudgetError, requireWithinBudget } from "../ledger/budget.js";
import {
  agreementInForce,
  costOf,
  type DealEntry,
  excludeEachOther,
  heldOffer,
  idOf,
  type OfferEntry,
  type OfferInDeal,
  offerIn,
  offersThatAre,
  stateOfOffer,
} from "../ledger/entry.js";
import { checkLimits, LimitError } from "../ledger/limits.js";
import { isWalkedBy } from "../profile/conduct.js";
import { requireFileable, requireTrueLowerBound } from "./checks.js";
import { dealFor, enter, type OwnRecord, readRecord, readStored, replacedBy } from "./record.js";

const refused = (why: string) => new InputError("refused", why);

/**
 * Enters a record in its deal, unless signing it could give that deal a second agreement. These rules keep the other
 * party from getting round the recorder's rule that only one of a deal's offers is filed.
 */
export async function admit(
  { domain, now }: PartyContext,
  books: Books,
  record: OwnRecord,
  by: string,
): Promise<OfferInDeal> {
  const { draft, hash, other } = record;
  const entry = await dealFor(books, record, by);
  const known = offerIn(entry, hash);
  if (known) return { entry, offer: known };

  if (!draft.offer) {
    if (by === domain)
      throw refused("A party gives the first signature only to a record that ends. Draft it with `offer`.");
    if ((await books.named(draft.agreement_id)).some(({ counterparty }) => counterparty === other.domain))
      throw refused("A record without `offer` cannot have the agreement_id of an earlier deal.");
  } else if (by !== domain && draft.offer.opened_by === domain) {
    const opened = entry.offers
      .filter(({ openedBy }) => openedBy === domain)
      .map(({ agreementId }) => agreementId);
    if (![...opened, ...(entry.drafted ?? [])].includes(draft.agreement_id))
      throw refused(`The record says that ${domain} opened this deal, and it did not.`);
  }
  const [replaced, inForce] = [replacedBy(record), agreementInForce(entry)];
  if (replaced) requireReplaceable(entry, replaced, record);
  else if (inForce)
    throw by === domain ? idUsed(entry) : new InputError("id_used", "This deal is already agreed.");
  if (by !== domain && entry.offers.length >= MAX_OFFERS)
    throw new InputError("too_large", `A deal takes at most ${MAX_OFFERS} offers.`);
  return { entry, offer: enter(entry, record, by, now().toISOString()) };
}

/** Writes down an offer of the other party's without signing it. With a `refusal`, it is declined. */
export function keepOffer(party: PartyContext, record: OwnRecord, refusal?: OfferEntry["refusal"]) {
  return party.ledger.transaction(async (books) => {
    const { entry, offer } = await admit(party, books, record, record.other.domain);
    if (!offer.isSigned) offer.refusal ??= refusal;
    await books.save(entry);
    return entry;
  });
}

/** Tells the application how this party has answered the other's offer, if it has. */
export function announceAnswer({ emit }: PartyContext, entry: DealEntry, hash: string): void {
  const { isSigned, refusal } = offerIn(entry, hash) ?? {};
  const about = { deal: idOf(entry), signing_sha256: hash };
  const offer = `${hash}, proposed by ${entry.counterparty}`;
  if (isSigned) emit({ type: "signed", ...about, message: `Signed ${offer}.` });
  else if (refusal)
    emit({
      type: "declined",
      ...about,
      message: `${refusal.counter ? "Countered" : "Declined"} ${offer}: ${refusal.reason}`,
    });
}

/** Far more than any haggling needs. It keeps a stranger from making one deal's entry grow without end. */
const MAX_OFFERS = 200;

function requireReplaceable(entry: DealEntry, replaced: string, { draft, own }: OwnRecord): void {
  const agreement = offerIn(entry, replaced);
  if (!agreement?.filed)
    throw new InputError("not_found", `${own.domain} does not hold the agreement ${replaced}.`);
  if (agreement !== agreementInForce(entry))
    throw new InputError("already_replaced", `The agreement ${replaced} has already been replaced.`);
  if (agreement.ends) throw new InputError("already_replaced", "This deal has been ended.");
  if ((readStored(agreement.record, own.domain).draft.publication ?? null) !== (draft.publication ?? null))
    throw refused("An amendment must have the same publication as the agreement that it replaces.");
}

/** Runs in the signature's transaction, once the record is in its deal. If it returns false, nothing is signed. */
type Prepare = (entry: DealEntry, books: Books) => boolean | Promise<boolean>;

interface Permit {
  /** The deal with the record in it. None of this is saved yet. */
  entry: DealEntry;
  /** Gives the deal once the signature is durable in it. The rules and limits are checked again, in that transaction. */
  sign(prepare?: Prepare): Promise<DealEntry>;
}

/** Throws unless the ledger's rules and the limits allow this party to sign the record now. */
export async function permitToSign(party: PartyContext, record: OwnRecord): Promise<Permit> {
  const { domain, ledger, limits, feed, signer } = party;
  const by = record.draft.signature_entries.includes(record.other.domain) ? record.other.domain : domain;
  if (limits) checkLimits(limits, record);
  if (limits?.measurers) await requireWalked(party, record, limits.measurers);
  await feed.ready();

  /** Without `signed`, it only tries the signature's effect, and saves nothing. */
  const write = async (books: Books, signed?: string, prepare?: Prepare) => {
    const { entry, offer } = await admit(party, books, record, by);
    if (prepare && !(await prepare(entry, books))) return (await books.deal(entry.key)) ?? entry;
    if (!offer.isSigned) {
      await requireSignable(party, books, entry, offer);
      offer.isSigned = true;
      // Signing one offer answers all the others.
      for (const waiting of offersThatAre(entry, "awaiting_decision"))
        waiting.refusal = { reason: "This party has answered with another offer." };
      const units = costOf(entry, offer);
      if (limits && offer.price && units > 0n)
        await requireWithinBudget(books, limits, await feed.dayIn(books), entry, { ...offer.price, units });
    }
    if (signed === undefined) return entry;
    if (!offer.hasBothSignatures) Object.assign(offer, { record: signed, hasBothSignatures: by !== domain });
    await books.save(entry);
    return entry;
  };
  // Offers may have lapsed, a day may have begun, or the amended agreement may have been filed, since the last reading.
  const writeOrRetry = (signed?: string, prepare?: Prepare) => {
    const attempt = () => ledger.transaction((books) => write(books, signed, prepare));
    return attempt().catch(async (error) => {
      if (!(error instanceof BudgetError) && error.code !== "not_found") throw error;
      await feed.tryRead();
      return attempt();
    });
  };

  return {
    entry: await writeOrRetry(),
    // The signature stays in this function unless its transaction commits.
    sign: async (prepare) =>
      writeOrRetry((await signAgreement(record.text, signer, { domain })).text, prepare),
  };
}

/** The walk must be the one that the record pins, and of the key that the record names. */
async function requireWalked(
  { others, domain, closed }: PartyContext,
  { own, other }: OwnRecord,
  measurers: string[],
) {
  const profile = await others.profile(other.domain, closed, other.agent_card_sha256);
  const isPinned =
    profile.publicKey === other.public_key_ed25519_b64 &&
    profile.conduct.sha256 === own.conduct_record.sha256;
  if (isPinned && isWalkedBy(await others.conduct(profile, domain, closed), measurers)) return;
  throw new LimitError(
    `${other.domain} presents no walk of its key that a listed measurer signed`,
    `They list: ${measurers.join(", ") || "none"}.`,
  );
}

async function requireSignable({ signer }: PartyContext, books: Books, entry: DealEntry, offer: OfferEntry) {
  const state = stateOfOffer(entry, offer);
  if (state === "superseded") throw idUsed(entry);
  if (state === "lapsed") throw offerLapsed(offer.fileBy);
  if (state === "declined") throw refused("This party has already declined this offer.");
  if (offersThatAre(entry, "open").some((open) => !excludeEachOther(open, offer)))
    throw refused("This party has signed another offer for this deal, and both could be filed.");
  await requireCurrentKey(books, signer.publicKey);
}

export async function requireCurrentKey(books: Books, publicKey: string): Promise<void> {
  if ((await books.retiredKeys()).includes(publicKey))
    throw new InputError(
      "wrong_key",
      "This party's key has been replaced. Start it with its new key, or repeat the rotation if that was interrupted.",
    );
}

export interface SignedRecord extends Pick<SignedAgreement, "counterparty_key_checked" | "caveat"> {
  record: string;
  signing_sha256: string;
  counterparty: "valid" | "not_signed_yet";
}

/** Signs a record that was drafted elsewhere, and that its caller will carry to the other party. */
export async function signRecord(party: PartyContext, text: string): Promise<SignedRecord> {
  const { domain, limits, others, closed } = party;
  const record = readRecord(text, domain);
  const { other, hash } = record;
  // First, so that a domain that is not listed is never contacted.
  if (limits) checkLimits(limits, record);
  requireFileable(party, record);
  const published = await others
    .key(other.domain, other.key_url, closed)
    .catch(() => closed.throwIfAborted());
  if (published && published !== other.public_key_ed25519_b64)
    throw new InputError("wrong_key", `The key in the record is not the one that ${other.domain} publishes.`);
  await requireTrueLowerBound(party, record, closed);

  const permit = await permitToSign(party, record);
  const offer = heldOffer(await permit.sign(), hash);
  return {
    record: offer.record,
    signing_sha256: hash,
    counterparty: offer.hasBothSignatures ? "valid" : "not_signed_yet",
    counterparty_key_checked: Boolean(published),
    ...(!published && {
      caveat: `The key of ${other.domain} could not be fetched, so only the record's own claim to it was checked.`,
    }),
  };
}
