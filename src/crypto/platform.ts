// The two primitives that differ by runtime. Browser builds take platform.browser.ts instead.
import { createPublicKey, hash, verify } from "node:crypto";

export type Verifier = (message: Uint8Array, signature: Uint8Array) => Promise<boolean>;

export function sha256(message: Uint8Array): Uint8Array {
  // Through a string, the digest lands in Node's buffer pool; asking for a buffer allocates each time.
  return Buffer.from(hash("sha256", message, "binary"), "binary");
}

export const sha256Hex = (message: Uint8Array | string): string => hash("sha256", message, "hex");

export function ed25519Verifier(publicKey: Uint8Array): Verifier {
  const x = Buffer.from(publicKey).toString("base64url");
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
  return async (message, signature) => verify(null, message, key, signature);
}
