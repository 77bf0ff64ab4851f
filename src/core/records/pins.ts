// The files that a record names by their hashes.
import * as v from "valibot";
import { readShape } from "../base/shape.js";
import type { Pin } from "./format.js";

export const PIN_NAMES: Record<Pin["what"], string> = {
  conduct_record: "conduct record",
  agent_card: "agent card",
  terms: "terms document",
};

const Wrapped = v.looseObject({ record_canonical: v.string() });
const WrapperShape = v.union([
  Wrapped,
  v.pipe(
    v.object({ record: Wrapped }),
    v.transform(({ record }) => record),
  ),
]);

/** Many conduct URLs serve JSON that holds the pinned bytes as text. Undefined for any other file. */
export const wrapperIn = (content: string | Uint8Array) => readShape(WrapperShape, content).value;

export const wrappedTextOf = (content: string | Uint8Array): string | undefined =>
  wrapperIn(content)?.record_canonical;
