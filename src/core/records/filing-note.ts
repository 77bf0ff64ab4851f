import * as v from "valibot";
import { concatBytes } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { sha256 } from "../base/platform.js";
import {
  AnyString,
  Base64Of32Bytes,
  listOf,
  matching,
  oneOf,
  openObject,
  readShape,
  Sha256Hex,
  Time,
} from "../base/shape.js";
import type { Keyring, PublishedKey } from "./format.js";
import { KINDS } from "./kinds.js";

const SeenKeyShape = openObject({
  url: AnyString,
  kid: v.optional(AnyString),
  public_key: Base64Of32Bytes,
  seen_at: Time,
});

/** The operator's dated statement of the keys it saw, which keeps a record checkable once they are gone. */
export const FilingNoteShape = openObject({
  schema: oneOf("chirograph-filing-v1"),
  kind: oneOf(...KINDS),
  sha256: Sha256Hex,
  filed_at: Time,
  rules: AnyString,
  keys: v.pipe(listOf(SeenKeyShape), v.maxLength(16, "must hold at most 16 keys")),
  salt: matching(/^[0-9a-f]{32}$/, "32 lower-case hex digits"),
});
export type FilingNote = v.InferOutput<typeof FilingNoteShape>;

/** In the form of RFC 8785, which is what JSON.stringify writes for strings under names that are in order. */
export const writeFilingNote = (note: Omit<FilingNote, "schema">): string =>
  JSON.stringify({
    filed_at: note.filed_at,
    keys: note.keys.map(({ kid, public_key, seen_at, url }) => ({ kid, public_key, seen_at, url })),
    kind: note.kind,
    rules: note.rules,
    salt: note.salt,
    schema: "chirograph-filing-v1",
    sha256: note.sha256,
  });

export function readFilingNote(text: string | Uint8Array): FilingNote {
  const note = readShape(FilingNoteShape, text);
  if (note.fault) throw new InputError("bad_shape", `The filing note is malformed: ${note.fault.why}`);
  return note.value;
}

export function keyringOfNote({ keys }: FilingNote): Keyring {
  const keyring = new Map<string, PublishedKey[]>();
  for (const { url, kid, public_key } of keys)
    keyring.set(url, [...(keyring.get(url) ?? []), { kid, publicKey: public_key }]);
  return keyring;
}

/** What the log holds for one filing. The note's salt keeps it from revealing the record. */
export const entryOf = (recordHash: Uint8Array, noteHash: Uint8Array): Uint8Array =>
  sha256(concatBytes(recordHash, noteHash));
