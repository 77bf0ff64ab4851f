import type { Signer } from "../../base/ed25519.js";
import { toBase64 } from "../../base/encoding.js";
import { InputError } from "../../base/errors.js";
import { readJson } from "../../base/json.js";
import { isJsonObject, type Json, type JsonObject } from "../../base/json-value.js";
import { canonicalJson, V1_1 } from "./canonical.js";
import { domainOf } from "./definitions.js";
import { type ExaminedRecord, examineAgreement, examineForFiling } from "./examine.js";
import { type KeySet, lookUp } from "./key-set.js";
import type { Finding } from "./remarks.js";
import { RefusedError } from "./remarks.js";
import type { Party } from "./rules/parties.js";
import { judgeAgreement } from "./verify.js";

export interface SignOptions {
  /** The party to sign as. Needed only if neither the record nor `keys` shows whose key the signer has. */
  domain?: string;
  /** Under v1, the counterparty's signature can be checked only with its key. */
  keys?: KeySet;
}

export interface SignedAgreement {
  /** The canonical record. */
  text: string;
  domain: string;
  counterparty: "valid" | "not_signed_yet" | "not_checked";
  findings: Finding[];
}

/** The canonical text of a record, however an editor has laid it out. */
export function canonicalAgreement(input: string | Uint8Array): string {
  const { record, remarks } = examineAgreement(readJson(input));
  if (!record) throw new RefusedError(remarks.refusals);
  return record.canonicalText;
}

const BLANK_SIGNATURE = toBase64(new Uint8Array(64));

const entryFor = ({ domain, keyUrl }: Party, signature: string, record: JsonObject): JsonObject => ({
  domain,
  alg: "ed25519",
  signature,
  key_url: record.schema === V1_1 ? undefined : keyUrl,
});

const isBy = (entry: Json, { domain }: Party) =>
  isJsonObject(entry) && typeof entry.domain === "string" && domainOf(entry.domain) === domain;

export interface Draft {
  record: JsonObject;
  entries: Json[];
  /** As it will be once both have signed. */
  examined: ExaminedRecord;
  findings: Finding[];
}

/** Reads a record that may still lack signatures, and throws if the intake would refuse it once it has them. */
export function readDraft(input: string | Uint8Array): Draft {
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
  const { record: examined, remarks } = examineForFiling(readJson(complete));
  // A party with no domain gets no blank, and is refused for the domain.
  const refusals = remarks.refusals.filter(({ code }) => code !== "one_sided" || entries.length > 1);
  if (!examined || refusals.length > 0) throw new RefusedError(refusals);
  return { record, entries, examined, findings: remarks.findings };
}

/** Adds one party's signature. Either may go first: the finished bytes are the same. */
export async function signAgreement(
  input: string | Uint8Array,
  signer: Signer,
  options: SignOptions = {},
): Promise<SignedAgreement> {
  const { record, entries, examined, findings } = readDraft(input);
  const own = signingParty(examined, signer, options);
  const signature = toBase64(await signer.sign(examined.signedBytes));
  const signatures = examined.parties.flatMap((party) =>
    party === own ? [entryFor(own, signature, record)] : entries.filter((entry) => isBy(entry, party)),
  );
  const text = canonicalJson({ ...record, signatures });

  const keys = { [own.keyUrl ?? ""]: signer.publicKey, ...options.keys };
  const report = await judgeAgreement(examineForFiling(readJson(text)), { keys });
  const refusals = report.refusals.filter(
    ({ code }) => code !== "key_url_unreachable" && (code !== "one_sided" || signatures.length > 1),
  );
  if (refusals.length > 0) throw new RefusedError(refusals);
  const counterparty =
    signatures.length < 2 ? "not_signed_yet" : report.signatures_checked ? "valid" : "not_checked";
  return { text, domain: own.domain ?? "", counterparty, findings };
}

function signingParty(
  { parties, schema }: ExaminedRecord,
  signer: Signer,
  { domain, keys = {} }: SignOptions,
): Party {
  const keyOf = (party: Party) => party.publicKey ?? lookUp(keys, party.keyUrl ?? "")?.publicKey;
  const party = parties.find((candidate) =>
    domain ? candidate.domain === domainOf(domain) : keyOf(candidate) === signer.publicKey,
  );
  const names = parties.map((candidate) => candidate.domain).join(" or ");
  if (!party && (domain || schema !== V1_1))
    throw new InputError("bad_option", `Name the party to sign as: ${names}.`);
  if (!party || (keyOf(party) ?? signer.publicKey) !== signer.publicKey) {
    throw new InputError(
      "wrong_key",
      `This key, ${signer.publicKey}, is not the key of ${party?.domain ?? names}.`,
    );
  }
  return party;
}
