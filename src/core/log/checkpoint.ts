// A C2SP tlog-checkpoint: the log's signed statement of its size and root.

import * as v from "valibot";
import { checkSignature, type SignatureCheck, type Signer } from "../base/ed25519.js";
import { BASE64_32_BYTES, concatBytes, fromBase64, randomHex, toBase64, toUtf8 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { sha256 } from "../base/platform.js";
import { AnyString, Count, listOf, openObject } from "../base/shape.js";
import type { WitnessPolicy } from "./policy.js";
import {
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
  if (text.length > MAX_CHECKPOINT_BYTES)
    throw new InputError("bad_checkpoint", "The checkpoint is over 128 KiB.");
  if (/[^\n\x20-\uffff]/.test(text) || !text.isWellFormed()) {
    throw new InputError(
      "bad_checkpoint",
      "The checkpoint holds a control character; its lines must end in a bare line feed.",
    );
  }
  const gap = text.indexOf("\n\n");
  if (gap < 0 || !text.endsWith("\n")) {
    throw new InputError(
      "bad_checkpoint",
      "A checkpoint is some lines, a blank line and signature lines, each ending in a line feed.",
    );
  }
  const body = text.slice(0, gap + 1);
  const [origin = "", size = "", root = ""] = body.split("\n");
  if (
    !origin ||
    !/^(0|[1-9][0-9]*)$/.test(size) ||
    !Number.isSafeInteger(Number(size)) ||
    !BASE64_32_BYTES.test(root)
  ) {
    throw new InputError(
      "bad_checkpoint",
      "A checkpoint starts with three lines: the origin, the size and the Base64 root.",
    );
  }
  const signatures = linesOf(text.slice(gap + 2)).map((line) => {
    const signature = readSignatureLine(line);
    if (!signature)
      throw new InputError("bad_checkpoint", "The checkpoint has a missing or malformed signature line.");
    return signature;
  });
  return { origin, size: Number(size), root: fromBase64(root), body, text, signatures };
}

/** Whether the checkpoint has a line under this key's name and id, be its signature right or wrong. */
export const namesKey = ({ signatures }: Checkpoint, key: LogKey): boolean =>
  signaturesBy(key, signatures).length > 0;

/** Lines of other keys are skipped, and one wrong line of this key rejects the note (signed-note, "Signatures"). */
export async function isSignedBy(
  { origin, body, signatures }: Checkpoint,
  key: LogKey,
  check: SignatureCheck = checkSignature,
): Promise<boolean> {
  const verdicts = await Promise.all(
    signaturesBy(key, signatures).map(
      ({ signature }) =>
        signature.length === SIGNATURE_BYTES && check(key.publicKey, toUtf8(body), signature),
    ),
  );
  return origin === key.origin && verdicts.length > 0 && verdicts.every(Boolean);
}

/** The checkpoint as the log signed it: the body and the line of `key`, or else the first under the log's name. */
export function stampedText({ origin, body, signatures }: Checkpoint, key?: LogKey): string {
  const [own] = key ? signaturesBy(key, signatures) : signatures.filter(({ name }) => name === origin);
  if (!own) throw new InputError("bad_checkpoint", "The checkpoint has no signature line of its log.");
  return `${body}\n${own.text}`;
}

/** What the calendars get: it dates the root and the log's signature together. */
export const stampedDigest = (checkpoint: Checkpoint, key?: LogKey): Uint8Array =>
  sha256(concatBytes(checkpoint.root, sha256(toUtf8(stampedText(checkpoint, key)))));

// Lists of a log's keys: the one that its operator publishes, and the one that an auditor trusts.

/** What `/log/keys` serves. It is only the operator's claim, so no verifier takes a key from it. */
export const KeyListShape = openObject({
  /** The current one. Each key's text starts with the origin that it signed for. */
  origin: AnyString,
  /** Oldest first. */
  keys: listOf(
    openObject({
      key: AnyString,
      /** The sizes of the first and last checkpoints that it signed. Null if it signed none. */
      first_size: v.nullable(Count),
      last_size: v.nullable(Count),
      current: v.boolean(),
      /** Null for the log's first key. */
      started_at: v.nullable(AnyString),
    }),
  ),
});

export type KeyList = v.InferOutput<typeof KeyListShape>;

/** The origin under which a log goes on after a halt. It is long enough that no two copies ever choose the same. */
export const nextOrigin = (firstOrigin: string): string => `${firstOrigin}/${randomHex(8)}`;

/** Whether `later` has the form of an origin under which the log of `earlier` went on. Only its operator can confirm it. */
export function mayContinue(later: string, earlier: string): boolean {
  const firstOriginOf = (origin: string) => /^(.+)\/[0-9a-f]{16}$/.exec(origin)?.[1];
  const first = firstOriginOf(later);
  return later !== earlier && first !== undefined && [earlier, firstOriginOf(earlier)].includes(first);
}

/** A key that leaked is trusted only up to a block, which is written KEY@HEIGHT. */
export interface TrustedKey {
  key: LogKey;
  /** The key counts only for records confirmed in this block or an earlier one. */
  lastBlock: number | undefined;
}

export function parseTrustedKey(text: string): TrustedKey {
  // An origin may hold an at sign, so only one after the last plus sign starts a height.
  const [, key = "", height] = /^(.*?)(?:@([^+@]*))?$/s.exec(text.trim()) ?? [];
  const trusted = { key: parseLogKey(key), lastBlock: height === undefined ? undefined : Number(height) };
  if (height !== undefined && !/^[0-9]{1,15}$/.test(height))
    throw new InputError(
      "bad_checkpoint",
      "After a log key and @ comes a block height in digits, as in KEY@900000.",
    );
  return trusted;
}

/** Each key once. Where a key is given several times, or the policy lists it too, the lowest block holds. */
export function trustedKeys(texts: readonly string[], policy?: WitnessPolicy): TrustedKey[] {
  const all = [
    ...texts.map(parseTrustedKey),
    ...(policy?.logs ?? []).map((key) => ({ key, lastBlock: undefined })),
  ];
  const byText = new Map<string, TrustedKey>();
  for (const trusted of all) {
    const known = byText.get(trusted.key.text);
    if (!known || (trusted.lastBlock ?? Infinity) < (known.lastBlock ?? Infinity))
      byText.set(trusted.key.text, trusted);
  }
  return [...byText.values()];
}
