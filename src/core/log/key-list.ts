import * as v from "valibot";
import { AnyString, Count, listOf, openObject } from "../base/shape.js";

/** What `/log/keys` serves. It is only the operator's claim, so no verifier takes a key from it. */
export const KeyListShape = openObject({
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
