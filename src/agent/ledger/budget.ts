// What is spent, and what is left of the limits on each day and month.

import { fromSmallestUnits, toSmallestUnits } from "./amounts.js";
import type { Books } from "./books.js";
import { type Charge, type DealEntry, OPEN } from "./entry.js";
import { LimitError, type Limits } from "./limits.js";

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
