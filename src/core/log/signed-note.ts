// C2SP signed-note: a text, an empty line, and a line for each signature.
import { type PublicKey, usableKey } from "../base/ed25519.js";
import { concatBytes, sameBytes, toBase64, toHex, toUtf8, tryBase64 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { sha256 } from "../base/platform.js";

/** The byte before the public key, which says what the key signs and how (signed-note, "Signature types"). */
const KEY_TYPES = { log: 0x01, witness: 0x04 };
const ML_DSA_TYPE = 0x06;
type KeyRole = keyof typeof KEY_TYPES;

const KEY_ID_BYTES = 4;
export const KEY_NAME = /^[^\s+\p{Cc}\p{Cs}]+$/u;

export interface VerifierKey {
  /** `name+id+key`. */
  text: string;
  name: string;
  id: Uint8Array;
  publicKey: PublicKey;
}

export interface SignatureLine {
  /** With its line feed. */
  text: string;
  name: string;
  keyId: Uint8Array;
  signature: Uint8Array;
}

export function verifierKeyOf(role: KeyRole, name: string, base64Key: string): VerifierKey {
  const publicKey = usableKey(base64Key);
  if (!publicKey) throw new InputError("bad_checkpoint", `The ${role} key is not a usable Ed25519 key.`);
  const typed = concatBytes(Uint8Array.of(KEY_TYPES[role]), publicKey.bytes);
  const id = sha256(concatBytes(toUtf8(`${name}\n`), typed)).subarray(0, KEY_ID_BYTES);
  return { text: `${name}+${toHex(id)}+${toBase64(typed)}`, name, id, publicKey };
}

const KEY_FORMS = {
  log: "A log key has the form origin+id+key, as `log_key` at GET /agreement.",
  witness: "A witness key has the form name+id+key, as the witness's operator publishes it.",
};

export function parseVerifierKey(role: KeyRole, text: string): VerifierKey {
  // Base64 can hold a plus sign, so only the first two separate anything.
  const [, name = "", encoded = ""] = /^([^+]+)\+[0-9a-f]{8}\+(.+)$/.exec(text) ?? [];
  const typed = tryBase64(encoded);
  if (!KEY_NAME.test(name) || typed?.[0] === undefined)
    throw new InputError("bad_checkpoint", KEY_FORMS[role]);
  if (typed[0] !== KEY_TYPES[role]) {
    throw new InputError(
      "bad_checkpoint",
      `The key is ${describeKeyType(typed[0])}. A ${role} key must be Ed25519, of type ${typeName(KEY_TYPES[role])}.`,
    );
  }
  const key = verifierKeyOf(role, name, toBase64(typed.subarray(1)));
  if (key.text !== text)
    throw new InputError("bad_checkpoint", `The ${role} key's id does not match its name and key.`);
  return key;
}

const typeName = (type: number) => `0x${toHex(Uint8Array.of(type))}`;

function describeKeyType(type: number): string {
  if (type === KEY_TYPES.log) return `of type ${typeName(type)}, which is a log's`;
  if (type === KEY_TYPES.witness) return `of type ${typeName(type)}, which is a witness's`;
  return `of type ${typeName(type)}${type === ML_DSA_TYPE ? " (ML-DSA-44)" : ""}, which Chirograph cannot check`;
}

export const writeSignatureLine = ({ name, id }: VerifierKey, signature: Uint8Array): string =>
  `— ${name} ${toBase64(concatBytes(id, signature))}\n`;

/** Undefined unless `text` is one whole signature line. */
export function readSignatureLine(text: string): SignatureLine | undefined {
  const [, name = "", encoded = ""] = /^— (\S+) (\S+)\n$/.exec(text) ?? [];
  const bytes = tryBase64(encoded);
  if (!KEY_NAME.test(name) || !bytes || bytes.length <= KEY_ID_BYTES) return undefined;
  return { text, name, keyId: bytes.subarray(0, KEY_ID_BYTES), signature: bytes.subarray(KEY_ID_BYTES) };
}

/** Each line keeps its line feed. */
export const linesOf = (text: string): string[] => text.split(/(?<=\n)/);

/** A line belongs to a key only if both its name and its key id match, wherever it stands in the note. */
export const signaturesBy = (key: VerifierKey, lines: readonly SignatureLine[]): SignatureLine[] =>
  lines.filter(({ name, keyId }) => name === key.name && sameBytes(keyId, key.id));
