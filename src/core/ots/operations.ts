import { ripemd160, sha1 } from "@noble/hashes/legacy.js";
import { keccak_256 } from "@noble/hashes/sha3.js";
import { compareBytes, concatBytes, reversed, toHex, toUtf8 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { sha256 } from "../base/platform.js";

/** Room for a Bitcoin transaction, and a bound on the memory that a proof can ask of its verifier. */
export const MAX_MESSAGE_BYTES = 4096;

export const HASHES = {
  sha1: { length: 20, apply: (message: Uint8Array): Uint8Array => sha1(message) },
  ripemd160: { length: 20, apply: (message: Uint8Array): Uint8Array => ripemd160(message) },
  sha256: { length: 32, apply: sha256 },
  keccak256: { length: 32, apply: (message: Uint8Array): Uint8Array => keccak_256(message) },
};
export type HashName = keyof typeof HASHES;

export type Operation =
  | { name: "append" | "prepend"; argument: Uint8Array }
  | { name: HashName | "reverse" | "hexlify"; argument?: undefined };

export const isHashName = (name: string): name is HashName => Object.hasOwn(HASHES, name);

export const TAGS = {
  sha1: 0x02,
  ripemd160: 0x03,
  sha256: 0x08,
  keccak256: 0x67,
  append: 0xf0,
  prepend: 0xf1,
  reverse: 0xf2,
  hexlify: 0xf3,
};

export const SHA256: Operation = { name: "sha256" };
export const append = (argument: Uint8Array): Operation => ({ name: "append", argument });
export const prepend = (argument: Uint8Array): Operation => ({ name: "prepend", argument });

function resultOf(operation: Operation, message: Uint8Array): Uint8Array {
  switch (operation.name) {
    case "append":
      return concatBytes(message, operation.argument);
    case "prepend":
      return concatBytes(operation.argument, message);
    case "reverse":
      return reversed(message);
    case "hexlify":
      return toUtf8(toHex(message));
    default:
      return HASHES[operation.name].apply(message);
  }
}

export function applyOperation(operation: Operation, message: Uint8Array): Uint8Array {
  const result = resultOf(operation, message);
  if (result.length > MAX_MESSAGE_BYTES) {
    throw new InputError("too_large", `The proof builds a message of over ${MAX_MESSAGE_BYTES} bytes.`);
  }
  return result;
}

export const compareOperations = (a: Operation, b: Operation): number =>
  TAGS[a.name] - TAGS[b.name] || (a.argument && b.argument ? compareBytes(a.argument, b.argument) : 0);
