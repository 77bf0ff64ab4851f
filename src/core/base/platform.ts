// All that the core takes from Node. Browser builds, which only verify, take platform.browser.ts instead.
import { createPrivateKey, createPublicKey, generateKeyPairSync, hash, sign, verify } from "node:crypto";

export type Verifier = (message: Uint8Array, signature: Uint8Array) => Promise<boolean>;

export function sha256(message: Uint8Array): Uint8Array {
  // Through a string, the digest lands in Node's buffer pool; asking for a buffer allocates each time.
  return Buffer.from(hash("sha256", message, "binary"), "binary");
}

export const sha256Hex = (message: Uint8Array | string): string => hash("sha256", message, "hex");

/** Several times as fast as a codec in JavaScript. Node's decoder skips what it cannot read, so its result is checked. */
const codecOf = (encoding: "hex" | "base64") => ({
  encode: (bytes: Uint8Array): string => Buffer.from(bytes).toString(encoding),
  decode(text: string): Uint8Array {
    const bytes = Buffer.from(text, encoding);
    if (bytes.toString(encoding) !== (encoding === "hex" ? text.toLowerCase() : text))
      throw new RangeError(`The text is not ${encoding}.`);
    return new Uint8Array(bytes);
  },
});

export const [hex, base64] = [codecOf("hex"), codecOf("base64")];

export function ed25519Verifier(publicKey: Uint8Array): Verifier {
  const x = Buffer.from(publicKey).toString("base64url");
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
  return async (message, signature) => verify(null, message, key, signature);
}

/** A new Ed25519 private key, as PKCS#8 PEM. */
export function generatePrivateKey(): string {
  return generateKeyPairSync("ed25519", {
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
    publicKeyEncoding: { type: "spki", format: "pem" },
  }).privateKey;
}

/** Throws if OpenSSL cannot read the key. */
export function openPrivateKey(pem: string | Uint8Array): {
  type?: string;
  publicKey: string;
  sign(message: Uint8Array): Uint8Array;
} {
  // With no passphrase at all, OpenSSL would stop to ask for one on the terminal.
  const key = createPrivateKey({ key: Buffer.from(pem), passphrase: "" });
  return {
    type: key.asymmetricKeyType,
    publicKey: createPublicKey(key).export({ format: "der", type: "spki" }).subarray(-32).toString("base64"),
    sign: (message) => sign(null, message, key),
  };
}
