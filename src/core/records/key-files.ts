// The keys that an auditor or a signer brings. They are checked before any record is, so that a mistake in them is never blamed on a party.
import { quoted } from "../base/display.js";
import { BASE64_32_BYTES, toUtf8 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/json.js";
import type { JsonObject } from "../base/json-value.js";
import { fitShape, valueOrThrow } from "../base/shape.js";
import { defaultKeyUrl, type KeySet, KeySetShape, listedKey } from "./agreement/key-set.js";
import type { Keyring, PublishedKey } from "./format.js";
import { receiptFormat } from "./receipt/format.js";
import { wellKnownUrl } from "./receipt/shapes.js";

/** The content of a key file: a key set, or one party's or issuer's key document with the origin that it came from. */
export interface LabelledKeys {
  document: string | Uint8Array;
  origin?: string;
  /** For errors to name. */
  name?: string;
}

export type AuditorKeys = KeySet | LabelledKeys;

const isLabelled = (keys: AuditorKeys): keys is LabelledKeys => Object.hasOwn(keys, "document");

export const keyringOf = (keys: AuditorKeys): Keyring =>
  isLabelled(keys) ? readKeyFile(keys) : keySet(keys);

const isIssuers = (value: JsonObject) => "spec_version" in value || "keys" in value;

/** A key set names its own URLs. A key document does not, so it needs its origin. */
export function isKeyDocument(document: string | Uint8Array): boolean {
  const { value } = readJson(document);
  return value !== undefined && (isIssuers(value) || "public_key_ed25519_b64" in value);
}

function readKeyFile({ document, origin }: LabelledKeys): Keyring {
  const { value, fault } = readJson(document);
  if (fault) throw new InputError(fault.code, fault.why);
  if (!isKeyDocument(document)) {
    if (origin === undefined) return keySet(valueOrThrow(fitShape(KeySetShape, value)));
    throw new InputError(
      "wrong_kind",
      "This is not a key document, so it takes no origin. A key set names its own URLs.",
    );
  }
  if (origin === undefined) {
    const whose = isIssuers(value) ? "an issuer's" : "one party's";
    throw new InputError(
      "missing_origin",
      `This is ${whose} key document. Also give the origin that it came from.`,
    );
  }
  if (isIssuers(value)) return issuerKeys(document, origin);
  const { pathname, host } = urlOfOrigin(origin);
  return keySet(
    valueOrThrow(fitShape(KeySetShape, { [pathname === "/" ? defaultKeyUrl(host) : origin]: value })),
  );
}

function urlOfOrigin(origin: string): URL {
  if (URL.canParse(origin) && new URL(origin).protocol === "https:") return new URL(origin);
  throw new InputError(
    "bad_option",
    "The keys' origin must be an https origin, such as https://shop.example.",
  );
}

function issuerKeys(document: string | Uint8Array, origin: string): Keyring {
  const url = wellKnownUrl(urlOfOrigin(origin).origin);
  const keys = receiptFormat.keyDocument.read(typeof document === "string" ? toUtf8(document) : document);
  return new Map([[url, valueOrThrow(keys)]]);
}

function keySet(set: KeySet): Keyring {
  const listed = Object.entries(set).map(([url, key]): [string, PublishedKey[]] => {
    const { publicKey, succession } = listedKey(key);
    return [url, [{ publicKey: readKey(publicKey, `The key for ${quoted(url)}`), succession }]];
  });
  return new Map(listed);
}

const OTHER_SPELLINGS: [RegExp, string][] = [
  [/MCowBQYDK2VwAyEA|302a300506032b6570|BEGIN PUBLIC KEY/i, "is wrapped as SPKI"],
  [/^ssh-/, "is in OpenSSH's form"],
  [/\s/, "holds white space, such as a line feed"],
  [/^(0x)?[0-9a-f]{64}$/i, "is in hex"],
  [/^[\w+/-]{43}=?$/, "is in base64url, or lacks its padding"],
];

/** Throws if the key is spelt in any other way than the formats spell keys. `whose` starts the error's sentence. */
export function readKey(key: string, whose: string): string {
  if (BASE64_32_BYTES.test(key)) return key;
  const found = OTHER_SPELLINGS.find(([pattern]) => pattern.test(key))?.[1] ?? "cannot be read";
  throw new InputError(
    "bad_key",
    `${whose} ${found}. Write its 32 bytes in standard, padded Base64: 44 characters that end in "=".`,
  );
}
