// The receiving side of the exchange (docs/exchange.md).
import pLimit from "p-limit";
import { messageOf } from "../../core/base/display.js";
import { ChirographError, InputError } from "../../core/base/errors.js";
import { requirePlainJson } from "../../core/base/json.js";
import { isJsonObject, type JsonObject } from "../../core/base/json-value.js";
import { memoize } from "../../core/base/memoize.js";
import { Unreachable } from "../../net/unreachable.js";
import type { Answerer, Reply } from "../a2a/reply.js";
import type { PartyContext } from "../context.js";
import { NO_REASON, shortened } from "../errors.js";
import {
  type DealEntry,
  heldOffer,
  idOf,
  type OfferEntry,
  type OfferInDeal,
  offerIn,
  stateOfOffer,
} from "../ledger/entry.js";
import { LimitError } from "../ledger/limits.js";
import type { Profile } from "../profile/profile.js";
import { checkOffer, readOffer } from "./checks.js";
import { proposalOf } from "./proposal.js";
import { disclosureOf, type OwnRecord, readStored } from "./record.js";
import { draftOffer, orderIn, termsOf } from "./request.js";
import { admit, announceAnswer, keepOffer, permitToSign } from "./signing.js";

/** Anyone can send a proposal, and each makes this party download a few files. */
const PROPOSALS_AT_ONCE = 64;
const PROPOSALS_WAITING = 1024;
/** The proposer files the record too, so a slow service must not hold up the answer for long. */
const FILING_SECONDS = 10;

/** An offer that has passed the mechanical checks. */
interface Received {
  record: OwnRecord;
  disclosure: Uint8Array | undefined;
  sender: Profile;
  files: Uint8Array[];
}

/**
 * Marks the errors that the proposer may be told, since the fault may be its own. A failed check is not stored: anyone
 * can send a damaged copy of a good proposal. No other error of this party's is ever passed on.
 */
function forProposer(error: unknown): never {
  if (error instanceof LimitError) throw error;
  if (error instanceof InputError) throw new ChirographError("failed_check", shortened(error.message));
  if (error instanceof Unreachable) throw new ChirographError("postponed_check", shortened(error.message));
  throw error;
}

export class Receiver implements Answerer {
  readonly #queue = pLimit(PROPOSALS_AT_ONCE);

  constructor(private readonly party: PartyContext) {}

  async reply(text: string, disclosure?: Uint8Array): Promise<Reply> {
    const { emit } = this.party;
    if (this.#queue.pendingCount >= PROPOSALS_WAITING)
      return { outcome: "undecided", reason: "This party is busy. Send the proposal again later." };
    try {
      const { entry, offer } = await this.#queue(() => this.#answer(text, disclosure));
      if (stateOfOffer(entry, offer) === "open") await this.#file(entry, offer.hash);
      return await this.#replyIn(entry, offer);
    } catch (error) {
      const code = error instanceof ChirographError ? error.code : undefined;
      if (code === "failed_check") {
        emit({ type: "refused", message: `Refused a proposal: ${messageOf(error)}` });
        return { outcome: "declined", reason: messageOf(error) };
      }
      emit({ type: "problem", message: `Could not decide on a proposal: ${messageOf(error)}` });
      const why = code === "postponed_check" ? messageOf(error) : "This party could not decide.";
      return { outcome: "undecided", reason: `${why} Send the proposal again later.` };
    }
  }

  async answered(hash: string): Promise<{ record: string; reply: Reply } | undefined> {
    const entry = await this.#dealWith(hash);
    const offer = entry && offerIn(entry, hash);
    return offer && { record: offer.record, reply: await this.#replyIn(entry, offer) };
  }

  /** The deal in which the ledger holds this offer as the other party's. */
  async #dealWith(hash: string): Promise<DealEntry | undefined> {
    const named = await this.party.ledger.transaction((books) => books.named(hash));
    return named.find(({ offers }) =>
      offers.some((offer) => offer.hash === hash && offer.by !== this.party.domain),
    );
  }

  async #answer(text: string, disclosure: Uint8Array | undefined): Promise<OfferInDeal> {
    const { party } = this;
    const record = await readOffer(text, party.domain).catch(forProposer);
    // Before the pins are compared, so that a lost answer is given again after either party changes its card.
    let entry = await this.#dealWith(record.hash);
    if (!entry) {
      const checked = await checkOffer(party, record, disclosure, party.closed).catch(forProposer);
      entry = await this.#settleOnce({ record, disclosure, ...checked });
    }
    return { entry, offer: heldOffer(entry, record.hash) };
  }

  /** Simultaneous copies share one decision. Across processes, the first answer to reach the ledger stands. */
  readonly #settleOnce = memoize(
    async (received: Received) =>
      (await this.#dealWith(received.record.hash)) ?? settle(this.party, received),
    { key: ({ record }) => record.hash, keep: "nothing" },
  );

  async #file(entry: DealEntry, hash: string): Promise<void> {
    const { filing, closed, emit } = this.party;
    await filing.file(entry, hash, closed, FILING_SECONDS).catch((error) => {
      const message = `Could not file ${hash} yet: ${messageOf(error)}`;
      if (!closed.aborted) emit({ type: "problem", deal: idOf(entry), signing_sha256: hash, message });
    });
  }

  /** Every answer is read from the ledger, so the same proposal always gets the same one. */
  async #replyIn(entry: DealEntry, offer: OfferEntry): Promise<Reply> {
    const { ledger, domain } = this.party;
    const state = stateOfOffer(entry, offer);
    if (state === "filed" || state === "open") return { outcome: "signed", record: offer.record };
    if (state === "awaiting_decision")
      return { outcome: "deferred", reason: "This party will decide later." };
    const ended = state === "lapsed" ? "The offer has lapsed." : "This deal is already agreed.";
    const reason = offer.refusal?.reason ?? ended;
    const counter = offerIn(entry, offer.refusal?.counter);
    if (!counter || stateOfOffer(entry, counter) !== "open") return { outcome: "declined", reason };
    const disclosure = await disclosureOf(ledger, readStored(counter.record, domain));
    return { outcome: "declined", reason, counter: counter.record, ...(disclosure && { disclosure }) };
  }
}

/** Gives the deal with this party's answer in it. */
async function settle(party: PartyContext, received: Received): Promise<DealEntry> {
  const { record } = received;
  const entry = await decideOn(party, received).catch((error) => {
    if (!(error instanceof LimitError)) throw error;
    return decline(party, record, `This party's limits refuse the proposal: ${error.reason}.`);
  });
  announceAnswer(party, entry, record.hash);
  return entry;
}

async function decideOn(party: PartyContext, received: Received): Promise<DealEntry> {
  const { ledger, others, domain, decide, closed, emit } = party;
  const { record, sender, files, disclosure } = received;
  const { hash } = record;
  // Outside the next step, since the proposer is not told of this party's trouble with its recorder.
  await party.feed.ready();
  const permit = await permitToSign(party, record).catch(forProposer);
  if (!decide) return decline(party, record, "This party takes no proposals.");
  const conduct = await others.conduct(sender, domain, closed);
  const decision: unknown = await decide(proposalOf(record, permit.entry, conduct, disclosure));

  if (decision === true) {
    await ledger.keepFiles(files);
    return permit
      .sign(async (current, books) => {
        if (offerIn(current, hash)?.refusal) return false;
        // After a crash from here on, the same answer is given, and the record is filed.
        await books.addPending(hash, current.key);
        return true;
      })
      .catch(forProposer);
  }
  if (isJsonObject(decision) && isJsonObject(decision.counter))
    return counter(
      party,
      received,
      decision.counter,
      reasonIn(decision.reason, "This party offers other terms."),
    );
  if (isJsonObject(decision) && decision.defer === true) {
    await ledger.keepFiles(files);
    const entry = await keepOffer(party, record).catch(forProposer);
    const message = `The offer ${hash} of ${sender.domain} awaits a decision. Accept or decline the deal ${idOf(entry)}.`;
    emit({ type: "awaiting_decision", deal: idOf(entry), signing_sha256: hash, message });
    return entry;
  }
  return decline(party, record, reasonIn(decision, NO_REASON));
}

async function counter(party: PartyContext, received: Received, given: JsonObject, reason: string) {
  const { record, sender } = received;
  const { hash, draft } = record;
  const order = orderIn(record);
  const page = order.terms.disclosure_url;
  // The proposal's disclosure stays pinned unless the counter-offer points at another page.
  const disclosure = (given.disclosure_url ?? page) === page ? received.disclosure : undefined;
  const terms = termsOf(counterTerms(order.terms, given), disclosure);
  const identity = { agreementId: draft.agreement_id, openedBy: draft.offer?.opened_by ?? sender.domain };
  const offer = await draftOffer(party, { ...order, terms, disclosure }, identity, sender, party.closed);
  try {
    const permit = await permitToSign(party, offer);
    return await permit.sign(async (current, books) => {
      const known = offerIn(current, hash);
      if (known?.isSigned || known?.refusal) return false;
      const answered = known ?? (await admit(party, books, record, sender.domain)).offer;
      answered.refusal = { reason, counter: offer.hash };
      // The history shows the offer before its answer.
      if (!known) current.offers.splice(-1, 0, answered);
      return true;
    });
  } catch (error) {
    if (!(error instanceof LimitError)) throw error;
    party.emit({ type: "problem", signing_sha256: hash, message: `Made no counter-offer. ${error.message}` });
    return decline(party, record, NO_REASON);
  }
}

const decline = (party: PartyContext, record: OwnRecord, why: string) =>
  keepOffer(party, record, { reason: shortened(why) }).catch(forProposer);

const reasonIn = (given: unknown, otherwise: string) =>
  shortened((typeof given === "string" && given.trim()) || otherwise);

/** Only members that the format defines are carried over, so that a counter-offer never repeats a clause unasked. */
function counterTerms(proposed: JsonObject, given: JsonObject): JsonObject {
  requirePlainJson({ counter: given });
  const { what, disclosure_url, currency, amount_minor_units, minor_unit_scale } = proposed;
  const { consideration: _, who_pays_whom: __, disclosure_sha256: ___, ...own } = given;
  // The proposer chose its scale, so new minor units are never read by it.
  const price = own.amount_minor_units === undefined ? { amount_minor_units, minor_unit_scale } : {};
  const terms: JsonObject = { what, disclosure_url, currency, ...price, ...own };
  // As in `{ ...proposal.terms, amount }`, where the proposal's own price comes along.
  const isOutdated = own.amount !== undefined && terms.amount_minor_units === amount_minor_units;
  return isOutdated ? { ...terms, amount_minor_units: undefined, minor_unit_scale: undefined } : terms;
}
