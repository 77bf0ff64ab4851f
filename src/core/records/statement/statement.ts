// One party's signed word about an agreement on file: its shape, how it is read and how it is signed.
import * as v from "valibot";
import { thousands } from "../../base/display.js";
import type { Signer } from "../../base/ed25519.js";
import { randomHex, toBase64, toUtf8 } from "../../base/encoding.js";
import { wholeSeconds } from "../../base/instant.js";
import { type JsonReading, readJson, requirePlainJson } from "../../base/json.js";
import type { JsonObject } from "../../base/json-value.js";
import { AnyString, closedObject, fitShape, listOf, matching, oneOf, Sha256Hex } from "../../base/shape.js";
import { canonicalJson } from "../agreement/canonical.js";
import { hostOf, isUnder } from "../agreement/definitions.js";
import { defaultKeyUrl } from "../agreement/key-set.js";
import { RefusedError, Remarks } from "../agreement/remarks.js";
import { checkNumbers, checkValues } from "../agreement/rules/values.js";
import { OFFER, PARTY, PARTY_V1_1, SIGNATURE_ENTRY, shapeOf } from "../agreement/shapes.js";

const STATEMENT_SCHEMA = "chirograph-statement-v1";
const MAX_STATEMENT_BYTES = 16_384;

export const STATEMENT_TYPES = [
  "paid",
  "payment_received",
  "delivered",
  "accepted",
  "rejected",
  "disputed",
  "refunded",
  "note",
] as const;
export type StatementType = (typeof STATEMENT_TYPES)[number];

const Text = v.pipe(AnyString, v.nonEmpty("must not be empty"));

/** Any other member is something else that the payment's own artefact said. */
const PaymentShape = v.looseObject(
  { protocol: Text, reference: Text },
  'must be given: a payment is an object with the strings "protocol" and "reference"',
);

export const StatementShape = closedObject({
  schema: oneOf(STATEMENT_SCHEMA),
  agreement: Sha256Hex,
  by: closedObject({
    domain: shapeOf(PARTY.domain),
    key_url: shapeOf(PARTY.key_url),
    public_key_ed25519_b64: shapeOf(PARTY_V1_1.public_key_ed25519_b64),
  }),
  type: oneOf(...STATEMENT_TYPES),
  previous: v.nullable(Sha256Hex),
  seen: v.nullable(Sha256Hex),
  stated_at: shapeOf(OFFER.file_by),
  nonce: matching(/^[0-9a-f]{32}$/, "32 random lower-case hex digits"),
  text: v.optional(AnyString),
  files: v.optional(listOf(closedObject({ sha256: Sha256Hex, name: Text }))),
  payment: v.optional(PaymentShape),
  signature: shapeOf(SIGNATURE_ENTRY.signature),
});

/** Its domain is in lower case, with no trailing dot. */
export type Statement = v.InferOutput<typeof StatementShape>;

export interface ExaminedStatement {
  statement: Statement;
  canonicalText: string;
  signedBytes: Uint8Array;
}

const signedBytesOf = (statement: JsonObject) =>
  toUtf8(`${STATEMENT_SCHEMA}\n${canonicalJson({ ...statement, signature: undefined })}`);

/** Applies every rule that needs no key. Undefined if one is broken; `remarks` then says which. */
export function examineStatement(reading: JsonReading, remarks: Remarks): ExaminedStatement | undefined {
  if (reading.fault) return void remarks.refuse(reading.fault.code, reading.fault.pointer, reading.fault.why);
  const record = reading.value;
  // The limits on values are those of a v1 agreement, which allow line breaks in text.
  const onValues = new Remarks();
  const { fatal, numbers } = checkValues({ record, isV1: true, remarks: onValues });
  checkNumbers(numbers, onValues);
  const { refusals } = fatal ?? onValues;
  remarks.refusals.push(...refusals);
  if (refusals.length > 0) return undefined;

  const { value: statement, fault } = fitShape(StatementShape, record);
  if (fault) return void remarks.refuse("bad_statement", fault.pointer, fault.why);
  const { domain, key_url } = statement.by;
  if (!isUnder(hostOf(key_url), domain))
    return void remarks.refuse(
      "bad_key_url",
      "/by/key_url",
      `/by/key_url must be on ${domain} or a subdomain.`,
    );
  const canonicalText = canonicalJson(record);
  const size = toUtf8(canonicalText).length;
  if (size <= MAX_STATEMENT_BYTES) return { statement, canonicalText, signedBytes: signedBytesOf(record) };
  const why = `The canonical statement is ${thousands(size)} bytes; shorten it to ${thousands(MAX_STATEMENT_BYTES)}.`;
  return void remarks.refuse("too_large", "", why);
}

function examineOrThrow(input: string | Uint8Array): ExaminedStatement {
  const remarks = new Remarks();
  const examined = examineStatement(readJson(input), remarks);
  if (!examined) throw new RefusedError(remarks.refusals);
  return examined;
}

/** Throws if the statement is malformed. It does not check the signature. */
export const readStatement = (input: string | Uint8Array): Statement => examineOrThrow(input).statement;

/** `key_url` is by default the domain's well-known one, `stated_at` the present, and `nonce` random. */
export type StatementDescription = Pick<Statement, "agreement" | "type" | "previous" | "seen"> &
  Partial<Pick<Statement, "text" | "files" | "payment" | "stated_at" | "nonce">> & {
    by: { domain: string; key_url?: string };
  };

/** Returns the canonical text. A statement that breaks a rule is refused before the key is used. */
export async function signStatement(description: StatementDescription, signer: Signer): Promise<string> {
  requirePlainJson(description);
  const { by, stated_at = wholeSeconds(new Date()), nonce = randomHex(16) } = description;
  const unsigned = JSON.stringify({
    ...description,
    schema: STATEMENT_SCHEMA,
    by: {
      domain: by.domain,
      key_url: by.key_url ?? defaultKeyUrl(by.domain),
      public_key_ed25519_b64: signer.publicKey,
    },
    stated_at,
    nonce,
    signature: toBase64(new Uint8Array(64)),
  });
  const signature = toBase64(await signer.sign(examineOrThrow(unsigned).signedBytes));
  return canonicalJson({ ...readJson(unsigned).value, signature });
}
