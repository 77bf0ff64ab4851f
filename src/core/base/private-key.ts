import type { Signer } from "./ed25519.js";
import { InputError } from "./errors.js";
import { openPrivateKey } from "./platform.js";

export { generatePrivateKey } from "./platform.js";

export function signerFromPem(pem: string | Uint8Array): Signer {
  const { type, publicKey, sign } = readPrivateKey(pem);
  if (type !== "ed25519") throw new InputError("bad_key", `The key's type is ${type}; it must be Ed25519.`);
  return { publicKey, sign };
}

function readPrivateKey(pem: string | Uint8Array) {
  try {
    return openPrivateKey(pem);
  } catch {
    throw new InputError(
      "bad_key",
      'This is not an unencrypted PKCS#8 private key ("-----BEGIN PRIVATE KEY-----").',
    );
  }
}
