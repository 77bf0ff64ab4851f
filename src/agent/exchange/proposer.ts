// The calls that make a deal: `propose`, and `accept` or `decline` for an offer that waits.

import { counted, messageOf } from "../../core/base/display.js";
import { hasCode, InputError } from "../../core/base/errors.js";
import { readJson } from "../../core/base/json.js";
import { canonicalJson } from "../../core/records/agreement/canonical.js";
import { causeOf, Unreachable } from "../../net/unreachable.js";
import type { Reply } from "../a2a/reply.js";
import type { PartyContext } from "../context.js";
import { type Deal, dealOf, findDeal, findDealIn } from "../deal.js";
import {
  DeclinedError,
  idUsed,
  inShortQuotes,
  NO_REASON,
  offerLapsed,
  PendingError,
  shortened,
  withOpenOffer,
} from "../errors.js";
import { priceText } from "../ledger/amounts.js";
import {
  type DealEntry,
  heldOffer,
  idOf,
  type OfferEntry,
  type OfferInDeal,
  offerIn,
  offersThatAre,
  stateOfOffer,
} from "../ledger/entry.js";
import { checkLimits } from "../ledger/limits.js";
import { unlessAborted } from "../waiting.js";
import { checkOffer, requireFileable, requireSignedBy } from "./checks.js";
import type { SavedEvidence } from "./filing.js";
import { agreementFor, isOfferFor, type PlacedOrder, placeOrder } from "./orders.js";
import { type Proposal, proposalOf } from "./proposal.js";
import { type OwnRecord, readRecord, replacedBy } from "./record.js";
import { draftOffer, type Order, type ProposalRequest } from "./request.js";
import { announceAnswer, keepOffer, permitToSign } from "./signing.js";

export interface ProposeOptions {
  /** `filed`, the default, takes about a second. `anchored` waits for the block, which takes hours. */
  until?: "filed" | "anchored";
  signal?: AbortSignal;
}

/** The agreement's verified bundle, and its deal. */
export interface Agreed extends SavedEvidence {
  deal: Deal;
}

/** One call of `propose` or `accept`. */
interface Call {
  party: PartyContext;
  until: ProposeOptions["until"];
  signal: AbortSignal;
  /** The deal with this call's signature in it, so that its error can name the offer even if the ledger has closed. */
  entry?: DealEntry;
}

type Declined = Reply & { outcome: "declined" };

const FILING_SECONDS = 45;

/** Whatever fails, the error says what is still open. */
async function inCall(call: Call, work: () => Promise<Agreed>): Promise<Agreed> {
  try {
    call.signal.throwIfAborted();
    return await work();
  } catch (error) {
    const { party, entry } = call;
    throw withOpenOffer(error, entry && (await party.ledger.deal(entry.key).catch(() => entry)));
  }
}

export const propose = (call: Call, request: ProposalRequest): Promise<Agreed> =>
  inCall(call, async () => {
    const { party, signal } = call;
    const placed = await unlessAborted(placeOrder(party, request, true), signal);
    const { order, entry } = placed;
    call.entry = entry;
    // From then on, the same request without an id is a new deal.
    const forgetRequest = async () => {
      if (order.id === undefined && entry.request)
        await party.ledger.change(entry.key, (now) => delete now.request);
    };
    const getSigned = async () => {
      const made = await offerFor(party, placed, signal);
      call.entry = made.entry;
      if (made.offer.hasBothSignatures) return made;
      return party.filing.whileInProgress(made.offer.hash, () => send(call, made, order));
    };
    const agreed = await conclude(call, entry, (now) => agreementFor(placed, now), getSigned).catch(
      async (error) => {
        if (hasCode(error, "declined", "id_used")) await forgetRequest();
        throw error;
      },
    );
    await forgetRequest();
    return agreed;
  });

/** Countersigns and files the offer that waits for this party. Repeating it finishes the same agreement. */
export const accept = (call: Call, name: string): Promise<Agreed> =>
  inCall(call, async () => {
    const { party, signal } = call;
    const entry = await findDeal(party, name);
    call.entry = entry;
    const offer = offerToAccept(entry, name);
    const outcomeIn = (now: DealEntry) => {
      const current = offerIn(now, offer.hash) ?? offer;
      if (stateOfOffer(now, current) === "superseded") throw idUsed(now);
      return current.filed && current;
    };
    const getSigned = async () => {
      if (offer.isSigned) return { entry, offer };
      const record = readRecord(offer.record, party.domain);
      requireFileable(party, record);
      const permit = await unlessAborted(permitToSign(party, record), signal);
      call.entry = await permit.sign();
      announceAnswer(party, call.entry, offer.hash);
      return { entry: call.entry, offer };
    };
    return conclude(call, entry, outcomeIn, getSigned);
  });

/** The other party learns of it when it next asks. An offer that this party made stays open until it ends. */
export async function decline(party: PartyContext, name: string, why: string | undefined): Promise<Deal> {
  const reason = shortened(why?.trim() || NO_REASON);
  const { entry, waiting } = await party.ledger.transaction(async (books) => {
    const entry = await findDealIn(books, party.domain, name);
    const named = offerIn(entry, name);
    const waiting = offersThatAre(entry, "awaiting_decision").filter((offer) => offer === (named ?? offer));
    const last = named ?? entry.offers.at(-1);
    if (waiting.length === 0 && !(last && stateOfOffer(entry, last) === "declined"))
      throw nothingWaits(entry, last);
    for (const offer of waiting) offer.refusal = { reason };
    await books.save(entry);
    return { entry, waiting };
  });
  for (const { hash } of waiting) announceAnswer(party, entry, hash);
  return dealOf(entry, party.folder);
}

/** An unsigned record that the limits for each agreement allow. */
export async function draft(party: PartyContext, request: ProposalRequest): Promise<string> {
  const placed = await placeOrder(party, request, false);
  if (agreementFor(placed, placed.entry))
    throw new InputError("id_used", `The deal ${idOf(placed.entry)} is already agreed on these terms.`);
  const { text } = await draftFor(party, placed, party.closed);
  await party.ledger.change(placed.entry.key, (entry) => {
    entry.drafted = [...new Set(entry.drafted).add(placed.agreementId)];
  });
  return text;
}

/**
 * Gives the agreement that `outcomeIn` finds on file, or else files the one that `getSigned` gives. Whatever
 * fails, the recorder has the last word: the other party may have filed this offer or an earlier one meanwhile.
 */
async function conclude(
  { party, until, signal }: Call,
  entry: DealEntry,
  outcomeIn: (entry: DealEntry) => OfferEntry | undefined,
  getSigned: () => Promise<OfferInDeal>,
): Promise<Agreed> {
  const { filing, feed, ledger, folder } = party;
  async function file({ entry, offer: { hash } }: OfferInDeal) {
    const saved = await filing.file(entry, hash, signal, FILING_SECONDS).catch((cause) => {
      signal.throwIfAborted();
      if (hasCode(cause, "refused", "erased")) throw cause;
      const why = `Both parties have signed, but there is no bundle yet. ${messageOf(cause)}\nMake the same call again to finish; that makes no second agreement.`;
      throw new Unreachable(why, { cause });
    });
    return { ...saved, hash };
  }
  async function askRecorder(error: unknown) {
    if (signal.aborted) throw error instanceof PendingError ? error : signal.reason;
    if ((await ledger.deal(entry.key)).offers.some(({ isSigned }) => isSigned)) await feed.tryRead(signal);
    const now = await ledger.deal(entry.key);
    const offer = outcomeIn(now);
    if (!offer) throw error;
    return file({ entry: now, offer });
  }

  const known = outcomeIn(entry);
  const filed = await (known ? file({ entry, offer: known }) : getSigned().then(file).catch(askRecorder));
  const evidence =
    until === "anchored" ? await filing.untilAnchored(filed.entry, filed.hash, signal) : filed.evidence;
  signal.throwIfAborted();
  return { ...evidence, deal: dealOf(filed.entry, folder) };
}

async function draftFor(party: PartyContext, placed: PlacedOrder, signal: AbortSignal): Promise<OwnRecord> {
  const { others, recorder, limits } = party;
  const { order } = placed;
  const other = await others.profile(order.to, signal);
  await others.endpoint(order.to, signal);
  if (!other.recorders.includes(recorder)) {
    const why = `Its agent card accepts these recorders, and not ${recorder}: ${other.recorders.join(", ")}.`;
    throw new DeclinedError(order.to, shortened(why));
  }
  const record = await draftOffer(party, order, placed, other, signal);
  if (limits) checkLimits(limits, record);
  return record;
}

/** The open offer that an earlier or simultaneous call made for this order, or else a new one. */
async function offerFor(party: PartyContext, placed: PlacedOrder, signal: AbortSignal): Promise<OfferInDeal> {
  const { domain, signer, now } = party;
  const resumable = (entry: DealEntry) =>
    offersThatAre(entry, "open").find((offer) => {
      const { by, publicKey, fileBy, refusal } = offer;
      const counter = offerIn(entry, refusal?.counter);
      // After a plain no, asking again is a new offer. After a counter-offer, it gets the same answer.
      const isAnswered = refusal && !(counter && stateOfOffer(entry, counter) === "awaiting_decision");
      const hasTime = !fileBy || Date.parse(fileBy) > now().getTime();
      const isOwn = by === domain && publicKey === signer.publicKey;
      return isOwn && !isAnswered && hasTime && isOfferFor(placed, offer);
    });
  let earlier = resumable(placed.entry);
  if (earlier) return { entry: placed.entry, offer: earlier };

  const record = await draftFor(party, placed, signal);
  const permit = await unlessAborted(permitToSign(party, record), signal);
  const entry = await permit.sign((current) => {
    earlier = resumable(current);
    return !earlier;
  });
  return { entry, offer: earlier ?? heldOffer(entry, record.hash) };
}

/** Gives the offer with both signatures, or throws the other party's answer. */
async function send(
  call: Call,
  { entry, offer }: OfferInDeal,
  { to, disclosure }: Order,
): Promise<OfferInDeal> {
  const { party, signal } = call;
  const { ledger, others, emit, domain, answerSeconds: seconds } = party;
  const about = { deal: idOf(entry), signing_sha256: offer.hash };
  const noAnswer = (why: string) =>
    new Unreachable(
      `${to} gave no answer: ${why}\nPropose the same again to resend it; that makes no second agreement.`,
    );
  const onDeferred = () => {
    const message = `${to} will decide later. Waiting up to ${counted(seconds, "second")} for its answer.`;
    emit({ type: "deferred", ...about, message });
  };
  signal.throwIfAborted();
  const reply = await others
    .send(to, { record: offer.record, disclosure }, { seconds, signal, onDeferred })
    .catch((error) => {
      signal.throwIfAborted();
      throw noAnswer(inShortQuotes(causeOf(error)));
    });
  if (reply.outcome === "undecided")
    throw noAnswer(`it has not decided. It says: ${inShortQuotes(reply.reason)}`);
  if (reply.outcome === "deferred") throw new PendingError(to, signal.reason);
  if (reply.outcome === "declined") throw await noteDeclined(call, { entry, offer }, reply);

  const record = await countersigned(offer.record, reply.record, [domain, to]).catch((error) => {
    if (!(error instanceof InputError)) throw error;
    throw noAnswer(
      `what it sent is not this offer with its signature added: ${inShortQuotes(error.message)}`,
    );
  });
  const signed = await ledger.change(entry.key, (now) => {
    const stored = offerIn(now, offer.hash);
    if (stored && !stored.filed) Object.assign(stored, { record, hasBothSignatures: true });
  });
  emit({ type: "signed", ...about, message: `${to} signed ${offer.hash}.` });
  return { entry: signed, offer };
}

/** The offer stays open: whatever the other party says now, it can countersign it until it ends. */
async function noteDeclined(call: Call, { entry, offer }: OfferInDeal, reply: Declined) {
  const { ledger, emit } = call.party;
  const reason = shortened(reply.reason);
  const about = { deal: idOf(entry), signing_sha256: offer.hash };
  const counter = await keepCounterOffer(call, { entry, offer }, reply).catch((error) => {
    call.signal.throwIfAborted();
    emit({ type: "refused", ...about, message: `Refused a counter-offer: ${shortened(messageOf(error))}` });
    return undefined;
  });
  await ledger.change(entry.key, (now) => {
    const stored = offerIn(now, offer.hash);
    if (stored) stored.refusal = { reason, counter: counter?.signing_sha256 };
  });
  const error = new DeclinedError(entry.counterparty, reason, counter);
  emit({ type: "declined", ...about, message: error.message });
  return error;
}

/** Checks a counter-offer as any proposal is checked, and leaves it in the ledger to await a decision. */
async function keepCounterOffer(
  { party, signal }: Call,
  { entry, offer }: OfferInDeal,
  { counter: text, disclosure }: Declined,
): Promise<Proposal | undefined> {
  if (text === undefined) return undefined;
  const record = readRecord(text, party.domain);
  const { agreement_id: agreementId, offer: member } = record.draft;
  await requireSignedBy(text, entry.counterparty);
  if (
    agreementId !== offer.agreementId ||
    member?.opened_by !== offer.openedBy ||
    replacedBy(record) !== offer.replaces
  )
    throw new InputError(
      "mismatch",
      "It must have `offer`, with the agreement_id and opened_by of the offer that it answers.",
    );
  const { sender, files } = await checkOffer(party, record, disclosure, signal);
  const conduct = await party.others.conduct(sender, party.domain, signal);
  await party.ledger.keepFiles(files);
  return proposalOf(record, await keepOffer(party, record), conduct, disclosure);
}

/** Never guesses among several: the other party could have added one since the caller looked. */
function offerToAccept(entry: DealEntry, name: string): OfferEntry {
  const named = offerIn(entry, name);
  const waiting = offersThatAre(entry, "awaiting_decision");
  if (!named && waiting.length > 1) {
    const choices = waiting.map(({ hash, price }) => (price ? `${hash} (${priceText(price)})` : hash));
    throw new InputError(
      "bad_option",
      `Several offers wait in the deal ${idOf(entry)}. Name one of: ${choices.join(", ")}.`,
    );
  }
  const offer = named ?? waiting[0] ?? entry.offers.at(-1);
  if (offer?.by === entry.counterparty && !["declined", "lapsed"].includes(stateOfOffer(entry, offer)))
    return offer;
  throw nothingWaits(entry, offer);
}

const nothingWaits = (entry: DealEntry, last: OfferEntry | undefined) =>
  last?.hasLapsed
    ? offerLapsed(last.fileBy)
    : new InputError(
        "not_ready",
        `No offer of ${entry.counterparty} awaits a decision in the deal ${idOf(entry)}.`,
      );

/** The answer's canonical text. Throws unless it is the offer's own bytes with one more valid signature. */
async function countersigned(offer: string, answer: string, domains: string[]): Promise<string> {
  await requireSignedBy(answer, ...domains);
  const record = readJson(answer).value ?? {};
  const entries = Array.isArray(record.signatures) ? record.signatures : [];
  if (entries.some((entry) => canonicalJson({ ...record, signatures: [entry] }) === offer))
    return canonicalJson(record);
  throw new InputError("mismatch", "It differs from the offer.");
}
