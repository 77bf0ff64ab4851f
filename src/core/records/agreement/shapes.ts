// The members of both schemas, and how an object is read with them. schema/ is made from these tables too.

import * as v from "valibot";
import { usableKey } from "../../base/ed25519.js";
import { BASE64_64_BYTES } from "../../base/encoding.js";
import { parseInstant } from "../../base/instant.js";
import { isJsonObject, type JsonObject, WrittenNumber } from "../../base/json-value.js";
import { AnyObject, Base64Of32Bytes, Count, Integer, Sha256Hex } from "../../base/shape.js";
import { authorityOf, domainOf, hostOf, trim } from "./definitions.js";
import type { RefusalCode, Remarks } from "./remarks.js";

/** What every rule is given. A record with an unknown schema is read under v1. */
export interface Scope {
  record: JsonObject;
  isV1: boolean;
  remarks: Remarks;
}

/** One member of an object: its shape, the code that refuses it, and what it must be, in words. */
interface Member<S extends v.GenericSchema = v.GenericSchema> {
  code: RefusalCode;
  shape: S;
  must: string;
}

export type Members = Record<string, Member>;

const member = <S extends v.GenericSchema>(code: RefusalCode, shape: S, must: string): Member<S> => ({
  code,
  shape,
  must,
});

/** The member's shape with its words as the message, for an object that is refused at its first fault. */
export const shapeOf = <S extends v.GenericSchema>({ shape, must }: Member<S>) =>
  v.message(shape, `must be ${must}`);

/** The members that fit their shapes. Rules skip a comparison whose operand is undefined. */
type WellFormed<M extends Members> = { [Name in keyof M]?: v.InferOutput<M[Name]["shape"]> };

/** Refuses each member that does not fit, rather than the first, and returns the rest typed. */
export function readMembers<M extends Members>(
  members: M,
  object: JsonObject,
  pointer: string,
  remarks: Remarks,
): WellFormed<M> {
  const read: Record<string, unknown> = {};
  for (const name in members) {
    const { code, shape, must } = members[name] as Member;
    const result = v.safeParse(shape, object[name]);
    if (result.success) {
      read[name] = result.output;
    } else {
      const verb = object[name] === undefined ? "is missing; it must be" : "must be";
      remarks.refuse(code, `${pointer}/${name}`, `${pointer}/${name} ${verb} ${must}.`);
    }
  }
  return read as WellFormed<M>;
}

const Text = v.pipe(v.string(), v.nonEmpty());
const Url = v.pipe(
  v.string(),
  v.check((url) => hostOf(url) !== ""),
);
const Domain = v.pipe(
  v.string(),
  v.transform((text) => domainOf(text) ?? ""),
  v.nonEmpty(),
);
export const UsableKey = v.pipe(
  Base64Of32Bytes,
  v.check((key) => usableKey(key) !== undefined),
);
export const Signature = v.pipe(v.string(), v.regex(BASE64_64_BYTES));

// Anything looser lets URL parsers and this format disagree about the host, as with a backslash.
const KeyUrl = v.pipe(
  Url,
  v.check((url) => /^[A-Za-z0-9._-]+(:[0-9]{1,5})?$/.test(authorityOf(url) ?? "")),
);

const utcTime = (ending: string) =>
  v.pipe(
    v.string(),
    v.regex(new RegExp(`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}${ending}$`)),
    v.check((text) => parseInstant(text) !== undefined),
  );

const Sentence = v.pipe(
  v.string(),
  v.check((text) => trim(text) !== ""),
);
const Sentences = v.pipe(v.array(Sentence), v.nonEmpty());

const FeeAmount = v.union([
  v.number(),
  v.instance(WrittenNumber),
  v.pipe(v.string(), v.regex(/^[0-9]+(\.[0-9]+)?$/)),
]);

const FilledObject = v.custom<JsonObject>((value) => isJsonObject(value) && Object.keys(value).length > 0);
const Hex32 = v.pipe(v.string(), v.regex(/^[0-9a-f]{32}$/));

const A_DOMAIN = "a domain name of two or more labels, with no scheme or port";
const A_URL = "an https URL";
const A_HASH = "a SHA-256 in 64 lower-case hex digits";
const TEXT = "a non-empty string";

const RECORD = {
  lower_bound: member(
    "bad_lower_bound",
    v.nullish(v.object({ kind: v.literal("bitcoin_block"), height: Integer, hash: Sha256Hex })),
    'absent, or {"kind": "bitcoin_block", "height": an integer, "hash": 64 lower-case hex digits}',
  ),
  upstream: member(
    "missing_field",
    v.nullish(v.object({ protocol: v.string(), reference: v.string() })),
    'absent, or an object with the strings "protocol" and "reference"',
  ),
  terms: member("missing_field", AnyObject, "an object"),
  establishes: member("disclaimer_missing", Sentences, "a non-empty array of non-blank strings"),
  does_not_establish: member("disclaimer_missing", Sentences, "a non-empty array of non-blank strings"),
};

export const RECORD_V1 = {
  ...RECORD,
  agreed_at: member(
    "bad_agreed_at",
    utcTime("(\\.[0-9]+)?(Z|\\+00:00)"),
    "a real UTC time, such as 2026-10-01T09:30:00Z",
  ),
  record_paid_by: member(
    "bad_record_paid_by",
    v.picklist(["both", "neither", "third_party", "party_a", "party_b"]),
    '"both", "neither", "third_party", "party_a" or "party_b"',
  ),
  recorder_fee: member("missing_field", v.nullish(AnyObject), "absent, or an object"),
};

export const PAYERS_OF_NO_DOMAIN = ["both", "neither", "third_party"];

export const RECORD_V1_1 = {
  ...RECORD,
  agreement_id: member("bad_agreement_id", Hex32, "32 lower-case hex digits"),
  agreed_at: member(
    "bad_agreed_at",
    utcTime("Z"),
    "a real UTC time in whole seconds, such as 2026-10-01T09:30:00Z",
  ),
  record_paid_by: member(
    "bad_record_paid_by",
    v.union([v.picklist(PAYERS_OF_NO_DOMAIN), Domain]),
    '"both", "neither", "third_party" or a party\'s domain',
  ),
  recorder: member("bad_recorder", AnyObject, 'an object with "domain", "is_a_party" and "fee"'),
  recorder_fee: member("fee_tied_to_outcome", v.optional(v.null()), "absent: the only fee is /recorder/fee"),
};

const A_SIGNING_HASH = "absent, or the signing_sha256 of the agreement that this one replaces";

export const ADDED_TO_RECORD = {
  offer: member(
    "bad_offer",
    v.nullish(AnyObject),
    'absent, or an object with "file_by", "opened_by" and "nonce"',
  ),
  amends: member("bad_amendment", v.nullish(Sha256Hex), A_SIGNING_HASH),
  ends: member("bad_amendment", v.nullish(Sha256Hex), A_SIGNING_HASH),
};

export const ADDED_TERMS = {
  disclosure_sha256: member("bad_disclosure_sha", v.nullish(Sha256Hex), `absent, or ${A_HASH}`),
};

/** A time that Date and PostgreSQL both read: no leap second, nothing before 1970 and nothing below a microsecond. */
const OrdinaryTime = v.pipe(
  utcTime("(\\.[0-9]{1,6})?Z"),
  v.check((text) => Date.parse(text) >= 0),
);

export const OFFER = {
  file_by: member("bad_offer", OrdinaryTime, "a real UTC time, such as 2027-01-04T10:10:00Z"),
  opened_by: member("bad_offer", Domain, A_DOMAIN),
  nonce: member("bad_offer", Hex32, "32 random lower-case hex digits"),
};

export const PARTY = {
  domain: member("bad_domain", Domain, A_DOMAIN),
  key_url: member("bad_key_url", KeyUrl, "an https URL with a plain host name and no user part"),
  agent_card: member("missing_field", Url, A_URL),
  role: member("bad_role", v.picklist(["payer", "payee", "peer"]), '"payer", "payee" or "peer"'),
};

export const PARTY_V1 = { conduct_record_url: member("missing_field", Text, TEXT) };

export const PARTY_V1_1 = {
  public_key_ed25519_b64: member(
    "bad_public_key",
    UsableKey,
    "an Ed25519 public key of full order, in padded Base64",
  ),
  agent_card_sha256: member("bad_card_sha", Sha256Hex, A_HASH),
  conduct_record: member(
    "missing_conduct_sha",
    AnyObject,
    "an object that pins the other party's conduct record",
  ),
};

export const CONDUCT_HASH = member("bad_conduct_sha", Sha256Hex, A_HASH);

export const CONDUCT_RECORD = {
  url: member("missing_field", Url, A_URL),
  subject_domain: member("bad_domain", Domain, A_DOMAIN),
  measured_by_domain: member("bad_domain", Domain, A_DOMAIN),
  self_measured: member("missing_field", v.nullish(v.boolean()), "absent, true or false"),
};

export const TERMS_V1 = {
  what: member("missing_field", Text, TEXT),
  disclosure_url: member("missing_field", Text, TEXT),
  currency: member("missing_field", Text, TEXT),
  who_pays_whom: member("missing_field", v.union([Text, FilledObject]), TEXT),
};

export const TERMS_V1_1 = {
  what: member("missing_field", Text, TEXT),
  disclosure_url: member("missing_field", Url, A_URL),
  consideration: member("bad_consideration", v.picklist(["money", "none"]), '"money" or "none"'),
};

export const MONEY = {
  currency: member(
    "bad_currency",
    v.pipe(v.string(), v.regex(/^[A-Z]{3}$/)),
    "three capital letters, such as EUR",
  ),
  who_pays_whom: member(
    "terms_contradict_roles",
    v.object({ from: Domain, to: Domain }),
    '{"from": the payer\'s domain, "to": the payee\'s domain}',
  ),
};

export const AMOUNT = {
  amount_minor_units: member(
    "bad_amount",
    Count,
    "a whole number of minor units from 0 to 2^53 - 1, with no decimal point or quotes: at a scale of 2, 480.00 is 48000",
  ),
  minor_unit_scale: member(
    "bad_amount",
    v.pipe(Count, v.maxValue(4)),
    "0, 1, 2, 3 or 4, with no decimal point or quotes",
  ),
};

export const RECORDER = {
  domain: member("bad_recorder", Domain, A_DOMAIN),
  is_a_party: member("bad_recorder", v.boolean(), "true or false"),
  fee: member("bad_recorder", AnyObject, 'an object with a "basis"'),
};

export const FEE_BASES = ["flat", "per_record", "subscription", "none"];
export const OTHER_FEE_MEMBERS = ["basis", "minor_unit_scale", "currency"];
export const FEE_AMOUNTS = {
  amount: member("fee_tied_to_outcome", v.nullish(FeeAmount), "a number or a decimal string"),
  amount_minor_units: member("fee_tied_to_outcome", v.nullish(FeeAmount), "a number or a decimal string"),
};

export const SIGNATURE_ENTRY = {
  domain: member("bad_domain", Domain, A_DOMAIN),
  alg: member("bad_signature", v.literal("ed25519"), '"ed25519"'),
  signature: member("bad_signature", Signature, "64 bytes in padded Base64"),
};

export const SIGNATURE_ENTRY_V1 = {
  key_url: member("bad_key_url", v.nullish(v.string()), "absent, or a string"),
};

export const SIGNATURE_ENTRY_V1_1 = {
  key_url: member(
    "signature_key_url_present",
    v.optional(v.null()),
    "absent: the party's own key_url is signed",
  ),
};
