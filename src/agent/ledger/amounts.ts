// Money is counted in integers, since binary fractions cannot add up decimal prices exactly.
import type { DraftV1_1 } from "../../core/records/agreement/read-draft.js";

/** The format's largest `minor_unit_scale`. */
const DECIMALS = 4;

export const DECIMAL_TEXT = /^\d{1,20}(\.\d{1,4})?$/;

export interface Price {
  currency: string;
  /** Decimal text in whole currency units, such as "480.00". */
  amount: string;
}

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

function decimalText(units: bigint, scale: number): string {
  const digits = String(units).padStart(scale + 1, "0");
  return scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}
