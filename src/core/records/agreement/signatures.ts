import { type SignatureCheck, usableKey } from "../../base/ed25519.js";
import { fromBase64 } from "../../base/encoding.js";
import { V1_1 } from "./canonical.js";
import type { ExaminedRecord } from "./examine.js";
import { type KeySet, lookUp } from "./key-set.js";
import type { Remarks } from "./remarks.js";
import type { SignatureEntry } from "./rules/entries.js";

export interface SignatureResult {
  domain: string | null;
  key_url: string | null;
  result: "valid" | "invalid" | "unusable" | "no_key";
}

/** Checks each entry: under v1.1 with the key in the record, under v1 with the key set's. */
export async function checkSignatures(
  record: ExaminedRecord,
  keys: KeySet | undefined,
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
  keys: KeySet | undefined,
  remarks: Remarks,
) {
  const { party } = entry;
  if (!party || url === undefined || !keys || Object.keys(keys).length === 0) return undefined;
  const listed = lookUp(keys, url);
  if (!listed) refuseUnlisted(party.pointer, remarks);
  else if (party.keyUrl && url !== party.keyUrl) {
    const why = `The key of ${entry.pointer} must come from ${party.pointer}/key_url.`;
    remarks.refuse("key_url_mismatch", `${entry.pointer}/key_url`, why);
  }
  return listed?.publicKey;
}

export function refuseUnlisted(partyPointer: string, remarks: Remarks): void {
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
