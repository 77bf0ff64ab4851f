// What a party's key may sign, whatever a model or a `decide` function says. What is not listed is refused.
// Also the budget: what is spent, and what is left of the limits on each day and month.
import * as v from "valibot";
import { quoted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { pointerTo } from "../../core/base/json-value.js";
import { AnyObject, AnyString, closedObject, listOf, oneOf } from "../../core/base/shape.js";
import type { Role } from "../../core/records/agreement/read-draft.js";
import type { OwnRecord } from "../exchange/record.js";
import { DomainName } from "../profile/profile.js";
import { Amount, Currency, fromSmallestUnits, priceOf, toSmallestUnits } from "./amounts.js";
import type { Books } from "./books.js";
import { type Charge, type DealEntry, OPEN } from "./entry.js";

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

/** Amounts are decimal text in whole currency units. A limit that is not set is null, and so is what is left of it. */
export type CurrencyBudget = {
  each: string | null;
  per_day: string | null;
  per_month: string | null;
  /** Held by offers that this party has signed, and that can still be filed. */
  open: string;
  spent_today: string;
  spent_this_month: string;
  left_today: string | null;
  left_this_month: string | null;
};

export interface Budget {
  /** In UTC, by the recorder's clock when the feed was last read. */
  day: string;
  month: string;
  currencies: Record<string, CurrencyBudget>;
}

/** The totals would pass a limit. Reading the feed may show that there is room after all. */
export class BudgetError extends LimitError {}

const monthOf = (day: string) => day.slice(0, 7);

/**
 * An agreement counts on the day of its filing, and an open offer on every day.
 * A new signature can be filed on the recorder's last known day or any later one, so the fullest of those counts.
 * This machine's clock plays no part: if it ran ahead, it would open tomorrow's budget today.
 */
function usedOf(totals: Charge[], currency: string, day: string) {
  const own = totals.filter((total) => total.currency === currency);
  const fullest = (periodOf: (day: string) => string) => {
    const sums = new Map<string, bigint>();
    for (const { period, units } of own)
      if (period !== OPEN && periodOf(period) >= periodOf(day))
        sums.set(periodOf(period), (sums.get(periodOf(period)) ?? 0n) + units);
    return [...sums.values()].reduce((most, sum) => (sum > most ? sum : most), 0n);
  };
  const open = own.reduce((sum, { period, units }) => (period === OPEN ? sum + units : sum), 0n);
  return { open, day: fullest((each) => each), month: fullest(monthOf) };
}

/** Throws if saving a deal with a new signature would take the totals over a limit. `cost` is that signature's. */
export async function requireWithinBudget(
  books: Books,
  limits: Limits,
  day: string,
  entry: DealEntry,
  cost: Omit<Charge, "period">,
): Promise<void> {
  const { currency, units } = cost;
  const totals = [...(await books.totalsFrom(monthOf(day))), ...books.changeInCharges(entry)];
  const used = usedOf(totals, currency, day);
  for (const period of ["day", "month"] as const) {
    const limit = limits.currencies[currency]?.[`per_${period}`];
    const excess = limit === undefined ? 0n : used[period] + used.open - toSmallestUnits(limit);
    if (excess <= 0n) continue;
    const [price, over, spent, open] = [units, excess, used[period], used.open].map(fromSmallestUnits);
    throw new BudgetError(
      `the amount would take the ${period}'s total over its limit`,
      `It counts ${currency} ${price}, which is ${over} too much: of the ${limit} per ${period}, ${spent} is spent, and open offers would hold ${open}.`,
    );
  }
}

export async function budgetIn(books: Books, limits: Limits | undefined, day: string): Promise<Budget> {
  const totals = await books.totalsFrom(monthOf(day));
  const names = new Set([
    ...Object.keys(limits?.currencies ?? {}),
    ...totals.map(({ currency }) => currency),
  ]);
  const currencies = [...names].sort().map((currency) => {
    const used = usedOf(totals, currency, day);
    // Limits that do not list a currency allow none of it.
    const limit = limits && (limits.currencies[currency] ?? { each: "0", per_day: "0" });
    const left = (most: string | undefined, spent: bigint) => {
      if (most === undefined) return null;
      const units = toSmallestUnits(most) - spent - used.open;
      return fromSmallestUnits(units > 0n ? units : 0n);
    };
    const budget: CurrencyBudget = {
      each: limit?.each ?? null,
      per_day: limit?.per_day ?? null,
      per_month: limit?.per_month ?? null,
      open: fromSmallestUnits(used.open),
      spent_today: fromSmallestUnits(used.day),
      spent_this_month: fromSmallestUnits(used.month),
      left_today: left(limit?.per_day, used.day),
      left_this_month: left(limit?.per_month, used.month),
    };
    return [currency, budget] as const;
  });
  return { day, month: monthOf(day), currencies: Object.fromEntries(currencies) };
}
