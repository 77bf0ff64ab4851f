// The calls that make a deal: `propose`, and `accept` or `decline` for an offer that waits.

import { counted, messageOf } from "../../core/base/display.js";
import { hasCode, InputError } from "../../core/base/errors.js";
import { readJson } from "../../core/base/json.js";
import { canonicalJson } from "../../core/records/agreement/canonical.js";
import { causeOf, Unreachable } from "../../net/unreachable.js";
import type { Reply } from "../a2a/reply.js";
import { type Deal, dealOf, findDeal } from "../deal.js";
import {
  DeclinedError,
  inShortQuotes,
  offerLapsed,
  PendingError,
  shortened,
  withOpenOffer,
} from "../errors.js";
import {
  type DealEntry,
  idOf,
  type OfferEntry,
  offerIn,
  offersThatAre,
  stateOfOffer,
} from "../ledger/entry.js";
import { checkLimits } from "../ledger/limits.js";
import { unlessAborted } from "../profile/shared-get.js";
import { checkOffer, requireFileable, requireSignedBy } from "./checks.js";
import type { Exchange } from "./feed.js";
import type { SavedEvidence } from "./filing.js";
import { agreementFor, isOfferFor, type PlacedOrder, placeOrder } from "./orders.js";
import { type Proposal, proposalOf } from "./proposal.js";
import { type OwnRecord, readRecord, replacedBy } from "./record.js";
import { draftOffer, type Order, type ProposalRequest } from "./request.js";
import { admit, idUsed, permitToSign } from "./signing.js";

export interface ProposeOptions {
  /** `filed`, the default, takes about a second. `anchored` waits for the block, which takes hours. */
  until?: "filed" | "anchored";
  signal?: AbortSignal;
}

/** The agreement's verified bundle, and its deal. */
export interface Agreed extends SavedEvidence {
  deal: Deal;
}

/** An offer, and its deal as it was last read. */
interface OfferInDeal {
  entry: DealEntry;
  offer: OfferEntry;
}

interface Call {
  until: ProposeOptions["until"];
  signal: AbortSignal;
  /** The deal with this call's signature in it, so that its error can name the offer even if the ledger has closed. */
  entry?: DealEntry;
}

const FILING_SECONDS = 45;

export class Proposer {
  constructor(
    private readonly party: Exchange,
    private readonly answerSeconds: number,
  ) {}

  async propose(
    request: ProposalRequest,
    until: ProposeOptions["until"],
    signal: AbortSignal,
  ): Promise<Agreed> {
    const call: Call = { until, signal };
    // From here on, the same request without an id is a new deal.
    const forgetRequest = async ({ order, entry }: PlacedOrder) => {
      if (order.id === undefined && entry.request)
        await this.party.ledger.change(entry.key, (now) => delete now.request);
    };
    try {
      signal.throwIfAborted();
      const placed = await unlessAborted(placeOrder(this.party, request, true), signal);
      call.entry = placed.entry;
      const outcomeIn = (entry: DealEntry) => agreementFor(placed, entry);
      const getSigned = () => this.#negotiate(placed, call);
      const agreed = await this.#conclude(placed.entry, outcomeIn, getSigned, call).catch(async (error) => {
        if (hasCode(error, "declined", "id_used")) await forgetRequest(placed);
        throw error;
      });
      await forgetRequest(placed);
      return agreed;
    } catch (error) {
      throw await this.#explained(error, call);
    }
  }

  /** An unsigned record that the limits for each agreement allow. */
  async draft(request: ProposalRequest, signal: AbortSignal): Promise<string> {
    const placed = await placeOrder(this.party, request, false);
    if (agreementFor(placed, placed.entry))
      throw new InputError("id_used", `The deal ${idOf(placed.entry)} is already agreed on these terms.`);
    const { text } = await this.#draft(placed, signal);
    await this.party.ledger.change(placed.entry.key, (entry) => {
      entry.drafted = [...new Set(entry.drafted).add(placed.agreementId)];
    });
    return text;
  }

  /** Countersigns and files the offer that waits for this party. Repeating it finishes the same agreement. */
  async accept(name: string, until: ProposeOptions["until"], signal: AbortSignal): Promise<Agreed> {
    const { domain, ledger } = this.party;
    const call: Call = { until, signal };
    try {
      signal.throwIfAborted();
      const entry = await ledger.transaction((books) => findDeal(books, domain, name));
      call.entry = entry;
      const offer = offerToAccept(entry, name);
      const outcomeIn = (now: DealEntry) => {
        const current = offerIn(now, offer.hash) ?? offer;
        if (stateOfOffer(now, current) === "superseded") throw idUsed(now);
        return current.filed && current;
      };
      const getSigned = async () => {
        if (offer.isSigned) return { entry, offer };
        const record = readRecord(offer.record, domain);
        requireFileable(this.party, record);
        const permit = await unlessAborted(permitToSign(this.party, record), signal);
        call.entry = await permit.sign();
        const message = `Signed ${offer.hash}, proposed by ${entry.counterparty}.`;
        this.party.emit({ type: "signed", deal: idOf(entry), signing_sha256: offer.hash, message });
        return { entry: call.entry, offer };
      };
      return await this.#conclude(entry, outcomeIn, getSigned, call);
    } catch (error) {
      throw await this.#explained(error, call);
    }
  }

  /** The other party learns of it when it next asks. An offer that this party made stays open until it ends. */
  async decline(name: string, why: string | undefined): Promise<Deal> {
    const { domain, ledger, folder, emit } = this.party;
    const reason = shortened(why?.trim() || "This party gave no reason.");
    const { entry, waiting } = await ledger.transaction(async (books) => {
      const entry = await findDeal(books, domain, name);
      const named = offerIn(entry, name);
      const waiting = offersThatAre(entry, "awaiting_decision").filter((offer) => offer === (named ?? offer));
      const last = named ?? entry.offers.at(-1);
      if (waiting.length === 0 && !(last && stateOfOffer(entry, last) === "declined"))
        throw nothingWaits(entry, last);
      for (const offer of waiting) offer.refusal = { reason };
      await books.save(entry);
      return { entry, waiting };
    });
    for (const { hash } of waiting) {
      const message = `Declined ${hash}, proposed by ${entry.counterparty}: ${reason}`;
      emit({ type: "declined", deal: idOf(entry), signing_sha256: hash, message });
    }
    return dealOf(entry, folder);
  }

  /**
   * Gives the agreement that `outcomeIn` finds on file, or else files the one that `getSigned` gives. Whatever
   * fails, the recorder has the last word: the other party may have filed this offer or an earlier one meanwhile.
   */
  async #conclude(
    entry: DealEntry,
    outcomeIn: (entry: DealEntry) => OfferEntry | undefined,
    getSigned: () => Promise<OfferInDeal>,
    { until, signal }: Call,
  ): Promise<Agreed> {
    const { filing, feed, ledger, folder } = this.party;
    const file = async ({ entry, offer: { hash } }: OfferInDeal) => ({
      hash,
      ...(await filing.file(entry, hash, signal, FILING_SECONDS).catch((cause) => {
        signal.throwIfAborted();
        if (hasCode(cause, "refused", "erased")) throw cause;
        const why = `Both parties have signed, but there is no bundle yet. ${messageOf(cause)}`;
        throw new Unreachable(`${why}\nMake the same call again to finish; that makes no second agreement.`, {
          cause,
        });
      })),
    });
    const known = outcomeIn(entry);
    const filed = await (known
      ? file({ entry, offer: known })
      : getSigned()
          .then(file)
          .catch(async (error) => {
            if (signal.aborted) throw error instanceof PendingError ? error : signal.reason;
            if ((await ledger.change(entry.key)).offers.some(({ isSigned }) => isSigned))
              await feed.tryRead(signal);
            const now = await ledger.change(entry.key);
            const offer = outcomeIn(now);
            if (!offer) throw error;
            return file({ entry: now, offer });
          }));
    const evidence =
      until === "anchored" ? await filing.untilAnchored(filed.entry, filed.hash, signal) : filed.evidence;
    signal.throwIfAborted();
    return { ...evidence, deal: dealOf(filed.entry, folder) };
  }

  async #explained(error: unknown, { entry }: Call) {
    return withOpenOffer(error, entry && (await this.party.ledger.change(entry.key).catch(() => entry)));
  }

  async #draft(placed: PlacedOrder, signal: AbortSignal): Promise<OwnRecord> {
    const { others, recorder, limits } = this.party;
    const { order } = placed;
    const other = await others.profile(order.to, signal);
    await others.endpoint(order.to, signal);
    if (!other.recorders.includes(recorder)) {
      const why = `Its agent card accepts these recorders, and not ${recorder}: ${other.recorders.join(", ")}.`;
      throw new DeclinedError(order.to, shortened(why));
    }
    const record = await draftOffer(this.party, order, placed, other, signal);
    if (limits) checkLimits(limits, record);
    return record;
  }

  /** The order's offer with both signatures. */
  async #negotiate(placed: PlacedOrder, call: Call): Promise<OfferInDeal> {
    const held = await this.#offer(placed, call.signal);
    call.entry = held.entry;
    if (held.offer.hasBothSignatures) return held;
    return this.party.filing.whileInProgress(held.offer.hash, () =>
      this.#send(held, placed.order, call.signal),
    );
  }

  async #send(
    { entry, offer }: OfferInDeal,
    { to, disclosure }: Order,
    signal: AbortSignal,
  ): Promise<OfferInDeal> {
    const { ledger, others, emit, domain } = this.party;
    const noAnswer = (why: string) =>
      new Unreachable(
        `${to} gave no answer: ${why}\nPropose the same again to resend it; that makes no second agreement.`,
      );
    const onDeferred = () => {
      const message = `${to} will decide later. Waiting up to ${counted(this.answerSeconds, "second")} for its answer.`;
      emit({ type: "deferred", deal: idOf(entry), signing_sha256: offer.hash, message });
    };
    signal.throwIfAborted();
    const reply = await others
      .send(to, { record: offer.record, disclosure }, { seconds: this.answerSeconds, signal, onDeferred })
      .catch((error) => {
        signal.throwIfAborted();
        throw noAnswer(inShortQuotes(causeOf(error)));
      });
    if (reply.outcome === "undecided")
      throw noAnswer(`it has not decided. It says: ${inShortQuotes(reply.reason)}`);
    if (reply.outcome === "deferred") throw new PendingError(to, signal.reason);
    if (reply.outcome === "declined") throw await this.#declined({ entry, offer }, reply, signal);

    const record = await countersigned(offer.record, reply.record, [domain, to]).catch((error) => {
      throw error instanceof InputError
        ? noAnswer(`what it sent is not this offer with its signature added: ${inShortQuotes(error.message)}`)
        : error;
    });
    const signed = await ledger.change(entry.key, (now) => {
      const stored = offerIn(now, offer.hash);
      if (stored && !stored.filed) Object.assign(stored, { record, hasBothSignatures: true });
    });
    emit({
      type: "signed",
      deal: idOf(entry),
      signing_sha256: offer.hash,
      message: `${to} signed ${offer.hash}.`,
    });
    return { entry: signed, offer };
  }

  /** The open offer that an earlier or simultaneous call made for this order, or else a new one. */
  async #offer(placed: PlacedOrder, signal: AbortSignal): Promise<OfferInDeal> {
    const { domain, signer, now } = this.party;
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
    const earlier = resumable(placed.entry);
    if (earlier) return { entry: placed.entry, offer: earlier };

    const record = await this.#draft(placed, signal);
    const permit = await unlessAborted(permitToSign(this.party, record), signal);
    let other: OfferEntry | undefined;
    const entry = await permit.sign((current) => {
      other = resumable(current);
      return !other;
    });
    const offer = other ?? offerIn(entry, record.hash);
    if (!offer) throw new RangeError(`The ledger did not keep ${record.hash}.`);
    return { entry, offer };
  }

  /** The offer stays open: whatever the other party says now, it can countersign it until it ends. */
  async #declined(
    { entry, offer }: OfferInDeal,
    reply: Reply & { outcome: "declined" },
    signal: AbortSignal,
  ) {
    const { ledger, emit } = this.party;
    const reason = shortened(reply.reason);
    const about = { deal: idOf(entry), signing_sha256: offer.hash };
    const counter = await this.#counterTo(offer, entry.counterparty, reply, signal).catch((error) => {
      signal.throwIfAborted();
      emit({ type: "refused", ...about, message: `Refused a counter-offer: ${shortened(messageOf(error))}` });
      return undefined;
    });
    await ledger.change(entry.key, (now) => {
      Object.assign(offerIn(now, offer.hash) ?? {}, {
        refusal: { reason, counter: counter?.signing_sha256 },
      });
    });
    const error = new DeclinedError(entry.counterparty, reason, counter);
    emit({ type: "declined", ...about, message: error.message });
    return error;
  }

  /** Checks a counter-offer as any proposal is checked, and leaves it in the ledger to await a decision. */
  async #counterTo(
    offer: OfferEntry,
    from: string,
    { counter: text, disclosure }: Reply & { outcome: "declined" },
    signal: AbortSignal,
  ): Promise<Proposal | undefined> {
    const { domain, ledger, others } = this.party;
    if (text === undefined) return undefined;
    const record = readRecord(text, domain);
    const { agreement_id: agreementId, offer: member } = record.draft;
    await requireSignedBy(text, from);
    if (
      agreementId !== offer.agreementId ||
      member?.opened_by !== offer.openedBy ||
      replacedBy(record) !== offer.replaces
    )
      throw new InputError(
        "mismatch",
        "It must have `offer`, with the agreement_id and opened_by of the offer that it answers.",
      );
    const { sender, files } = await checkOffer(this.party, record, disclosure, signal);
    const conduct = await others.conduct(sender, domain, signal);
    await ledger.keepFiles(files);
    const entry = await ledger.transaction(async (books) => {
      const { entry } = await admit(this.party, books, record, from);
      await books.save(entry);
      return entry;
    });
    return proposalOf(record, entry, conduct, disclosure);
  }
}

/** Never guesses among several: the other party could have added one since the caller looked. */
function offerToAccept(entry: DealEntry, name: string): OfferEntry {
  const named = offerIn(entry, name);
  const waiting = offersThatAre(entry, "awaiting_decision");
  if (!named && waiting.length > 1) {
    const choices = waiting.map(({ hash, price }) =>
      price ? `${hash} (${price.currency} ${price.amount})` : hash,
    );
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
