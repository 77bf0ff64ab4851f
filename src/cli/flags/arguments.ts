import { InvalidArgumentError } from "commander";
import { parseInstant } from "../../core/base/instant.js";
import { type ConfirmedBlock, parseBlock } from "../../verify/inputs.js";

export function blockArgument(text: string): ConfirmedBlock {
  const block = parseBlock(text);
  if (!block)
    throw new InvalidArgumentError("Write the block as HEIGHT:HASH, with the hash in 64 hex digits.");
  return block;
}

export function timeArgument(text: string): string {
  if (!parseInstant(text))
    throw new InvalidArgumentError("Write an RFC 3339 time with a zone, such as 2026-10-01T09:30:00Z.");
  return text;
}

export function countArgument(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Write a whole number.");
  return Number(text);
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** By default a second value would replace the first in silence. */
export function onlyOnce(value: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError("It can be given only once.");
  return value;
}
