// What a party's key may sign, whatever a model or a `decide` function says. What is not listed is refused.
import * as v from "valibot";
import { quoted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { AnyObject, closedObject, listOf, matching, oneOf } from "../../core/base/shape.js";
import type { Role } from "../../core/records/agreement/read-draft.js";
import type { Deal } from "../exchange/deal.js";
import { DomainName } from "../profile/profile.js";
import { DECIMAL_TEXT, type Price, priceOf, toSmallestUnits } from "./amounts.js";

export interface CurrencyLimit {
  /** The most for one agreement, as decimal text in whole currency units, such as "500.00". */
  each: string;
  /** The most for all that the party signs in one UTC day, in either role. */
  per_day: string;
}

export interface Limits {
  /** Exact domains: a subdomain must be listed by itself. */
  counterparties: string[] | "any";
  /** The roles that this party may take. */
  roles: Role[];
  currencies: Record<string, CurrencyLimit>;
  /** The values that `publication` may have. Without this member it may have any. */
  publication?: string[];
}

const Amount = matching(DECIMAL_TEXT, 'decimal text in whole currency units, such as "500.00"');

export const LimitsShape: v.GenericSchema<unknown, Limits> = closedObject({
  counterparties: v.lazy((given) =>
    Array.isArray(given) ? listOf(DomainName) : v.literal("any", 'must be an array of domains, or "any"'),
  ),
  roles: listOf(oneOf("payer", "payee", "peer")),
  currencies: v.pipe(
    AnyObject,
    v.record(
      matching(/^[A-Z]{3}$/, "named by three capital letters, such as EUR"),
      closedObject({ each: Amount, per_day: Amount }),
    ),
  ),
  publication: v.optional(listOf(oneOf("public", "private"))),
});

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

const allowed = (values: string[]) => `They allow: ${values.join(", ") || "none"}.`;

/** Needs no record, so that a domain that is not listed is never even contacted. */
export function checkCounterpartyAndRole(limits: Limits, counterparty: string, role: Role): void {
  if (limits.counterparties !== "any" && !limits.counterparties.includes(counterparty))
    throw new LimitError(`${counterparty} is not a listed counterparty`, allowed(limits.counterparties));
  if (!limits.roles.includes(role))
    throw new LimitError(`the role ${role} is not listed`, allowed(limits.roles));
}

/** A price that counts towards the day's total, and the most that the total may be. */
export interface Charge extends Price {
  perDay: string;
}

/** Checks every limit but the day's total. An agreement between peers has no charge. */
export function checkLimits(limits: Limits, deal: Deal): Charge | undefined {
  checkCounterpartyAndRole(limits, deal.other.domain, deal.own.role);
  checkOtherCommitments(limits, deal);
  const { terms } = deal.draft;
  if (terms.consideration === "none") return undefined;

  const price = priceOf(terms);
  if (!price) {
    throw new LimitError(
      "it has no fixed amount that can be read",
      "Give amount_minor_units and minor_unit_scale, and no fee_basis.",
    );
  }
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
  return { ...price, perDay: limit.per_day };
}

/** What a record can commit a party to besides its price. */
function checkOtherCommitments(limits: Limits, { draft, own }: Deal): void {
  const { unknown_members: unknown, recorder, record_paid_by: paidBy, publication } = draft;
  if (unknown.length > 0) {
    const pointers = unknown.slice(0, 8).map(({ pointer }) => quoted(pointer));
    throw new LimitError(`it has members that the format does not define (${pointers.join(", ")})`);
  }
  if (recorder.fee.basis !== "none" && [own.domain, "both"].includes(paidBy))
    throw new LimitError(`${own.domain} would pay a recorder's fee, which the limits do not list`);
  if (publication != null && limits.publication?.includes(publication) === false)
    throw new LimitError(`the publication ${quoted(publication)} is not listed`, allowed(limits.publication));
}
