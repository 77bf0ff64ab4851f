// What a party's key may sign, whatever a model or a `decide` function says. What is not listed is refused.
import * as v from "valibot";
import { quoted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { pointerTo } from "../../core/base/json-value.js";
import { AnyObject, AnyString, closedObject, listOf, oneOf } from "../../core/base/shape.js";
import type { Role } from "../../core/records/agreement/read-draft.js";
import type { OwnRecord } from "../exchange/record.js";
import { DomainName } from "../profile/profile.js";
import { Amount, Currency, priceOf, toSmallestUnits } from "./amounts.js";

const CurrencyLimitShape = closedObject({
  /** The most for one agreement, as decimal text in whole currency units, such as "500.00". */
  each: Amount,
  /** The most that can be filed in one UTC day, in either role. */
  per_day: Amount,
  /** The same for one calendar month. */
  per_month: v.optional(Amount),
});

const PUBLICATIONS = ["public", "private", "unlisted"] as const;

export const LimitsShape = closedObject({
  /** Exact domains: a subdomain must be listed by itself. */
  counterparties: v.lazy((given) =>
    Array.isArray(given) ? listOf(DomainName) : v.literal("any", 'must be an array of domains, or "any"'),
  ),
  /** The roles that this party may take. */
  roles: listOf(oneOf("payer", "payee", "peer")),
  currencies: v.pipe(AnyObject, v.record(Currency, CurrencyLimitShape)),
  /** By default, all three. "unlisted" is a record with no `publication`. */
  publication: v.optional(listOf(oneOf(...PUBLICATIONS))),
  /** Members of `terms` that the format does not define, and that may be signed, such as "purchase_order". */
  allow_terms: v.optional(listOf(AnyString)),
  /** If given, a counterparty must present a walk of its key that one of these domains signed. */
  measurers: v.optional(listOf(DomainName)),
});

export type CurrencyLimit = v.InferOutput<typeof CurrencyLimitShape>;
export type Limits = v.InferOutput<typeof LimitsShape>;

/** The party's limits forbid this agreement. */
export class LimitError extends InputError {
  override name = "LimitError";

  constructor(
    /** Gives away no figure, so the other party may be told it. */
    readonly reason: string,
    detail = "",
  ) {
    super("limit_reached", `The limits refuse this agreement: ${reason}. ${detail}`.trim());
  }
}

const allowed = (values: readonly string[]) => `They allow: ${values.join(", ") || "none"}.`;

/** Needs no record, so that a domain that is not listed is never even contacted. */
export function checkCounterpartyAndRole(limits: Limits, counterparty: string, role: Role): void {
  if (limits.counterparties !== "any" && !limits.counterparties.includes(counterparty))
    throw new LimitError(`${counterparty} is not a listed counterparty`, allowed(limits.counterparties));
  if (!limits.roles.includes(role))
    throw new LimitError(`the role ${role} is not listed`, allowed(limits.roles));
}

/** Checks every limit that the record alone decides. `requireWithinBudget` checks the totals. */
export function checkLimits(limits: Limits, record: OwnRecord): void {
  checkCounterpartyAndRole(limits, record.other.domain, record.own.role);
  checkOtherCommitments(limits, record);
  const { terms } = record.draft;
  if (terms.consideration === "none") return;

  const price = priceOf(terms);
  if (!price)
    throw new LimitError("it has no fixed amount that can be read", "Give an amount, and no fee_basis.");
  const { currency, amount } = price;
  const limit = limits.currencies[currency];
  if (!limit)
    throw new LimitError(`the currency ${currency} is not listed`, allowed(Object.keys(limits.currencies)));
  if (toSmallestUnits(amount) > toSmallestUnits(limit.each)) {
    throw new LimitError(
      "the amount is over the limit for each agreement",
      `It is ${currency} ${amount}, and the limit is ${currency} ${limit.each}.`,
    );
  }
}

const Figure = v.nullish(v.union([v.number(), Amount]));
/** The format's rules let any text stand in these. */
const ReadableFee = v.object({ amount: Figure, amount_minor_units: Figure, currency: v.nullish(Currency) });

/** What a record can commit a party to besides its price. */
function checkOtherCommitments(limits: Limits, { draft, own }: OwnRecord): void {
  const { unknown_members: members, recorder, record_paid_by: paidBy } = draft;
  const listed = (limits.allow_terms ?? []).map((name) => pointerTo(["terms", name]));
  const unknown = members.map(({ pointer }) => pointer).filter((pointer) => !listed.includes(pointer));
  if (unknown.length > 0) {
    throw new LimitError(
      `it has members that the format does not define (${unknown.slice(0, 8).map(quoted).join(", ")})`,
      unknown.some((pointer) => pointer.startsWith("/terms/"))
        ? "allow_terms can list members of terms."
        : "",
    );
  }
  if (!v.is(ReadableFee, recorder.fee)) throw new LimitError("the recorder's fee cannot be read");
  if (recorder.fee.basis !== "none" && [own.domain, "both"].includes(paidBy))
    throw new LimitError(`${own.domain} would pay a recorder's fee, which the limits do not list`);
  const [publication, publications] = [draft.publication ?? "unlisted", limits.publication ?? PUBLICATIONS];
  if (!publications.some((each) => each === publication))
    throw new LimitError(`the publication ${quoted(publication)} is not listed`, allowed(publications));
}
