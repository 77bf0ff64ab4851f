import * as v from "valibot";
import { isJsonObject } from "../../base/json-value.js";
import { Base64Of32Bytes, closedObject, Integer, listOf, matching, oneOf, Time } from "../../base/shape.js";
import { VERBS } from "./events.js";

export const MAX_EVENTS = 64;
export const MAX_KEYS = 16;
const MAX_DETAILS = 16;

const UnicodeText = v.pipe(
  v.string("must be a string"),
  v.check((text) => text.isWellFormed(), "holds a lone surrogate"),
);

function textOf(least: number, most: number) {
  const must = `must be ${least} to ${most} characters long`;
  return v.pipe(
    UnicodeText,
    v.minCodePoints(least, must),
    v.maxCodePoints(most, must),
    v.metadata({ minLength: least, maxLength: most }),
  );
}

// URL parsers drop white space and read a backslash as a slash, so either could disguise the host.
const httpsUrl = (pattern: RegExp, must: string) =>
  v.pipe(
    matching(pattern, must),
    v.check((url) => url.isWellFormed() && !/\p{Cc}/u.test(url) && URL.canParse(url), `must be ${must}`),
  );
const HttpsUrl = httpsUrl(/^https:\/\/[^\s\\/?#][^\s\\]*$/, "an https URL");
const IssuerId = httpsUrl(/^https:\/\/[^\s\\/?#@]+(?:[/?#][^\s\\]*)?$/, "an https URL without a user part");
const Uri = v.pipe(UnicodeText, v.regex(/^[A-Za-z][A-Za-z0-9+.-]*:\S*$/, "must be a URI"));
const Digest = matching(/^sha256:[0-9a-f]{64}$/, '"sha256:" and 64 lower-case hex digits');

export type Detail = Record<string, string | number | boolean | null>;
const DetailValue = v.union([UnicodeText, v.pipe(v.number(), v.safeInteger()), v.boolean(), v.null()]);

// Not v.record, which skips members named "constructor" or "__proto__".
const isDetail = (value: unknown) =>
  isJsonObject(value) &&
  Object.keys(value).length <= MAX_DETAILS &&
  Object.entries(value).every(([name, item]) => name.isWellFormed() && v.is(DetailValue, item));

export const DetailShape = v.pipe(
  v.custom<Detail>(
    isDetail,
    `must be an object of at most ${MAX_DETAILS} strings, integers, booleans or nulls`,
  ),
  v.metadata({
    maxProperties: MAX_DETAILS,
    additionalProperties: { anyOf: ["string", "integer", "boolean", "null"].map((type) => ({ type })) },
  }),
);

const Kid = textOf(1, 64);

const EventShape = closedObject({
  seq: v.pipe(Integer, v.minValue(1, "must be 1 or more")),
  type: oneOf(...VERBS),
  at: Time,
  actor: oneOf("agent", "principal", "issuer"),
  detail: v.optional(DetailShape),
  prev_hash: v.nullable(Digest),
  kid: Kid,
  hash: Digest,
  sig: matching(/^ed25519:[A-Za-z0-9+/]{85}[AQgw]==$/, '"ed25519:" and 64 bytes in padded Base64'),
});
export type ReceiptEvent = v.InferOutput<typeof EventShape>;

export const ReceiptHeadShape = closedObject({
  spec_version: oneOf("0.1"),
  receipt_id: matching(/^sym_[a-z0-9]{6,64}$/, '"sym_" and 6 to 64 lower-case letters or digits'),
  issuer: closedObject({
    name: textOf(1, 200),
    id: IssuerId,
    license: v.optional(textOf(0, 200)),
    key_url: HttpsUrl,
  }),
  principal_ref: textOf(1, 128),
  agent: closedObject({ id: textOf(1, 200), on_behalf_of: oneOf("principal") }),
  commitment: closedObject({
    amount_decimal: matching(
      /^(?=[0.]*[1-9])[0-9]+(\.[0-9]{1,4})?$/,
      "a decimal string above zero, with at most four decimals",
    ),
    currency: matching(/^[A-Z]{3}$/, "three capital letters, such as EUR"),
    terms_url: HttpsUrl,
    terms_digest: v.optional(Digest),
    expires_at: Time,
    payment_reference: closedObject({
      type: textOf(1, 64),
      ref: textOf(1, 256),
      uri: v.optional(Uri),
      digest: v.optional(textOf(0, 128)),
    }),
  }),
});
export type ReceiptHead = v.InferOutput<typeof ReceiptHeadShape>;

export const ReceiptShape = closedObject({
  ...ReceiptHeadShape.entries,
  events: v.pipe(
    listOf(EventShape),
    v.minLength(1, "must hold an event"),
    v.maxLength(MAX_EVENTS, `must hold at most ${MAX_EVENTS} events`),
  ),
});
export type Receipt = v.InferOutput<typeof ReceiptShape>;

/** What an issuer serves at its well-known URL. */
export const IssuerKeysShape = closedObject({
  spec_version: oneOf("0.1"),
  keys: v.pipe(
    listOf(closedObject({ kid: Kid, alg: oneOf("ed25519"), pub: Base64Of32Bytes })),
    v.minLength(1, "must hold a key"),
    v.maxLength(MAX_KEYS, `must hold at most ${MAX_KEYS} keys`),
    v.check((keys) => new Set(keys.map(({ kid }) => kid)).size === keys.length, "must not repeat a kid"),
  ),
});
export type IssuerKeys = v.InferOutput<typeof IssuerKeysShape>;

export const originOf = (url: string): string | undefined =>
  URL.canParse(url) ? new URL(url).origin : undefined;
export const wellKnownUrl = (issuerId: string): string => `${originOf(issuerId)}/.well-known/symbolon.json`;
