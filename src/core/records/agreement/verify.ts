// The rules that need keys: the signatures, and whether each key is the one that its party serves.

import { checkSignature, type SignatureCheck, usableKey } from "../../base/ed25519.js";
import { fromBase64 } from "../../base/encoding.js";
import type { JudgeOptions, Keyring, PublishedKey } from "../format.js";
import { V1_1 } from "./canonical.js";
import type { Examination, ExaminedRecord } from "./examine.js";
import type { Remarks } from "./remarks.js";
import { type Report, writeReport } from "./report.js";
import type { SignatureEntry } from "./rules/parties.js";
import { findRetirement } from "./succession.js";

/** Applies the rules that need keys, and gives the rule book's report (section 8). */
export async function judgeAgreement(
  examination: Examination,
  keys: Keyring | undefined,
  { check = checkSignature, anchoredBlock, isLowerBoundChecked }: JudgeOptions = {},
): Promise<Report> {
  const { record } = examination;
  const remarks = examination.remarks.copy();
  if (!record) return writeReport(examination, remarks, undefined, false);

  if (record.lowerBound && !isLowerBoundChecked) {
    const why = `/lower_bound says that the record was signed after block ${record.lowerBound.height}. That block's hash was not confirmed, so this is only the parties' claim.`;
    remarks.find("lower_bound_unchecked", "/lower_bound", why);
  }
  const signatures = await checkSignatures(record, keys, check, remarks);
  const keyUrlsChecked =
    keys !== undefined &&
    (record.schema === V1_1
      ? await checkServedKeys(record, keys, anchoredBlock, remarks)
      : record.parties.every(
          ({ keyUrl, keyUrlOnDomain }) => keyUrl && keyUrlOnDomain && keys.get(keyUrl)?.[0],
        ));
  return writeReport(examination, remarks, signatures, keyUrlsChecked);
}

/** v1.1: compares each embedded key with the one its party serves. True if both are tied to their domains. */
async function checkServedKeys(
  record: ExaminedRecord,
  keys: Keyring,
  anchoredBlock: number | undefined,
  remarks: Remarks,
): Promise<boolean> {
  let attributed = 0;
  for (const { pointer, domain, keyUrl, keyUrlOnDomain, publicKey } of record.parties) {
    if (!keyUrl || !publicKey || !domain) continue;
    const served = keys.get(keyUrl)?.[0];
    if (!served) {
      refuseUnlisted(pointer, remarks);
      continue;
    }
    const signing = { pointer, domain, publicKey, notBefore: record.lowerBound?.height, anchoredBlock };
    const wasTheirs = await checkServedKey(signing, served, remarks);
    if (wasTheirs && keyUrlOnDomain) attributed++;
  }
  return attributed === 2;
}

interface Signing {
  pointer: string;
  domain: string;
  publicKey: string;
  notBefore?: number;
  anchoredBlock: number | undefined;
}

/** True if the signing key is the served one, or if the record is proven older than that key's retirement. */
export async function checkServedKey(
  signing: Signing,
  served: PublishedKey,
  remarks: Remarks,
): Promise<boolean> {
  if (served.publicKey === signing.publicKey) return true;
  const { domain, notBefore, anchoredBlock } = signing;
  const at = `${signing.pointer}/public_key_ed25519_b64`;
  const retirement =
    served.succession === undefined
      ? undefined
      : await findRetirement(served.succession, {
          domain,
          recordKey: signing.publicKey,
          servedKey: served.publicKey,
        });

  if (!retirement || retirement.broken !== undefined) {
    const why = `${domain} serves another key at its key_url; publish the signing key there, or sign with the served one.`;
    remarks.refuse("key_url_mismatch", at, why);
    if (retirement)
      remarks.find(
        "succession_broken",
        at,
        `The succession chain of ${domain} is broken: ${retirement.broken}.`,
      );
    return false;
  }

  const { block, reason } = retirement;
  if (notBefore !== undefined && notBefore >= block) {
    const why = `The record was written after block ${notBefore}, but ${domain} gave up this key at block ${block}; sign with its current key.`;
    remarks.refuse(reason === "compromise" ? "signed_after_compromise" : "signed_after_retirement", at, why);
    return false;
  }
  if (anchoredBlock === undefined || !(anchoredBlock < block)) {
    const why = `${domain} retired this key at block ${block}, and no anchor shows that the record is older.`;
    remarks.find("key_rotated_time_unproven", at, why);
    return false;
  }
  remarks.find(
    "key_rotated_attributable",
    at,
    `The record was anchored at block ${anchoredBlock}, before ${domain} retired this key at block ${block}.`,
  );
  if (reason === "compromise") {
    remarks.find(
      "key_later_compromised",
      at,
      `${domain} later declared this key compromised; the theft may be older than that.`,
    );
  }
  return true;
}

export interface SignatureResult {
  domain: string | null;
  key_url: string | null;
  result: "valid" | "invalid" | "unusable" | "no_key";
}

/** Checks each entry: under v1.1 with the key in the record, under v1 with the key set's. */
export async function checkSignatures(
  record: ExaminedRecord,
  keys: Keyring | undefined,
  check: SignatureCheck,
  remarks: Remarks,
): Promise<SignatureResult[]> {
  const results = await Promise.all(
    record.entries.map(async (entry): Promise<SignatureResult> => {
      const keyUrl = entry.keyUrl ?? entry.party?.keyUrl;
      const key = record.schema === V1_1 ? embeddedKey(entry) : listedKey(entry, keyUrl, keys, remarks);
      const result = key === undefined ? "no_key" : await verifyEntry(entry, key, record.signedBytes, check);
      return { domain: entry.domain ?? null, key_url: keyUrl ?? null, result };
    }),
  );
  refuseByResults(results, remarks);
  return results;
}

const embeddedKey = ({ party }: SignatureEntry) => party && (party.publicKey ?? "");

function listedKey(
  entry: SignatureEntry,
  url: string | undefined,
  keys: Keyring | undefined,
  remarks: Remarks,
) {
  const { party } = entry;
  if (!party || url === undefined || !keys?.size) return undefined;
  const listed = keys.get(url)?.[0];
  if (!listed) refuseUnlisted(party.pointer, remarks);
  else if (party.keyUrl && url !== party.keyUrl) {
    const why = `The key of ${entry.pointer} must come from ${party.pointer}/key_url.`;
    remarks.refuse("key_url_mismatch", `${entry.pointer}/key_url`, why);
  }
  return listed?.publicKey;
}

function refuseUnlisted(partyPointer: string, remarks: Remarks): void {
  const at = `${partyPointer}/key_url`;
  remarks.refuse(
    "key_url_unreachable",
    at,
    `The key at ${at} is missing; supply the key that is served there.`,
  );
}

async function verifyEntry(
  { signature }: SignatureEntry,
  base64Key: string,
  message: Uint8Array,
  check: SignatureCheck,
) {
  const key = usableKey(base64Key);
  if (!key || !signature) return "unusable";
  return (await check(key, message, fromBase64(signature))) ? "valid" : "invalid";
}

function refuseByResults(results: SignatureResult[], remarks: Remarks): void {
  const oneIsValid = results.some(({ result }) => result === "valid");
  for (const [index, { result, domain }] of results.entries()) {
    const at = `/signatures/${index}/signature`;
    if (result === "invalid" && oneIsValid) {
      const why = `The signature of ${domain} does not cover the bytes that the other one does; both must sign the same record.`;
      remarks.refuse("signatures_disagree", at, why);
    } else if (result === "invalid") {
      const why = `The signature of ${domain} does not verify: the record changed after signing, or the key is another. Sign again.`;
      remarks.refuse("signature_invalid", at, why);
    } else if (result === "unusable") {
      remarks.refuse(
        "bad_signature",
        at,
        `The signature or key of ${domain} is malformed or weak; sign with a sound Ed25519 key.`,
      );
      if (oneIsValid && results.length === 2)
        remarks.refuse("one_sided", at, "Only one signature holds; both parties must sign.");
    }
  }
}
