// The log keys that an auditor trusts.

import { InputError } from "../base/errors.js";
import { type LogKey, parseLogKey } from "./checkpoint.js";
import type { WitnessPolicy } from "./policy.js";

/** A key that leaked is trusted only up to a block, which is written KEY@HEIGHT. */
export interface TrustedKey {
  key: LogKey;
  /** The key counts only for records confirmed in this block or an earlier one. */
  lastBlock: number | undefined;
}

export function parseTrustedKey(text: string): TrustedKey {
  // An origin may hold an at sign, so only one after the last plus sign starts a height.
  const [, key = "", height] = /^(.*?)(?:@([^+@]*))?$/s.exec(text.trim()) ?? [];
  const trusted = { key: parseLogKey(key), lastBlock: height === undefined ? undefined : Number(height) };
  if (height !== undefined && !/^[0-9]{1,15}$/.test(height))
    throw new InputError(
      "bad_checkpoint",
      "After a log key and @ comes a block height in digits, as in KEY@900000.",
    );
  return trusted;
}

/** Each key once. Where a key is given several times, or the policy lists it too, the lowest block holds. */
export function trustedKeys(texts: readonly string[], policy?: WitnessPolicy): TrustedKey[] {
  const all = [
    ...texts.map(parseTrustedKey),
    ...(policy?.logs ?? []).map((key) => ({ key, lastBlock: undefined })),
  ];
  const byText = new Map<string, TrustedKey>();
  for (const trusted of all) {
    const known = byText.get(trusted.key.text);
    if (!known || (trusted.lastBlock ?? Infinity) < (known.lastBlock ?? Infinity))
      byText.set(trusted.key.text, trusted);
  }
  return [...byText.values()];
}
