// A C2SP tlog-checkpoint: the log's signed statement of its size and root.

import { checkSignature, type Signer } from "../base/ed25519.js";
import { BASE64_32_BYTES, concatBytes, fromBase64, randomHex, toBase64, toUtf8 } from "../base/encoding.js";
import { sha256 } from "../base/platform.js";
import {
  badNote,
  linesOf,
  parseVerifierKey,
  readSignatureLine,
  type SignatureLine,
  signaturesBy,
  type VerifierKey,
  verifierKeyOf,
  writeSignatureLine,
} from "./signed-note.js";
import type { TreeHead } from "./tree.js";

/** A log's key is named after the log's origin. */
export interface LogKey extends VerifierKey {
  origin: string;
}

export interface Checkpoint extends TreeHead {
  origin: string;
  /** The signed lines. */
  body: string;
  /** The whole signed note, with every signature line. */
  text: string;
  signatures: SignatureLine[];
}

/** Room for 32 witnesses whose ML-DSA-44 lines take 3.3 kB each. */
export const MAX_CHECKPOINT_BYTES = 128 * 1024;
const SIGNATURE_BYTES = 64;

const asLogKey = (key: VerifierKey): LogKey => ({ ...key, origin: key.name });

export const logKeyOf = (origin: string, base64Key: string): LogKey =>
  asLogKey(verifierKeyOf("log", origin, base64Key));

export const parseLogKey = (text: string): LogKey => asLogKey(parseVerifierKey("log", text));

export const checkpointBody = (origin: string, { size, root }: TreeHead): string =>
  `${origin}\n${size}\n${toBase64(root)}\n`;

export async function signCheckpoint(head: TreeHead, key: LogKey, signer: Signer): Promise<string> {
  const body = checkpointBody(key.origin, head);
  return `${body}\n${writeSignatureLine(key, await signer.sign(toUtf8(body)))}`;
}

/** Reads a checkpoint without judging its signatures. */
export function parseCheckpoint(text: string): Checkpoint {
  if (text.length > MAX_CHECKPOINT_BYTES) throw badNote("The checkpoint is over 128 KiB.");
  if (/[^\n\x20-\uffff]/.test(text) || !text.isWellFormed())
    throw badNote("The checkpoint holds a control character; its lines must end in a bare line feed.");
  const gap = text.indexOf("\n\n");
  if (gap < 0 || !text.endsWith("\n"))
    throw badNote(
      "A checkpoint is some lines, a blank line and signature lines, each ending in a line feed.",
    );
  const body = text.slice(0, gap + 1);
  const [origin = "", size = "", root = ""] = body.split("\n");
  const isSize = /^(0|[1-9][0-9]*)$/.test(size) && Number.isSafeInteger(Number(size));
  if (!origin || !isSize || !BASE64_32_BYTES.test(root))
    throw badNote("A checkpoint starts with three lines: the origin, the size and the Base64 root.");
  const signatures = linesOf(text.slice(gap + 2)).map(readSignatureLine);
  if (!signatures.every((line) => line !== undefined))
    throw badNote("The checkpoint has a missing or malformed signature line.");
  return { origin, size: Number(size), root: fromBase64(root), body, text, signatures };
}

/** Whether the checkpoint has a line under this key's name and id, be its signature right or wrong. */
export const namesKey = ({ signatures }: Checkpoint, key: LogKey): boolean =>
  signaturesBy(key, signatures).length > 0;

/** Lines of other keys are skipped, and one wrong line of this key rejects the note (signed-note, "Signatures"). */
export async function isSignedBy({ origin, body, signatures }: Checkpoint, key: LogKey): Promise<boolean> {
  const verdicts = await Promise.all(
    signaturesBy(key, signatures).map(
      ({ signature }) =>
        signature.length === SIGNATURE_BYTES && checkSignature(key.publicKey, toUtf8(body), signature),
    ),
  );
  return origin === key.origin && verdicts.length > 0 && verdicts.every(Boolean);
}

/** The checkpoint as the log signed it: the body and the line of `key`, or else the first under the log's name. */
export function stampedText({ origin, body, signatures }: Checkpoint, key?: LogKey): string {
  const [own] = key ? signaturesBy(key, signatures) : signatures.filter(({ name }) => name === origin);
  if (!own) throw badNote("The checkpoint has no signature line of its log.");
  return `${body}\n${own.text}`;
}

/** What the calendars get: it dates the root and the log's signature together. */
export const stampedDigest = (checkpoint: Checkpoint, key?: LogKey): Uint8Array =>
  sha256(concatBytes(checkpoint.root, sha256(toUtf8(stampedText(checkpoint, key)))));

/** The origin under which a log goes on after a halt. It is long enough that no two copies ever choose the same. */
export const nextOrigin = (firstOrigin: string): string => `${firstOrigin}/${randomHex(8)}`;

/** Whether `later` has the form of an origin under which the log of `earlier` went on. Only its operator can confirm it. */
export function mayContinue(later: string, earlier: string): boolean {
  const firstOriginOf = (origin: string) => /^(.+)\/[0-9a-f]{16}$/.exec(origin)?.[1];
  const first = firstOriginOf(later);
  return later !== earlier && first !== undefined && [earlier, firstOriginOf(earlier)].includes(first);
}
