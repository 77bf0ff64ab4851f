// C2SP signed-note: a text, an empty line, and a line for each signature.
import { type PublicKey, usableKey } from "../base/ed25519.js";
import { concatBytes, sameBytes, toBase64, toHex, toUtf8, tryBase64 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { sha256 } from "../base/platform.js";

/** The byte before the public key, which says what the key signs and how (signed-note, "Signature types"). */
const KEY_TYPES = [
  { type: 0x01, role: "log", algorithm: "Ed25519", read: usableKey },
  { type: 0x04, role: "witness", algorithm: "Ed25519", read: usableKey },
  { type: 0x06, role: "witness", algorithm: "ML-DSA-44", read: mlDsaKey },
] as const;
type KeyRole = (typeof KEY_TYPES)[number]["role"];
export type Algorithm = (typeof KEY_TYPES)[number]["algorithm"];

/** FIPS 204, with no context string. Neither Node 20 nor WebCrypto has it, and few runs need it, so it loads late. */
function mlDsaKey(base64: string): PublicKey | undefined {
  const bytes = tryBase64(base64);
  if (bytes?.length !== 1312) return undefined;
  const verify = async (message: Uint8Array, signature: Uint8Array) =>
    (await import("@noble/post-quantum/ml-dsa.js")).ml_dsa44.verify(signature, message, bytes);
  return { base64, bytes, verify };
}

/** The error for a malformed signed note, or a malformed key for one. */
export const badNote = (why: string): InputError => new InputError("bad_checkpoint", why);

const KEY_ID_BYTES = 4;
export const KEY_NAME = /^[^\s+\p{Cc}\p{Cs}]+$/u;

export interface VerifierKey {
  /** `name+id+key`. */
  text: string;
  name: string;
  id: Uint8Array;
  algorithm: Algorithm;
  publicKey: PublicKey;
}

export interface SignatureLine {
  /** With its line feed. */
  text: string;
  name: string;
  keyId: Uint8Array;
  signature: Uint8Array;
}

export function verifierKeyOf(
  role: KeyRole,
  name: string,
  base64Key: string,
  algorithm: Algorithm = "Ed25519",
): VerifierKey {
  const keyType = KEY_TYPES.find((each) => each.role === role && each.algorithm === algorithm);
  const publicKey = keyType?.read(base64Key);
  if (!keyType || !publicKey) throw badNote(`The ${role} key is not a usable ${algorithm} key.`);
  const typed = concatBytes(Uint8Array.of(keyType.type), publicKey.bytes);
  const id = sha256(concatBytes(toUtf8(`${name}\n`), typed)).subarray(0, KEY_ID_BYTES);
  return { text: `${name}+${toHex(id)}+${toBase64(typed)}`, name, id, algorithm, publicKey };
}

const KEY_FORMS = {
  log: "A log key has the form origin+id+key, as `log_key` at GET /agreement.",
  witness: "A witness key has the form name+id+key, as the witness's operator publishes it.",
};

export function parseVerifierKey(role: KeyRole, text: string): VerifierKey {
  // Base64 can hold a plus sign, so only the first two separate anything.
  const [, name = "", encoded = ""] = /^([^+]+)\+[0-9a-f]{8}\+(.+)$/.exec(text) ?? [];
  const typed = tryBase64(encoded);
  if (!KEY_NAME.test(name) || typed?.[0] === undefined) throw badNote(KEY_FORMS[role]);
  const keyType = KEY_TYPES.find(({ type }) => type === typed[0]);
  if (keyType?.role !== role) {
    const whose = keyType ? `is a ${keyType.role}'s` : "Chirograph cannot check";
    const allowed = KEY_TYPES.filter((each) => each.role === role).map(
      ({ type, algorithm }) => `${algorithm}, of type ${typeName(type)}`,
    );
    throw badNote(
      `The key is of type ${typeName(typed[0])}, which ${whose}. A ${role} key must be ${allowed.join(", or ")}.`,
    );
  }
  const key = verifierKeyOf(role, name, toBase64(typed.subarray(1)), keyType.algorithm);
  if (key.text !== text) throw badNote(`The ${role} key's id does not match its name and key.`);
  return key;
}

const typeName = (type: number) => `0x${toHex(Uint8Array.of(type))}`;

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
