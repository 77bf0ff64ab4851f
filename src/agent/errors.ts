import { messageOf, printableJson, quoted } from "../core/base/display.js";
import { ChirographError, InputError } from "../core/base/errors.js";
import { Unreachable } from "../net/unreachable.js";
import { changedMembers, type Proposal } from "./exchange/proposal.js";
import { priceText } from "./ledger/amounts.js";
import { agreementInForce, type DealEntry, idOf, longestOpen } from "./ledger/entry.js";

const MAX_REASON_LENGTH = 1000;
export const NO_REASON = "This party gave no reason.";

/** A reason as it is stored and passed on, whoever wrote it. */
export const shortened = (reason: string): string =>
  reason.length > MAX_REASON_LENGTH ? `${reason.slice(0, MAX_REASON_LENGTH).toWellFormed()}…` : reason;

/** Another party's text inside one of our sentences. Its own quotation marks cannot end the quotation. */
export const inQuotes = (text: string): string => printableJson(JSON.stringify(shortened(text)));

const MAX_QUOTATION_BYTES = 500;

/** The same for an error, which a model may be given. It counts bytes, since one character can take a long escape. */
export function inShortQuotes(text: string): string {
  let quotation = inQuotes(text);
  for (let length = MAX_QUOTATION_BYTES; Buffer.byteLength(quotation) > MAX_QUOTATION_BYTES; length -= 25)
    quotation = inQuotes(`${text.slice(0, length).toWellFormed()}…`);
  return quotation;
}

/** An offer that this party has signed, and that can still be filed. */
export interface OpenOffer {
  deal: string;
  signing_sha256: string;
  /** Null for a record that has no end. */
  file_by: string | null;
}

/** Any error of `propose` or `accept`. */
export type DealError = ChirographError & { offer: OpenOffer | null };

/** The other party said no. */
export class DeclinedError extends ChirographError<"declined"> {
  override name = "DeclinedError";
  /** The other party holds this party's signature, and can change its mind until this offer ends. */
  readonly offer: OpenOffer | null = null;

  constructor(
    readonly counterparty: string,
    /** From the other party, so nothing has checked it. */
    readonly reason: string,
    /** What it offers instead. `accept` or `decline` answers that. */
    readonly counter?: Proposal,
  ) {
    const refusal = `${counterparty} declined${reason ? `: ${inQuotes(reason)}` : ", and gave no reason."}`;
    super("declined", counter ? `${refusal}\n${counterInWords(counter)}` : refusal);
  }
}

/** Whoever reads only this must not take a counter-offer for a new price alone, if it is more. */
function counterInWords({ price, changes, deal }: Proposal): string {
  const others = changedMembers(changes ?? []).filter((pointer) => pointer !== "/terms/amount_minor_units");
  const listed = [...others.slice(0, 8).map(quoted), ...(others.length > 8 ? ["more"] : [])];
  const amount = price ? ` of ${priceText(price)}` : "";
  const warning = listed.length > 0 ? `, which also changes ${listed.join(", ")}` : "";
  return `It made a counter-offer${amount}${warning}. Accept or decline the deal ${deal}.`;
}

/** The other party has the offer, and has left the decision for later. */
export class PendingError extends Unreachable {
  override name = "PendingError";
  readonly offer: OpenOffer | null = null;

  /** `cause` is the signal's reason, if that ended the wait. */
  constructor(
    readonly counterparty: string,
    cause?: unknown,
  ) {
    super(
      `${counterparty} has not decided yet. If it accepts, it files the agreement, and the deal shows as agreed.`,
      { code: "pending", cause },
    );
  }
}

/** Whoever repeats an order after its counter-offer was accepted gets this too, and must not be led to buy again. */
export function idUsed(entry: DealEntry): InputError {
  const { price } = agreementInForce(entry) ?? {};
  return new InputError(
    "id_used",
    `The deal ${idOf(entry)} is already agreed${price ? ` at ${priceText(price)}` : ""}, on other terms than these (id_used). To change it, amend it under an id of the amendment's own. An order with a new id would be a second deal.`,
  );
}

export const offerLapsed = (fileBy: string | null): InputError =>
  new InputError(
    "offer_lapsed",
    fileBy
      ? `The offer had to be filed by ${fileBy}.`
      : "The offer ended when this party's key was replaced.",
  );

/** The same error, saying what the failed call leaves behind. It is a copy, since simultaneous calls can share one. */
export function withOpenOffer(error: unknown, entry: DealEntry | undefined): DealError {
  const known =
    error instanceof ChirographError ? error : new Unreachable(messageOf(error), { cause: error });
  const open = entry && longestOpen(entry);
  const offer = open ? { deal: idOf(entry), signing_sha256: open.hash, file_by: open.fileBy } : null;
  const copy = new Error(`${known.message}\n${leftBehind(entry, offer)}`, { cause: known.cause });
  return Object.assign(Object.setPrototypeOf(copy, Object.getPrototypeOf(known)), known, { offer });
}

function leftBehind(entry: DealEntry | undefined, offer: OpenOffer | null): string {
  if (!entry) return "No offer is open from this call.";
  if (!offer)
    return `No offer is open${agreementInForce(entry) ? `, and the deal ${idOf(entry)} is on file` : ""}.`;
  const until = offer.file_by ? `until ${offer.file_by}` : "with no end";
  return `This party's signed offer is still open ${until}, and may yet be filed. The deal is ${offer.deal}.`;
}
