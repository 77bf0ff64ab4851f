import type { SignatureCheck } from "../core/base/ed25519.js";
import { HEX_32_BYTES } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { parsePolicy, type WitnessPolicy } from "../core/log/policy.js";
import { type TrustedKey, trustedKeys } from "../core/log/trusted-key.js";
import type { KeyFile } from "../core/records/key-files.js";
import type { HeldFile } from "../core/records/pins.js";

/** A block that the auditor looked up in a source of their own choosing. */
export interface ConfirmedBlock {
  height: number;
  hash: string;
}

/** What the auditor brings, once it has been read. Anyone can make a bundle that agrees with itself. */
export interface AuditorInputs {
  keys: readonly KeyFile[];
  /** The policy's own among them. */
  logKeys: readonly TrustedKey[];
  policy?: WitnessPolicy;
  blocks: readonly ConfirmedBlock[];
  files: readonly HeldFile[];
  /** RFC 3339. */
  now?: string;
  recorderDomain?: string;
  /** For a record outside a bundle: a block that the auditor knows it to be in. */
  anchoredBlock?: number;
  /** Why a block that was asked for online could not be had, by height. */
  lookUpFaults?: ReadonlyMap<number, string>;
  /** A faster way to the same verdicts on signatures. */
  check?: SignatureCheck;
}

export const NO_INPUTS: AuditorInputs = { keys: [], logKeys: [], blocks: [], files: [] };

/** The same as plain data, which can pass between threads. */
export type PlainInputs = Omit<AuditorInputs, "logKeys" | "policy" | "check"> & {
  logKeys: readonly string[];
  policy?: string | Uint8Array;
};

export function inputsFrom(plain: PlainInputs): AuditorInputs {
  const policy = plain.policy === undefined ? undefined : parsePolicy(plain.policy);
  return { ...plain, policy, logKeys: trustedKeys(plain.logKeys, policy) };
}

export function readBlock({ height, hash }: ConfirmedBlock): ConfirmedBlock {
  const lowerCase = String(hash).toLowerCase();
  if (Number.isSafeInteger(height) && height >= 0 && HEX_32_BYTES.test(lowerCase))
    return { height, hash: lowerCase };
  throw new InputError("bad_option", "A block is a height, as a whole number, and a hash in 64 hex digits.");
}

export function parseBlock(text: string): ConfirmedBlock | undefined {
  const [, height, hash] = /^\s*(\d{1,9})\s*:\s*([0-9a-f]{64})\s*$/i.exec(text) ?? [];
  return hash ? { height: Number(height), hash: hash.toLowerCase() } : undefined;
}

/** One HEIGHT:HASH a line. Empty lines, and lines that start with #, are skipped. */
export function parseBlockList(text: string): ConfirmedBlock[] {
  if (text.includes("\0"))
    throw new InputError("bad_shape", "The list of blocks is not UTF-8 text. Save it as UTF-8.");
  return text.split(/\r\n|\r|\n/).flatMap((line, index) => {
    const block = parseBlock(line);
    if (block || /^\s*(#|$)/.test(line)) return block ?? [];
    throw new InputError(
      "bad_shape",
      `Line ${index + 1} is not a block. Write HEIGHT:HASH, with the hash in 64 hex digits.`,
    );
  });
}
