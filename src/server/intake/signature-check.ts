import type { SignatureCheck } from "../../core/base/ed25519.js";

/** On a system for which libsodium has no build, OpenSSL checks every signature. */
const sodium = await import("sodium-native").then(
  (loaded) => loaded.default,
  () => undefined,
);

/**
 * libsodium is about twice as fast as OpenSSL and checks the same cofactorless equation, but it also rejects
 * a neutral R, which the rule book allows (section 2). So the key's own verifier checks again whatever libsodium rejects.
 */
export const fastSignatureCheck: SignatureCheck = async (key, message, signature) =>
  sodium?.crypto_sign_verify_detached(signature, message, key.bytes) || key.verify(message, signature);
