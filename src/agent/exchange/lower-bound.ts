import { messageOf } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { Unreachable } from "../../net/unreachable.js";
import type { PartyContext } from "../context.js";
import type { Deal } from "./deal.js";

/**
 * Throws unless the record has no `lower_bound`, or the party's own Bitcoin source has that block. A false one would
 * make the bundle fail its time check for good, so that whoever drafted the record could disown the evidence.
 */
export async function requireTrueLowerBound(
  party: PartyContext,
  { id, draft }: Deal,
  signal: AbortSignal,
): Promise<void> {
  if (!draft.lower_bound) return;
  const { height, hash } = draft.lower_bound;
  const block = await party.blockAt(height, signal).catch((cause) => {
    signal.throwIfAborted();
    const failure = `Could not look up block ${height}, which the record's lower_bound names.`;
    // The cause goes only to this party's own log, since the other party is told the error.
    party.emit({ type: "problem", signing_sha256: id, message: `${failure} ${messageOf(cause)}.` });
    throw new Unreachable(failure);
  });
  if (block.hash !== hash)
    throw new InputError(
      "mismatch",
      `The record's lower_bound is false: block ${height} is ${block.hash}, not ${hash}.`,
    );
}
