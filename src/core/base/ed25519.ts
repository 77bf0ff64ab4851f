import { Point } from "@noble/ed25519";
import { sha512 } from "@noble/hashes/sha2.js";
import { LRUCache } from "lru-cache";
import { BASE64_32_BYTES, concatBytes, fromBase64, sameBytes } from "./encoding.js";
import { memoize } from "./memoize.js";
import { ed25519Verifier, sha256Hex, type Verifier } from "./platform.js";

/** An Ed25519 key is known to be a point of order exactly L. */
export interface PublicKey {
  readonly base64: string;
  readonly bytes: Uint8Array;
  /** Cofactorless, with S < L (RFC 8032 section 5.1.7, without the factor of 8). */
  readonly verify: Verifier;
}

/** How a signature gets checked. The intake brings a faster way to the same verdicts. */
export type SignatureCheck = (key: PublicKey, message: Uint8Array, signature: Uint8Array) => Promise<boolean>;

/** A party meets each signature in the offer, in the answer and in the bundle, so the latest verdicts are kept. */
export const checkSignature: SignatureCheck = memoize<Parameters<SignatureCheck>, boolean>(
  (key, message, signature) => key.verify(message, signature),
  {
    key: (key, message, signature) => `${key.base64} ${sha256Hex(message)} ${sha256Hex(signature)}`,
    max: 4096,
  },
);

/** Anything that signs for an Ed25519 key: a PEM file, WebCrypto, a hardware module. */
export interface Signer {
  /** The raw public key in Base64. */
  readonly publicKey: string;
  sign(message: Uint8Array): Uint8Array | Promise<Uint8Array>;
}

// Checking a key's order costs as much as ten signatures.
const checkedKeys = new LRUCache<string, PublicKey | false>({ max: 10_000 });

/** OpenSSL and WebCrypto accept weak keys, under which one signature fits many messages. */
export function usableKey(base64: string): PublicKey | undefined {
  let key = checkedKeys.get(base64);
  if (key === undefined) {
    if (!BASE64_32_BYTES.test(base64)) return undefined;
    const bytes = fromBase64(base64);
    // A copy, since a string cut from a record would keep the whole record in memory.
    const copy = structuredClone(base64);
    key = hasPrimeOrder(bytes) && { base64: copy, bytes, verify: verifierFor(bytes) };
    checkedKeys.set(copy, key);
  }
  return key || undefined;
}

const NEUTRAL_POINT = Point.ZERO.toBytes();

/**
 * The rule allows a signature whose R is the neutral point. Node 20 accepts one and Node 26 does not, so its equation,
 * [S]B = [k]A, is checked here. Evidence then gets the same verdict wherever and whenever it is verified.
 */
function verifierFor(key: Uint8Array): Verifier {
  const verify = ed25519Verifier(key);
  return async (message, signature) => {
    if (signature.length !== 64 || !sameBytes(signature.subarray(0, 32), NEUTRAL_POINT))
      return verify(message, signature);
    const order = Point.CURVE().n;
    const s = littleEndian(signature.subarray(32));
    const k = littleEndian(sha512(concatBytes(NEUTRAL_POINT, key, message))) % order;
    return s < order && Point.BASE.multiplyUnsafe(s).equals(Point.fromBytes(key).multiplyUnsafe(k));
  };
}

const littleEndian = (bytes: Uint8Array) => bytes.reduceRight((sum, byte) => (sum << 8n) | BigInt(byte), 0n);

function hasPrimeOrder(bytes: Uint8Array): boolean {
  try {
    const point = Point.fromBytes(bytes, false);
    return !point.is0() && point.isTorsionFree();
  } catch {
    return false;
  }
}
