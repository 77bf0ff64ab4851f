import type { JsonReading } from "../base/json.js";
import type { Kind } from "../records/filing-note.js";
import { BUNDLE_SCHEMA } from "./format.js";

/** Tells the three kinds of JSON file apart by content. A damaged one goes to the verifier that can best say why. */
export function kindOfFile({ value, bytes }: JsonReading): Kind | "bundle" {
  if (!value) {
    const text = new TextDecoder().decode(bytes.subarray(0, 65_536));
    return text.includes(`"${BUNDLE_SCHEMA}"`)
      ? "bundle"
      : /"(spec_version|receipt_id)"/.test(text)
        ? "receipt"
        : "agreement";
  }
  if (typeof value.schema === "string" && value.schema.startsWith("a2a-")) return "agreement";
  if (value.schema === BUNDLE_SCHEMA || ("record" in value && "note" in value)) return "bundle";
  return "spec_version" in value || "receipt_id" in value ? "receipt" : "agreement";
}
