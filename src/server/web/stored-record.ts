import { readJson } from "../../core/base/json.js";
import type { RecordDescription } from "../../core/records/description.js";
import type { Kind, RecordFacts } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";

export interface StoredRecord {
  facts: RecordFacts;
  description: RecordDescription;
}

/** Reads a record that was checked when it was filed. Undefined if there is no text to read, as after an erasure. */
export function readStoredRecord(kind: Kind, text: string | Uint8Array): StoredRecord | undefined {
  const format = formatOf(kind);
  const reading = readJson(text);
  const { facts } = format.read(reading, {});
  const description = facts && format.describe(reading);
  return description && { facts, description };
}
