// What a party has signed for, in one file for each UTC day. Every process that uses the folder shares it.
import { join } from "node:path";
import * as v from "valibot";
import { InputError } from "../../core/base/errors.js";
import { matching } from "../../core/base/shape.js";
import { readIfPresent, replaceFile } from "../../disk/durable.js";
import { withLock } from "../../disk/lock.js";
import { DECIMAL_TEXT, fromSmallestUnits, type Price, toSmallestUnits } from "./amounts.js";
import { type Charge, LimitError } from "./limits.js";

/** By signing hash, so that an agreement that comes twice is counted once. */
type Day = Record<string, Price>;

const DayShape = v.pipe(
  v.string(),
  v.parseJson(),
  v.record(v.string(), v.object({ currency: v.string(), amount: matching(DECIMAL_TEXT, "an amount") })),
);

export class DailyTotals {
  constructor(
    private readonly folder: string,
    private readonly now: () => Date,
  ) {}

  /**
   * Adds a charge to today's total, durably, or throws if that would pass the limit. The function that it
   * returns takes the charge off again, which is right only if nothing was signed.
   */
  async reserve(id: string, { currency, amount, perDay }: Charge): Promise<() => Promise<void>> {
    const file = join(this.folder, this.now().toISOString().slice(0, 10));
    await this.#update(file, ({ [id]: _, ...others }) => {
      const left = Object.values(others)
        .filter((price) => price.currency === currency)
        .reduce((rest, price) => rest - toSmallestUnits(price.amount), toSmallestUnits(perDay));
      if (toSmallestUnits(amount) <= left) return { ...others, [id]: { currency, amount } };
      throw new LimitError(
        "the amount would take the day's total over its limit",
        `It is ${currency} ${amount}, and ${currency} ${fromSmallestUnits(left > 0n ? left : 0n)} of the ${perDay} per day is left until midnight UTC.`,
      );
    });
    return () => this.#update(file, ({ [id]: _, ...others }) => others);
  }

  #update(file: string, change: (day: Day) => Day): Promise<void> {
    return withLock(join(this.folder, "lock"), async () => {
      const day = v.safeParse(DayShape, (await readIfPresent(file))?.toString() ?? "{}");
      if (!day.success)
        throw new InputError("unreadable_file", `${file} is damaged, so the day's total is unknown.`);
      await replaceFile(file, `${JSON.stringify(change(day.output), null, 2)}\n`);
    });
  }
}
