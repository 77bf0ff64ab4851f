import { sha256 as digest } from "@noble/hashes/sha2.js";
import { hex } from "@scure/base";
import type { Verifier } from "./platform.js";

export { base64, hex } from "@scure/base";

// WebCrypto's digest is asynchronous, and the tree and proof code hash in tight loops.
export const sha256 = (message: Uint8Array): Uint8Array => digest(message);

export const sha256Hex = (message: Uint8Array | string): string =>
  hex.encode(digest(typeof message === "string" ? new TextEncoder().encode(message) : message));

export function ed25519Verifier(publicKey: Uint8Array): Verifier {
  const key = crypto.subtle.importKey("raw", Uint8Array.from(publicKey), "Ed25519", false, ["verify"]);
  return async (message, signature) =>
    crypto.subtle.verify("Ed25519", await key, Uint8Array.from(signature), Uint8Array.from(message));
}
