import type { Signer } from "./ed25519.js";
import { toHex, tryBase64 } from "./encoding.js";
import { InputError } from "./errors.js";
import { openPrivateKey } from "./platform.js";

export { generatePrivateKey } from "./platform.js";

export function signerFromPem(pem: string | Uint8Array): Signer {
  const { type, publicKey, sign } = readPrivateKey(pem);
  if (type !== "ed25519") throw new InputError("bad_key", `The key's type is ${type}; it must be Ed25519.`);
  return { publicKey, sign };
}

const PEM_BLOCK = /-----BEGIN PRIVATE KEY-----([^-]*)-----END PRIVATE KEY-----/;

function readPrivateKey(pem: string | Uint8Array) {
  const text = typeof pem === "string" ? pem : new TextDecoder().decode(pem);
  // A key that was pasted into YAML or a variable is often indented, or has "\n" for its line breaks.
  const body = PEM_BLOCK.exec(text)?.[1]?.replace(/\s|\\[nr]/g, "");
  const lines = [
    "-----BEGIN PRIVATE KEY-----",
    ...(body?.match(/.{1,64}/g) ?? []),
    "-----END PRIVATE KEY-----",
  ];
  try {
    return openPrivateKey(body ? lines.join("\n") : pem);
  } catch {
    throw new InputError(
      "bad_key",
      `${whatItIs(text, body)} The key must be an unencrypted PKCS#8 (version 1) private key, which starts "-----BEGIN PRIVATE KEY-----".`,
    );
  }
}

const OTHER_FILES: [RegExp, string][] = [
  [/OPENSSH PRIVATE KEY/, "This is a private key in OpenSSH's own format, which cannot be read."],
  [/ENCRYPTED/, "This private key is encrypted with a passphrase."],
  [/PUBLIC KEY|CERTIFICATE|public_key|^\s*ssh-/, "This is a public key, not a private one."],
  [/"kty"/, "This is a JSON Web Key, which cannot be read."],
  [/BEGIN PRIVATE KEY/, "This private key is damaged or cut short."],
  [/^\s*$/, "This is empty."],
];

function whatItIs(text: string, body = ""): string {
  // RFC 5958 section 2: the version is the first integer, and v2 is written as 1.
  if (/^30(81)?..020101/.test(toHex(tryBase64(body) ?? new Uint8Array())))
    return "This is a PKCS#8 v2 key, which also holds its public key, and Node's OpenSSL cannot read it.";
  return OTHER_FILES.find(([pattern]) => pattern.test(text))?.[1] ?? "This is not a private key in PEM form.";
}
