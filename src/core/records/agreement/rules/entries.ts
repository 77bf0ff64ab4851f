import { quoted } from "../../../base/display.js";
import { isJsonObject, type Json, pointerTo } from "../../../base/json-value.js";
import { readMembers, type Scope } from "../members.js";
import { SIGNATURE_ENTRY, SIGNATURE_ENTRY_V1, SIGNATURE_ENTRY_V1_1 } from "../shapes.js";
import type { Parties, Party } from "./parties.js";

/** The well-formed members of one item of `signatures`. */
export interface SignatureEntry {
  pointer: string;
  domain?: string;
  party?: Party;
  /** v1 only. */
  keyUrl?: string;
  /** Base64; undefined if it or `alg` is malformed. */
  signature?: string;
}

/** Who claims to have signed. Whether they did is for verify.ts. */
export function checkSignatureEntries(parties: Parties, scope: Scope): SignatureEntry[] {
  const { record, remarks } = scope;
  const items = Array.isArray(record.signatures) ? record.signatures : [];
  const entries = items.map((item, index) => readEntry(item, `/signatures/${index}`, parties, scope));
  const [first, second, third] = entries;
  if (!second) {
    remarks.refuse(
      "one_sided",
      "/signatures",
      `/signatures holds ${items.length} of 2 signatures; both parties must sign.`,
    );
  } else if (third) {
    remarks.refuse(
      "extra_signatures",
      third.pointer,
      "/signatures must hold exactly two signatures, one from each party.",
    );
  } else if (first?.domain && first.domain === second.domain) {
    remarks.refuse(
      "one_sided",
      second.pointer,
      `Both signatures name ${first.domain}; the other party must sign too.`,
    );
  }
  return entries;
}

function readEntry(item: Json, pointer: string, parties: Parties, { isV1, remarks }: Scope): SignatureEntry {
  if (!isJsonObject(item)) {
    remarks.refuse(
      "bad_signature",
      pointer,
      `${pointer} must be an object with "domain", "alg" and "signature".`,
    );
    return { pointer };
  }
  const { domain, alg, signature } = readMembers(SIGNATURE_ENTRY, item, pointer, remarks);
  const keyUrl =
    readMembers(isV1 ? SIGNATURE_ENTRY_V1 : SIGNATURE_ENTRY_V1_1, item, pointer, remarks).key_url ??
    undefined;
  for (const name of Object.keys(item)) {
    if (Object.hasOwn(SIGNATURE_ENTRY, name) || (isV1 && name === "key_url")) continue;
    remarks.refuse(
      "bad_signature",
      pointer + pointerTo([name]),
      `Nobody signs ${quoted(name)} in ${pointer}; remove it.`,
    );
  }

  const party = domain ? parties.find((candidate) => candidate.domain === domain) : undefined;
  if (domain && !party && parties.every((candidate) => candidate.domain)) {
    remarks.refuse(
      "signature_not_a_party",
      `${pointer}/domain`,
      `${domain} is not a party; only the two parties sign.`,
    );
  }
  if (keyUrl !== undefined && party?.keyUrl && keyUrl !== party.keyUrl) {
    remarks.refuse(
      "key_url_not_pinned",
      `${pointer}/key_url`,
      `${pointer}/key_url must equal ${party.pointer}/key_url.`,
    );
  }
  return { pointer, domain, party, keyUrl, signature: alg && signature };
}
