import * as v from "valibot";
import { randomHex } from "../base/encoding.js";
import { AnyString, Count, listOf, openObject } from "../base/shape.js";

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
