// A C2SP tlog-checkpoint inside a C2SP signed note.
import { type PublicKey, type Signer, usableKey } from "../base/ed25519.js";
import {
  BASE64_32_BYTES,
  concatBytes,
  fromBase64,
  sameBytes,
  toBase64,
  toHex,
  toUtf8,
  tryBase64,
} from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { sha256 } from "../base/platform.js";
import type { TreeHead } from "./tree.js";

export class CheckpointError extends InputError {
  override name = "CheckpointError";
  constructor(message: string) {
    super("bad_checkpoint", message);
  }
}

/** A signed-note verifier key: `origin+id+key`. */
export interface LogKey {
  text: string;
  origin: string;
  id: Uint8Array;
  publicKey: PublicKey;
}

export interface Checkpoint extends TreeHead {
  origin: string;
  /** The signed lines. */
  body: string;
  /** The note to the end of its first signature line, the log's. This is what gets stamped. */
  text: string;
  signer: string;
  /** The key id, then the signature. */
  signature: Uint8Array;
}

const ED25519 = Uint8Array.of(1);
const KEY_ID_BYTES = 4;
export const MAX_CHECKPOINT_BYTES = 64 * 1024;
export const KEY_NAME = /^[^\s+\p{Cc}\p{Cs}]+$/u;

export function logKeyOf(origin: string, base64Key: string): LogKey {
  const publicKey = usableKey(base64Key);
  if (!publicKey) throw new CheckpointError("The log key is not a usable Ed25519 key.");
  const typed = concatBytes(ED25519, publicKey.bytes);
  const id = sha256(concatBytes(toUtf8(`${origin}\n`), typed)).subarray(0, KEY_ID_BYTES);
  return { text: `${origin}+${toHex(id)}+${toBase64(typed)}`, origin, id, publicKey };
}

export function parseLogKey(text: string): LogKey {
  const [, origin = "", encoded = ""] = /^([^+]+)\+[0-9a-f]{8}\+(.{44})$/.exec(text) ?? [];
  const typed = tryBase64(encoded);
  if (!KEY_NAME.test(origin) || typed?.[0] !== ED25519[0] || !typed) {
    throw new CheckpointError("A log key has the form origin+id+key, as `log_key` at GET /agreement.");
  }
  const key = logKeyOf(origin, toBase64(typed.subarray(1)));
  if (key.text !== text) throw new CheckpointError("The log key's id does not match its origin and key.");
  return key;
}

export async function signCheckpoint({ size, root }: TreeHead, key: LogKey, signer: Signer): Promise<string> {
  const body = `${key.origin}\n${size}\n${toBase64(root)}\n`;
  return `${body}\n— ${key.origin} ${toBase64(concatBytes(key.id, await signer.sign(toUtf8(body))))}\n`;
}

/** Reads a checkpoint without judging its signature. */
export function parseCheckpoint(note: string): Checkpoint {
  if (note.length > MAX_CHECKPOINT_BYTES) throw new CheckpointError("The checkpoint is over 64 KiB.");
  if (/[^\n\x20-\uffff]/.test(note) || !note.isWellFormed()) {
    throw new CheckpointError(
      "The checkpoint holds a control character; its lines must end in a bare line feed.",
    );
  }
  const gap = note.indexOf("\n\n");
  if (gap < 0 || !note.endsWith("\n")) {
    throw new CheckpointError(
      "A checkpoint is some lines, a blank line and signature lines, each ending in a line feed.",
    );
  }
  const body = note.slice(0, gap + 1);
  const [origin = "", size = "", root = ""] = body.split("\n");
  if (
    !origin ||
    !/^(0|[1-9][0-9]*)$/.test(size) ||
    !Number.isSafeInteger(Number(size)) ||
    !BASE64_32_BYTES.test(root)
  ) {
    throw new CheckpointError(
      "A checkpoint starts with three lines: the origin, the size and the Base64 root.",
    );
  }
  const [first] = note
    .slice(gap + 2, -1)
    .split("\n")
    .map(parseSignatureLine);
  if (!first) throw new CheckpointError("The checkpoint is not signed.");
  const { line, signer, signature } = first;
  return {
    origin,
    size: Number(size),
    root: fromBase64(root),
    body,
    text: `${body}\n${line}\n`,
    signer,
    signature,
  };
}

function parseSignatureLine(line: string) {
  const [, signer = "", encoded = ""] = /^— (\S+) (\S+)$/.exec(line) ?? [];
  const signature = tryBase64(encoded);
  if (!KEY_NAME.test(signer) || !signature || signature.length <= KEY_ID_BYTES) {
    throw new CheckpointError("The checkpoint has a malformed signature line.");
  }
  return { line, signer, signature };
}

/** Whether the first signature is this log's. Later lines are witnesses', and are ignored. */
export async function isSignedBy(
  { origin, signer, signature, body }: Checkpoint,
  key: LogKey,
): Promise<boolean> {
  return (
    origin === key.origin &&
    signer === key.origin &&
    signature.length === KEY_ID_BYTES + 64 &&
    sameBytes(signature.subarray(0, KEY_ID_BYTES), key.id) &&
    key.publicKey.verify(toUtf8(body), signature.subarray(KEY_ID_BYTES))
  );
}

/** What the calendars get: it dates the root and the log's signature together. */
export const stampedDigest = ({ root, text }: Checkpoint): Uint8Array =>
  sha256(concatBytes(root, sha256(toUtf8(text))));
