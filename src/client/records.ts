// What the client works out from a record before it calls the service.
import { fromUtf8, toUtf8 } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { readJson } from "../core/base/json.js";
import { sha256Hex } from "../core/base/platform.js";
import { isBundle } from "../core/records/bundle.js";
import { type RecordFacts, wrappedTextOf } from "../core/records/format.js";
import { formatOfFile } from "../core/records/kinds.js";

export type IdentifiedRecord = RecordFacts & { text: string };

/** A record's kind, canonical text and address, however its file is laid out. */
export function identify(input: string | Uint8Array): IdentifiedRecord {
  const reading = readJson(input);
  if (isBundle(reading)) throw new InputError("wrong_kind", "This is a bundle, not a record.");
  const { facts, refusalToRead } = formatOfFile(reading).read(reading, {});
  if (!facts) throw refusalToRead();
  return { ...facts, text: fromUtf8(facts.record) };
}

/** The bytes that the record pins: the file itself, or the text inside it if it is a saved wrapper. */
export function pinnedBytes({ pins }: RecordFacts, file: string | Uint8Array): Uint8Array {
  const isPinned = (content: string | Uint8Array) => pins.some(({ sha256 }) => sha256 === sha256Hex(content));
  const content = isPinned(file) ? file : wrappedTextOf(file);
  if (content !== undefined && isPinned(content))
    return typeof content === "string" ? toUtf8(content) : content;
  throw new InputError(
    "mismatch",
    `The record does not pin this file (not_pinned): its SHA-256 is ${sha256Hex(file)}. The hash is of exact bytes, so saving a file again can change it.`,
  );
}
