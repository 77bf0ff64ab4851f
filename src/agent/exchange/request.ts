// From what a caller asks for to an unsigned record.
import * as v from "valibot";
import { toUtf8 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { wholeSeconds } from "../../core/base/instant.js";
import { requirePlainJson } from "../../core/base/json.js";
import type { JsonObject } from "../../core/base/json-value.js";
import { sha256Hex } from "../../core/base/platform.js";
import {
  AnyObject,
  AnyString,
  closedObject,
  fitShape,
  oneOf,
  openObject,
  valueOrThrow,
} from "../../core/base/shape.js";
import { readPayment } from "../../core/payments/read.js";
import { canonicalJson } from "../../core/records/agreement/canonical.js";
import { draftAgreement } from "../../core/records/agreement/draft.js";
import type { Role } from "../../core/records/agreement/read-draft.js";
import type { PartyContext } from "../context.js";
import { Amount, Currency, minorUnitsOf } from "../ledger/amounts.js";
import { DomainName, type Profile } from "../profile/profile.js";
import { FileWithin, filesToPin } from "./checks.js";
import { type OwnRecord, readRecord } from "./record.js";

/** As in the record. `consideration` and `who_pays_whom` follow from the role. */
export interface Terms {
  what: string;
  /** An https URL at which the full terms can be read. */
  disclosure_url: string;
  currency?: string | null;
  /** Decimal text in whole currency units, such as "480.00". It takes the place of the next two. */
  amount?: string;
  /** With `minor_unit_scale: 2`, 48000 is 480.00. */
  amount_minor_units?: number | null;
  minor_unit_scale?: number | null;
  /** Any other member is signed too. The other party sees it among `unknown_members`. */
  [member: string]: unknown;
}

export interface NewDealRequest {
  /** The other party's domain. */
  to: string;
  /** This party's role. The other's follows from it. */
  role: Role;
  terms: Terms;
  /** Who may read the filed record. Without it, whoever knows its address. */
  publication?: "public" | "private";
  /** Your own name for this order. With one counterparty it ends in at most one agreement, whatever is repeated. */
  id?: string;
  /** For how many seconds the offer can be filed. */
  fileWithin?: number;
  /** A payment that was made beforehand, as `readPayment` takes or gives it. It is declared, and nobody verifies it. */
  upstream?: Parameters<typeof readPayment>[0];
  /** The content of the page at `disclosure_url`. The record pins its hash, and the bundle holds it. */
  disclosure?: string | Uint8Array;
  /** The deal whose agreement this one replaces. */
  amends?: string;
  /** The deal that this agreement closes. */
  ends?: string;
}

/** With `amends` or `ends`, whatever else is not given stays as it is in the deal. */
export type ProposalRequest =
  NewDealRequest | (Partial<NewDealRequest> & ({ amends: string; terms: Terms } | { ends: string }));

const OrderId = v.pipe(
  AnyString,
  v.check((id) => id.trim() !== "", "must not be empty, since orders with the same id are one deal"),
  v.maxLength(256, "must be at most 256 characters long"),
  v.check((id) => id.isWellFormed() && !/\p{Cc}/u.test(id), "must not hold control characters"),
);

function upstreamOf(payment: unknown): { protocol: string; reference: string } {
  const { protocol, reference } = readPayment(payment as NonNullable<NewDealRequest["upstream"]>);
  return { protocol, reference };
}

const NewDealShape = closedObject({
  to: DomainName,
  role: oneOf("payer", "payee", "peer"),
  terms: AnyObject,
  publication: v.optional(oneOf("public", "private")),
  id: v.optional(OrderId),
  fileWithin: v.optional(FileWithin),
  upstream: v.optional(v.pipe(v.unknown(), v.transform(upstreamOf))),
  disclosure: v.optional(
    v.union([v.pipe(AnyString, v.transform(toUtf8)), v.instance(Uint8Array)], "must be text or bytes"),
  ),
  amends: v.optional(AnyString),
  ends: v.optional(AnyString),
});

/** What goes into one offer. `amends` and `ends` are signing hashes. */
export interface Order extends Omit<v.InferOutput<typeof NewDealShape>, "publication"> {
  publication?: string;
}

export function readRequest(request: unknown): Order {
  const order = valueOrThrow(fitShape(NewDealShape, request));
  requirePlainJson({ terms: order.terms });
  if (order.amends !== undefined && order.ends !== undefined)
    throw new InputError("bad_option", "Give amends or ends, not both.");
  return { ...order, terms: termsOf(order.terms, order.disclosure) };
}

const PricedShape = openObject({ terms: openObject({ amount: Amount, currency: Currency }) });

/** The terms as a record states them. */
export function termsOf({ amount, ...terms }: JsonObject, disclosure: Uint8Array | undefined): JsonObject {
  const sha256 = disclosure && sha256Hex(disclosure);
  if ((terms.disclosure_sha256 ?? sha256) !== sha256)
    throw new InputError(
      "mismatch",
      "/terms/disclosure_sha256 needs the file that it pins, as the disclosure.",
    );
  const pinned = { ...terms, ...(sha256 && { disclosure_sha256: sha256 }) };
  if (amount === undefined) return pinned;
  if (terms.amount_minor_units != null || terms.minor_unit_scale != null)
    throw new InputError(
      "bad_shape",
      "/terms has both amount and amount_minor_units or minor_unit_scale; give only one form.",
    );
  const price = valueOrThrow(fitShape(PricedShape, { terms: { amount, currency: terms.currency } })).terms;
  return { ...pinned, ...minorUnitsOf(price) };
}

/** A record's terms as a request gives them, without what follows from the roles. */
function statedTerms(terms: JsonObject): JsonObject {
  const { consideration: _, who_pays_whom: __, ...stated } = terms;
  return stated;
}

/** Equal for two orders exactly if they ask for the same agreement. */
export const substanceOf = ({ role, terms, publication, upstream, ends }: Omit<Order, "to">): string =>
  canonicalJson({ role, terms: statedTerms(terms), publication, upstream, ends: ends !== undefined });

/** The order that would have made this record. */
export function orderIn({ text, draft, own, other }: OwnRecord): Order {
  const { publication, upstream, amends, ends } = draft;
  const terms = statedTerms(JSON.parse(text).terms);
  const declared = { publication: publication ?? undefined, upstream: upstream ?? undefined };
  return { to: other.domain, role: own.role, terms, ...declared, amends, ends };
}

const OTHER_ROLE = { payer: "payee", payee: "payer", peer: "peer" } as const;

/** An unsigned record that ends, and that pins what both parties serve now. The ledger keeps the pinned files. */
export async function draftOffer(
  party: PartyContext,
  order: Order,
  { agreementId, openedBy }: { agreementId: string; openedBy: string },
  other: Profile,
  signal: AbortSignal,
): Promise<OwnRecord> {
  const { role, terms, publication, upstream, amends, ends, fileWithin = party.fileWithin } = order;
  const own = await party.own.current(signal);
  const files = filesToPin([own, other], order.disclosure);
  const now = party.now();
  const text = draftAgreement({
    parties: [entryOf(own, role, other), entryOf(other, OTHER_ROLE[role], own)],
    terms,
    recorder: party.recorder,
    publication,
    upstream,
    amends,
    ends,
    agreed_at: wholeSeconds(now),
    agreement_id: agreementId,
    offer: { file_by: wholeSeconds(new Date(now.getTime() + fileWithin * 1000)), opened_by: openedBy },
  });
  await party.ledger.keepFiles(files);
  return readRecord(text, party.domain);
}

/** A party's entry pins its own key and card, and the conduct record about the other party. */
const entryOf = ({ domain, keyUrl, publicKey, card }: Profile, role: Role, { conduct }: Profile) => ({
  domain,
  role,
  key_url: keyUrl,
  public_key: publicKey,
  agent_card: card.url,
  agent_card_sha256: card.sha256,
  conduct_record: { url: conduct.url, sha256: conduct.sha256, measured_by_domain: conduct.measuredBy },
});
