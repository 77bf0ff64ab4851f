// Lists of a log's keys: the one that its operator publishes, and the one that an auditor trusts.
import * as v from "valibot";
import { randomHex } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { AnyString, Count, listOf, openObject } from "../base/shape.js";
import { type LogKey, parseLogKey } from "./checkpoint.js";
import type { WitnessPolicy } from "./policy.js";

/** What `/log/keys` serves. It is only the operator's claim, so no verifier takes a key from it. */
export const KeyListShape = openObject({
  /** The current one. Each key's text starts with the origin that it signed for. */
  origin: AnyString,
  /** Oldest first. */
  keys: listOf(
    openObject({
      key: AnyString,
      /** The sizes of the first and last checkpoints that it signed. Null if it signed none. */
      first_size: v.nullable(Count),
      last_size: v.nullable(Count),
      current: v.boolean(),
      /** Null for the log's first key. */
      started_at: v.nullable(AnyString),
    }),
  ),
});

export type KeyList = v.InferOutput<typeof KeyListShape>;

/** The origin under which a log goes on after a halt. It is long enough that no two copies ever choose the same. */
export const nextOrigin = (firstOrigin: string): string => `${firstOrigin}/${randomHex(8)}`;

/** Whether `later` has the form of an origin under which the log of `earlier` went on. Only its operator can confirm it. */
export function mayContinue(later: string, earlier: string): boolean {
  const firstOriginOf = (origin: string) => /^(.+)\/[0-9a-f]{16}$/.exec(origin)?.[1];
  const first = firstOriginOf(later);
  return later !== earlier && first !== undefined && [earlier, firstOriginOf(earlier)].includes(first);
}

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
