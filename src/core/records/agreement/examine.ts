import { quoted, thousands } from "../../base/display.js";
import { toUtf8 } from "../../base/encoding.js";
import { instantOf, isAfter, parseInstant } from "../../base/instant.js";
import type { JsonReading } from "../../base/json.js";
import { sha256Hex } from "../../base/platform.js";
import type { Visibility } from "../format.js";
import { type AgreementSchema, canonicalForms, formsOfCompact, V1, V1_1 } from "./canonical.js";
import { domainOf, isUnder, trim } from "./definitions.js";
import { type AddedMembers, readAddedMembers } from "./offer.js";
import { Remarks } from "./remarks.js";
import {
  checkParties,
  checkSignatureEntries,
  offDomainRefusal,
  type Parties,
  type SignatureEntry,
} from "./rules/parties.js";
import {
  checkDisclaimers,
  checkFee,
  checkPaidBy,
  checkRecorder,
  checkTermsV1,
  checkTermsV1_1,
} from "./rules/terms.js";
import { checkNumbers, checkValues } from "./rules/values.js";
import { RECORD_V1, RECORD_V1_1, readMembers, type Scope } from "./shapes.js";

export const MAX_RECORD_BYTES = { [V1]: 65_536, [V1_1]: 16_384 };

/** All that later steps need of a readable record. The parsed tree, which can be large, is let go. */
export interface ExaminedRecord extends AddedMembers {
  schema: AgreementSchema | undefined;
  canonicalBytes: Uint8Array;
  canonicalSha256: string;
  signedBytes: Uint8Array;
  signingSha256: string;
  inputIsCanonical: boolean;
  visibility: Visibility;
  parties: Parties;
  entries: SignatureEntry[];
  lowerBound: { height: number; hash: string } | undefined;
  /** v1.1 only. */
  agreementId?: string;
  recorder?: string;
}

export interface Examination {
  inputSha256: string;
  remarks: Remarks;
  /** Undefined after a refusal that ends verification. */
  record?: ExaminedRecord;
}

interface ExamineOptions {
  /** RFC 3339. With it, a record dated later gets the finding `agreed_at_in_future`. */
  now?: string;
  /** With it, a v1 record with a party under that domain gets the finding `operator_is_a_party`. */
  recorderDomain?: string;
}

/** Applies every rule that needs no key. */
export function examineAgreement(
  reading: JsonReading,
  options: ExamineOptions = {},
  isNewFiling = false,
): Examination {
  const remarks = new Remarks();
  const stop = (reasons: Remarks) => ({ inputSha256: sha256Hex(reading.bytes), remarks: reasons });
  if (reading.fault) {
    remarks.refuse(reading.fault.code, reading.fault.pointer, reading.fault.why);
    return stop(remarks);
  }

  const record = reading.value;
  const schema = record.schema === V1 || record.schema === V1_1 ? record.schema : undefined;
  const scope: Scope = { record, isV1: schema !== V1_1, remarks };
  const { fatal, numbers } = checkValues(scope);
  if (fatal) return stop(fatal);

  const forms = (reading.isCompact && formsOfCompact(record, reading.text)) || canonicalForms(record);
  const isExact = reading.text === forms.whole && reading.bytes[0] === "{".charCodeAt(0);
  const canonicalBytes = isExact ? reading.bytes : toUtf8(forms.whole);
  const limit = MAX_RECORD_BYTES[schema ?? V1];
  if (canonicalBytes.length > limit) {
    const tooLarge = new Remarks();
    const why = `The canonical record is ${thousands(canonicalBytes.length)} bytes; shorten it to ${thousands(limit)}.`;
    tooLarge.refuse("too_large", "", why);
    return stop(tooLarge);
  }

  if (!schema) remarks.refuse("bad_schema", "/schema", `/schema must be "${V1}" or "${V1_1}".`);
  const inputIsCanonical = isExact || trim(reading.text) === forms.whole;
  if (!inputIsCanonical) {
    const why = "The text is not in canonical form (names sorted, no white space, no needless escapes)";
    if (scope.isV1) remarks.find("not_canonical", "", `${why}, so its own hash is not the record's.`);
    else remarks.refuse("not_canonical", "", `${why}; use the canonical bytes.`);
  }

  const parties = checkParties(scope);
  const { top, agreementId, recorder } = scope.isV1
    ? checkV1(parties, scope, options)
    : checkV1_1(parties, scope);
  if (top.record_paid_by) checkPaidBy(top.record_paid_by, parties, scope);
  if (top.establishes && top.does_not_establish)
    checkDisclaimers(top.establishes, top.does_not_establish, scope);
  if (top.agreed_at && options.now) compareWithNow(top.agreed_at, options.now, remarks);
  if (top.upstream)
    remarks.find("upstream_unverified", "/upstream", "/upstream is recorded as declared, never verified.");
  const entries = checkSignatureEntries(parties, scope);
  const faults = isNewFiling ? remarks : new Remarks();
  const { offer, amends, ends, disclosureSha256 } = readAddedMembers(record, parties, faults);
  if (isNewFiling && !scope.isV1) requireKeysOnDomains(parties, remarks);
  checkNumbers(numbers, remarks);

  const canonicalSha256 = sha256Hex(canonicalBytes);
  const signedBytes = toUtf8(forms.signed);
  const publication = record.publication ?? null;
  return {
    inputSha256: isExact ? canonicalSha256 : sha256Hex(reading.bytes),
    remarks,
    record: {
      schema,
      canonicalBytes,
      canonicalSha256,
      signedBytes,
      signingSha256: sha256Hex(signedBytes),
      inputIsCanonical,
      visibility: publication === null ? "unlisted" : publication === "public" ? "public" : "private",
      parties,
      entries,
      lowerBound: top.lower_bound ?? undefined,
      agreementId,
      recorder,
      offer,
      amends,
      ends,
      disclosureSha256,
    },
  };
}

/** The intake asks more than the offline verifier: keys on their parties' domains, and well-formed added members. */
export const examineForFiling = (reading: JsonReading, options?: ExamineOptions): Examination =>
  examineAgreement(reading, options, true);

function requireKeysOnDomains(parties: Parties, remarks: Remarks): void {
  for (const party of parties)
    if (party.keyUrlOnDomain === false)
      remarks.refuse("bad_key_url", `${party.pointer}/key_url`, offDomainRefusal(party));
}

function checkV1(parties: Parties, scope: Scope, { recorderDomain }: ExamineOptions) {
  const { record, remarks } = scope;
  const top = readMembers(RECORD_V1, record, "", remarks);
  if (top.agreed_at?.endsWith("+00:00")) remarks.notPortable("/agreed_at", "ends in +00:00 rather than Z");
  if (top.terms) checkTermsV1(top.terms, scope);
  if (top.recorder_fee) checkFee(top.recorder_fee, "/recorder_fee", scope);

  const recorder = recorderDomain && domainOf(recorderDomain);
  for (const { domain, pointer } of parties) {
    if (!domain || !recorder || !isUnder(domain, recorder)) continue;
    remarks.find(
      "operator_is_a_party",
      `${pointer}/domain`,
      `The party ${domain} is under the recorder's domain.`,
    );
  }
  return { top, agreementId: undefined, recorder: undefined };
}

function checkV1_1(parties: Parties, scope: Scope) {
  const top = readMembers(RECORD_V1_1, scope.record, "", scope.remarks);
  if (top.terms) checkTermsV1_1(top.terms, parties, scope);
  const recorder = top.recorder && checkRecorder(top.recorder, parties, scope);
  return { top, agreementId: top.agreement_id, recorder };
}

function compareWithNow(agreedAt: string, nowText: string, remarks: Remarks): void {
  const now = parseInstant(nowText);
  if (!now) {
    const why = `${quoted(String(nowText))} is not an RFC 3339 time, so /agreed_at was not compared with it.`;
    remarks.find("now_unreadable", "/agreed_at", why);
  } else if (isAfter(instantOf(agreedAt), now)) {
    remarks.find("agreed_at_in_future", "/agreed_at", `/agreed_at is later than ${nowText}.`);
  }
}
