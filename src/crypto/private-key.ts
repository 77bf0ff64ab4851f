import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject, sign } from "node:crypto";
import { InputError } from "../text/input-error.js";
import type { Signer } from "./ed25519.js";

/** A new Ed25519 private key, as PKCS#8 PEM. */
export function generatePrivateKey(): string {
  return generateKeyPairSync("ed25519", {
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
    publicKeyEncoding: { type: "spki", format: "pem" },
  }).privateKey;
}

export function signerFromPem(pem: string | Uint8Array): Signer {
  const key = readPrivateKey(Buffer.from(pem));
  if (key.asymmetricKeyType !== "ed25519") {
    throw new InputError(`The key's type is ${key.asymmetricKeyType}; it must be Ed25519.`);
  }
  const { x = "" } = createPublicKey(key).export({ format: "jwk" });
  return {
    publicKey: Buffer.from(x, "base64url").toString("base64"),
    sign: (message) => sign(null, message, key),
  };
}

function readPrivateKey(pem: Buffer): KeyObject {
  try {
    // With no passphrase at all, OpenSSL would stop to ask for one on the terminal.
    return createPrivateKey({ key: pem, passphrase: "" });
  } catch {
    throw new InputError('This is not an unencrypted PKCS#8 private key ("-----BEGIN PRIVATE KEY-----").');
  }
}
