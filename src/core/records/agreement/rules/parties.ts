// The rules on who the parties are, and on who claims to have signed.

import { quoted } from "../../../base/display.js";
import { isJsonObject, type Json, type JsonObject, pointerTo } from "../../../base/json-value.js";
import { areRelated, hostOf, isAbsent, isUnder } from "../definitions.js";
import {
  CONDUCT_HASH,
  CONDUCT_RECORD,
  PARTY,
  PARTY_V1,
  PARTY_V1_1,
  readMembers,
  type Scope,
  SIGNATURE_ENTRY,
  SIGNATURE_ENTRY_V1,
  SIGNATURE_ENTRY_V1_1,
} from "../shapes.js";

/** A party's well-formed members. Domains are in their comparable form. */
export interface Party {
  pointer: string;
  domain?: string;
  role?: "payer" | "payee" | "peer";
  keyUrl?: string;
  keyUrlOnDomain?: boolean;
  /** v1.1 only. */
  publicKey?: string;
  cardHash?: string;
  conductHash?: string;
  /** v1 only. */
  conductUrl?: string;
  conduct?: { subject?: string; measuredBy?: string; selfMeasured: boolean };
}

export type Parties = readonly [Party, Party];

export function checkParties(scope: Scope): Parties {
  const { record, remarks } = scope;
  if (!Array.isArray(record.parties) || record.parties.length !== 2) {
    remarks.refuse("not_two_parties", "/parties", "/parties must be an array of exactly two parties.");
    return [{ pointer: "/parties/0" }, { pointer: "/parties/1" }];
  }
  const a = readParty(record.parties[0], "/parties/0", scope);
  const b = readParty(record.parties[1], "/parties/1", scope);
  checkPair(a, b, scope);
  checkConduct(a, b, scope);
  checkConduct(b, a, scope);
  return [a, b];
}

function readParty(object: JsonObject[string], pointer: string, scope: Scope): Party {
  const { remarks, isV1 } = scope;
  if (!isJsonObject(object)) {
    remarks.refuse("bad_party", pointer, `${pointer} must be an object.`);
    return { pointer };
  }
  const { domain, role, key_url: keyUrl } = readMembers(PARTY, object, pointer, remarks);
  const party: Party = { pointer, domain, role, keyUrl };

  if (domain && keyUrl) {
    party.keyUrlOnDomain = isUnder(hostOf(keyUrl), domain);
    const at = `${pointer}/key_url`;
    if (!party.keyUrlOnDomain && isV1) remarks.refuse("bad_key_url", at, offDomainRefusal(party));
    else if (!party.keyUrlOnDomain) {
      remarks.find(
        "key_url_off_domain",
        at,
        `${at} is not on ${domain}, so it cannot tie the key to that domain.`,
      );
    }
  }
  if (domain?.startsWith("xn--") || domain?.includes(".xn--")) {
    remarks.find(
      "punycode_domain",
      `${pointer}/domain`,
      `${domain} is punycode, and may display like another name.`,
    );
  }

  if (isV1) {
    party.conductUrl = readMembers(PARTY_V1, object, pointer, remarks).conduct_record_url;
    party.conductHash = readConductHash(object, "conduct_record_sha256", pointer, scope);
    return party;
  }
  const added = readMembers(PARTY_V1_1, object, pointer, remarks);
  party.publicKey = added.public_key_ed25519_b64;
  party.cardHash = added.agent_card_sha256;
  if (added.conduct_record) {
    const at = `${pointer}/conduct_record`;
    const conduct = readMembers(CONDUCT_RECORD, added.conduct_record, at, remarks);
    party.conductHash = readConductHash(added.conduct_record, "sha256", at, scope);
    party.conduct = {
      subject: conduct.subject_domain,
      measuredBy: conduct.measured_by_domain,
      selfMeasured: conduct.self_measured === true,
    };
  }
  return party;
}

export const offDomainRefusal = ({ pointer, domain }: Party): string =>
  `${pointer}/key_url must be on ${domain} or one of its subdomains.`;

function readConductHash(object: JsonObject, name: string, pointer: string, { remarks }: Scope) {
  if (!isAbsent(object[name]) && object[name] !== "") {
    return readMembers({ [name]: CONDUCT_HASH }, object, pointer, remarks)[name];
  }
  const at = `${pointer}/${name}`;
  remarks.refuse("missing_conduct_sha", at, `${at} is missing; give the SHA-256 of the conduct record.`);
  return undefined;
}

const lastTwoLabels = (domain: string) =>
  domain.slice(domain.lastIndexOf(".", domain.lastIndexOf(".") - 1) + 1);
const COUNTERPART = { payer: "payee", payee: "payer", peer: "peer" };

function checkPair(a: Party, b: Party, { remarks }: Scope): void {
  if (a.domain && b.domain) {
    const at = `${b.pointer}/domain`;
    if (areRelated(a.domain, b.domain)) {
      remarks.refuse(
        "self_agreement",
        at,
        `${a.domain} and ${b.domain} are one party; name two separate domains.`,
      );
    } else if (lastTwoLabels(a.domain) === lastTwoLabels(b.domain)) {
      remarks.find(
        "shared_parent_domain",
        at,
        `Both parties are under ${lastTwoLabels(a.domain)}, and may have one owner.`,
      );
    }
  }
  if (a.role && b.role && COUNTERPART[a.role] !== b.role) {
    remarks.refuse(
      "roles_inconsistent",
      `${b.pointer}/role`,
      "The roles must be a payer and a payee, or two peers.",
    );
  }
  if (a.publicKey && a.publicKey === b.publicKey) {
    remarks.refuse(
      "same_public_key",
      `${b.pointer}/public_key_ed25519_b64`,
      "Each party must have its own key.",
    );
  }
  if (a.conductHash && a.conductHash === b.conductHash) {
    remarks.find("same_conduct_record", b.pointer, "Both parties pin the same conduct record.");
  }
}

function checkConduct(party: Party, other: Party, { remarks }: Scope): void {
  const host = hostOf(party.conductUrl ?? "");
  const owner = [party, other].find(({ domain }) => domain && isUnder(host, domain));
  if (owner) {
    const at = `${party.pointer}/conduct_record_url`;
    const why = `${at} is on the domain of ${owner.domain}, which is a party, so the conduct record may be its own word.`;
    remarks.find("conduct_url_on_party_domain", at, why);
  }
  if (!party.conduct) return;
  const { subject, measuredBy, selfMeasured } = party.conduct;
  const at = `${party.pointer}/conduct_record`;
  if (subject && other.domain && !isUnder(subject, other.domain)) {
    const why = `${at} must be about the other party, ${other.domain}, not ${subject}.`;
    remarks.refuse("conduct_subject_wrong", `${at}/subject_domain`, why);
  }
  if (!measuredBy || ![party, other].some(({ domain }) => domain && isUnder(measuredBy, domain))) return;
  if (selfMeasured) {
    remarks.find(
      "conduct_self_measured",
      at,
      `The conduct record was measured by ${measuredBy}, which is a party.`,
    );
  } else {
    const why = `${measuredBy} is a party; set ${at}/self_measured to true, or pin an outsider's record.`;
    remarks.refuse("conduct_self_measured_undeclared", `${at}/self_measured`, why);
  }
}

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
