import { printable, quoted } from "../base/display.js";
import { HEX_32_BYTES } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import type { LogKey } from "../log/checkpoint.js";
import { parseHeader } from "../ots/block-header.js";
import type { Kind, RecordFacts } from "../records/format.js";
import type { KeyFile } from "../records/key-files.js";
import type { BundleParts } from "./parts.js";

/** A block that the auditor looked up in a source of their own choosing. */
export interface ConfirmedBlock {
  height: number;
  hash: string;
}

/** What the auditor brings, once it has been read. Anyone can make a bundle that agrees with itself. */
export interface AuditorInputs {
  keys: readonly KeyFile[];
  logKeys: readonly LogKey[];
  blocks: readonly ConfirmedBlock[];
  /** RFC 3339. */
  now?: string;
  recorderDomain?: string;
  /** For a record outside a bundle: a block that the auditor knows it to be in. */
  anchoredBlock?: number;
}

export const NO_INPUTS: AuditorInputs = { keys: [], logKeys: [], blocks: [] };

export function readBlock({ height, hash }: ConfirmedBlock): ConfirmedBlock {
  const lowerCase = String(hash).toLowerCase();
  if (Number.isSafeInteger(height) && height >= 0 && HEX_32_BYTES.test(lowerCase))
    return { height, hash: lowerCase };
  throw new InputError("bad_option", "A block is a height, as a whole number, and a hash in 64 hex digits.");
}

/** One sentence for each input that says nothing about this record, so that nobody believes that it was checked. */
export function unusedInputs(
  { keys, logKeys, blocks }: AuditorInputs,
  facts: RecordFacts | undefined,
  bundle?: BundleParts,
): string[] {
  const isAParty = (kind: Kind, url: string) =>
    kind === facts?.kind && facts.publishers.some(({ keyUrl }) => keyUrl === url);
  const logKey = bundle?.log.value?.log.key;
  const bitcoin = bundle?.anchor.value?.bitcoin;
  const isNamed = ({ height, hash }: ConfirmedBlock) =>
    bitcoin && (height === bitcoin.height || hash === parseHeader(bitcoin.header).hash);
  return [
    ...keys.flatMap(({ kind, keys: keyring }) =>
      keyring.size === 0
        ? ["The key set is empty."]
        : [...keyring.keys()]
            .filter((url) => !isAParty(kind, url))
            .map((url) => `The key for ${quoted(url)}: no party of this record has that key_url.`),
    ),
    ...logKeys
      .filter(({ text }) => text !== logKey)
      .map(({ text }) => `The log key ${printable(text)}: it signed nothing in this file.`),
    ...blocks
      .filter((block) => !isNamed(block))
      .map(({ height }) => `Block ${height}: this file names no such block.`),
  ];
}
