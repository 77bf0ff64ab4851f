import { toBase64 } from "../../base/encoding.js";
import { readJson } from "../../base/json.js";
import { isJsonObject, type Json, type JsonObject } from "../../base/json-value.js";
import { canonicalJson, V1_1 } from "./canonical.js";
import { domainOf } from "./definitions.js";
import { type ExaminedRecord, examineAgreement } from "./examine.js";
import { type Finding, RefusedError } from "./remarks.js";
import type { Party } from "./rules/parties.js";

const BLANK_SIGNATURE = toBase64(new Uint8Array(64));

export const entryFor = ({ domain, keyUrl }: Party, signature: string, record: JsonObject): JsonObject => ({
  domain,
  alg: "ed25519",
  signature,
  key_url: record.schema === V1_1 ? undefined : keyUrl,
});

export const isBy = (entry: Json, { domain }: Party): boolean =>
  isJsonObject(entry) && typeof entry.domain === "string" && domainOf(entry.domain) === domain;

export interface ExaminedDraft {
  record: JsonObject;
  entries: Json[];
  /** The record as it will be once both parties have signed. */
  examined: ExaminedRecord;
  findings: Finding[];
}

/** Reads a record that may still lack signatures, and throws if the intake would refuse it once it has them. */
export function examineDraft(input: string | Uint8Array, isNewFiling = true): ExaminedDraft {
  const reading = readJson(input);
  const first = examineAgreement(reading);
  if (!first.record || !reading.value) throw new RefusedError(first.remarks.refusals);
  const record = reading.value;
  const entries = Array.isArray(record.signatures) ? record.signatures : [];
  const { parties } = first.record;
  const blanks = parties
    .filter((party) => party.domain && !entries.some((entry) => isBy(entry, party)))
    .map((party) => entryFor(party, BLANK_SIGNATURE, record));

  const complete = canonicalJson({ ...record, signatures: [...entries, ...blanks] });
  const { record: examined, remarks } = examineAgreement(readJson(complete), {}, isNewFiling);
  // A party with no domain gets no blank signature, and is refused for the missing domain.
  const refusals = remarks.refusals.filter(({ code }) => code !== "one_sided" || entries.length > 1);
  if (!examined || refusals.length > 0) throw new RefusedError(refusals);
  return { record, entries, examined, findings: remarks.findings };
}
