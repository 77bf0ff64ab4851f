import sodium from "sodium-native";
import type { SignatureCheck } from "../src/core/base/ed25519.js";

/**
 * libsodium is about twice as fast as OpenSSL, and checks the same cofactorless equation, but also turns
 * down a neutral R, which the rule allows. So its yes stands, and OpenSSL has the last word on its no.
 */
export const checkWithSodium: SignatureCheck = async (key, message, signature) =>
  sodium.crypto_sign_verify_detached(signature, message, key.bytes) || key.verify(message, signature);
