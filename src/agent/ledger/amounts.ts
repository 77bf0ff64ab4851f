// Money is counted in integers, since binary fractions cannot add up decimal prices exactly.

import { matching } from "../../core/base/shape.js";
import type { DraftV1_1 } from "../../core/records/agreement/read-draft.js";
import { decimalText } from "../../core/records/description.js";

/** The format's largest `minor_unit_scale`. */
const DECIMALS = 4;

export const Amount = matching(
  /^\d{1,20}(\.\d{1,4})?$/,
  'decimal text in whole currency units, such as "500.00"',
);
export const Currency = matching(/^[A-Z]{3}$/, "three capital letters, such as EUR");

export interface Price {
  currency: string;
  /** Decimal text in whole currency units, such as "480.00". */
  amount: string;
}

export const priceText = ({ currency, amount }: Price): string => `${currency} ${amount}`;

/** Undefined unless one fixed amount is the whole price. A `fee_basis` can add anything to it. */
export function priceOf(terms: DraftV1_1["terms"]): Price | undefined {
  const { currency, amount_minor_units: units, minor_unit_scale: scale, fee_basis } = terms;
  if (!currency || units == null || scale == null || fee_basis != null) return undefined;
  return { currency, amount: decimalText(BigInt(units), scale) };
}

export function toSmallestUnits(amount: string): bigint {
  const [whole, fraction = ""] = amount.split(".");
  return BigInt(whole + fraction.padEnd(DECIMALS, "0"));
}

export const fromSmallestUnits = (units: bigint): string => decimalText(units, DECIMALS).replace(/0?0$/, "");

/** A price as a record states it, in the currency's usual minor unit unless the amount has more decimals. */
export function minorUnitsOf({ currency, amount }: Price) {
  const [whole, fraction = ""] = amount.split(".");
  const usual = new Intl.NumberFormat("en", { style: "currency", currency }).resolvedOptions();
  const scale = Math.max(usual.maximumFractionDigits ?? 2, fraction.replace(/0+$/, "").length);
  const units = Number(whole + fraction.padEnd(scale, "0").slice(0, scale));
  return { amount_minor_units: units, minor_unit_scale: scale };
}
