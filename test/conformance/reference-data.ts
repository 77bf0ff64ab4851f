import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Reads the folder of reference data, which is kept outside this repository. */
export function referenceData(folder) {
  const bytes = (...path) => readFileSync(join(folder, ...path));
  const text = (...path) => bytes(...path).toString();
  const json = (...path) => JSON.parse(text(...path));
  const lines = (...path) =>
    text(...path)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));

  const realAgreements = json("agreements-real", "manifest.json").records.flatMap((record) =>
    [null, json("agreements-real", "keys.json")].map((keys) => ({
      ...record,
      name: `${record.file} ${keys ? "with" : "without"} keys`,
      record_text: text("agreements-real", record.file),
      valid_signatures: Array.isArray(record.valid_signatures)
        ? record.valid_signatures.length
        : record.valid_signatures,
      keys,
    })),
  );
  const realReceipts = [
    { name: "happy-path.json", verdict: "valid", state: "redeemed" },
    { name: "released-then-expired.json", verdict: "valid", state: "expired" },
    { name: "tampered.json", verdict: "invalid", step: "hash_chain" },
  ].map((expected) => ({
    ...expected,
    receipt_text: text("symbolon-real", expected.name),
    keys_text: text("symbolon-real", "well-known.json"),
    keys_origin: "https://tours.example.tw",
    now: "2026-12-01T00:00:00Z",
  }));

  return {
    folder,
    bytes,
    json,
    lines,
    agreements: [...lines("vectors", "agreements.jsonl"), ...realAgreements],
    receipts: [...lines("vectors", "receipts.jsonl"), ...realReceipts],
  };
}
