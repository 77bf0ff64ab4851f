import { type Check, failed, ok } from "../core/base/checks.js";
import type { RecordFacts } from "../core/records/format.js";
import type { ConfirmedBlock } from "./inputs.js";

/** Undefined unless the record names a block that it was signed after, and the auditor has looked that block up. */
export function checkLowerBound(
  facts: RecordFacts | undefined,
  blocks: readonly ConfirmedBlock[],
): Check | undefined {
  if (!facts?.lowerBound) return undefined;
  const { height, hash } = facts.lowerBound;
  const related = blocks.filter((block) => block.height === height || block.hash === hash);
  const other = related.find((block) => block.height !== height || block.hash !== hash);
  if (other)
    return failed(
      `The record's lower_bound is false: it says that block ${height} is ${hash}, but block ${other.height} is ${other.hash}.`,
    );
  return related.length > 0 ? ok(`It was signed after block ${height}, whose hash it holds.`) : undefined;
}
