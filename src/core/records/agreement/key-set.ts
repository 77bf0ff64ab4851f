import * as v from "valibot";
import { AnyString, Base64Of32Bytes, openObject } from "../../base/shape.js";
import type { PublishedKey } from "../format.js";

/** What a party serves at its `key_url`. Other members are ignored, and `succession` is checked when it is needed. */
export const KeyDocumentShape = openObject({
  public_key_ed25519_b64: Base64Of32Bytes,
  succession: v.optional(v.unknown()),
});
export type KeyDocument = v.InferOutput<typeof KeyDocumentShape>;

export const keyDocument = (publicKey: string): KeyDocument => ({ public_key_ed25519_b64: publicKey });

export const defaultKeyUrl = (domain: string): string => `https://${domain}/.well-known/agreement-key.json`;

/** From each exact `key_url` to the key served there, with its chain of handovers if it has one. */
export type KeySet = Readonly<
  Record<string, string | { public_key_ed25519_b64: string; succession?: unknown }>
>;

const ListedKeyShape = v.union(
  [v.string(), openObject({ public_key_ed25519_b64: AnyString, succession: v.optional(v.unknown()) })],
  'must be a Base64 key, or an object with "public_key_ed25519_b64"',
);

export const KeySetShape = v.record(
  v.pipe(
    v.string(),
    v.startsWith("https://", "is not a key_url; a key set maps each https key_url to its key"),
  ),
  ListedKeyShape,
);

/** A malformed listing gives a key that is not usable. */
export function listedKey(listed: KeySet[string]): PublishedKey {
  if (!v.is(ListedKeyShape, listed)) return { publicKey: "" };
  return typeof listed === "string"
    ? { publicKey: listed }
    : { publicKey: listed.public_key_ed25519_b64, succession: listed.succession ?? undefined };
}
