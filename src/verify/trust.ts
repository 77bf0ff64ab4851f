// What the auditor brings. Anyone can make evidence that agrees with itself, so every `ok` rests on something here.
// The library, the command, the page and the MCP tools all read it through `readTrust`.

import type { Check } from "../core/base/checks.js";
import { printable } from "../core/base/display.js";
import type { SignatureCheck } from "../core/base/ed25519.js";
import { HEX_32_BYTES, toUtf8 } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { parseInstant } from "../core/base/instant.js";
import { sha256Hex } from "../core/base/platform.js";
import { parsePolicy, type WitnessPolicy } from "../core/log/policy.js";
import { type TrustedKey, trustedKeys } from "../core/log/trusted-keys.js";
import { type BlockHeader, HEADER_HEX, hasProofOfWork, parseHeader } from "../core/ots/block-header.js";
import { type Keyring, type Pin, type PublishedKey, wrappedTextOf } from "../core/records/format.js";
import { type AuditorKeys, keyringOf, readKey } from "../core/records/key-files.js";

export type Content = string | Uint8Array;
type OneOrMany<T> = T | readonly T[] | null;

/** A file's content, with the name by which reports and errors refer to it. */
export interface NamedContent {
  name: string;
  content: Content;
  /** For a file too large to hold: the hash of all of it. `content` is then only its start. */
  sha256?: string;
}

/** A block that the auditor looked up in a source of their own choosing. */
export interface ConfirmedBlock {
  height: number;
  hash: string;
}

/** Plain data, so that it can pass between threads. */
export interface VerifyOptions {
  /** The verifier key of each log that you trust. KEY@HEIGHT trusts it only for records confirmed by that block. */
  logKey?: OneOrMany<string>;
  /** The text of your witness policy. Its `log` lines count as log keys. */
  policy?: Content | NamedContent | null;
  keys?: OneOrMany<AuditorKeys | Content>;
  /** Each block that you looked up in a source that you trust, or a list of them with one HEIGHT:HASH a line. */
  block?: OneOrMany<ConfirmedBlock | Content | NamedContent>;
  /** The Base64 key of each measurer whose walks you trust to tie keys to domains. */
  measurerKey?: OneOrMany<string>;
  /** For a timestamp proof: the header of each of those blocks, in hex. */
  header?: OneOrMany<string>;
  /** The file that a timestamp proof stamps, or one that a deal's statements name. */
  file?: OneOrMany<Content | NamedContent>;
  conduct?: OneOrMany<Content | NamedContent>;
  card?: OneOrMany<Content | NamedContent>;
  terms?: OneOrMany<Content | NamedContent>;
  /** RFC 3339, for a receipt's state; the present by default. */
  now?: string;
  recorderDomain?: string;
  /** For a record outside a bundle: the height of a block that you know it to be in. Used for retired keys. */
  anchoredBlock?: number;
}

/** A file that the auditor holds, and believes that the evidence names by its hash. */
export interface HeldFile {
  name: string;
  what: Pin["what"] | "file";
  sha256: string;
  /** Of the text inside it, if it is a saved wrapper. */
  wrappedSha256?: string;
  /** Undefined if the file was too large to hold. */
  bytes?: Uint8Array;
}

/** The other versions of a record that a service has on file, by address. */
export interface Versions {
  superseded_by: string[];
  conflicts_with: string[];
}

export type Answer<T> = { value: T; why?: undefined } | { value?: undefined; why: string };

/** What was asked online. `verify` has no network: it lists its questions, and is run again with these answers. */
export interface LookUps {
  /** The live log that the auditor asked about, if any. */
  logUrl?: string;
  /** Each block's hash, by its height. */
  blocks: Map<number, Answer<string>>;
  /** By key URL. */
  keys: Map<string, Answer<readonly PublishedKey[]>>;
  /** Whether the live log extends a checkpoint, by that checkpoint's text. */
  liveLog: Map<string, Check>;
  /** By a record's address. */
  versions: Map<string, Answer<Versions>>;
}

export interface Trust {
  /** Undefined if none were given. The rule book tells that from an empty key set. */
  keys?: Keyring;
  /** The policy's own among them. */
  logKeys: readonly TrustedKey[];
  policy?: WitnessPolicy;
  measurerKeys: readonly string[];
  /** Each block under both its height and its hash. */
  blocks: ReadonlyMap<number | string, ConfirmedBlock>;
  headers: readonly BlockHeader[];
  files: readonly HeldFile[];
  now?: string;
  recorderDomain?: string;
  anchoredBlock?: number;
  /** The options that could not be read. Each is left out whole, and keeps the check that needs it from passing. */
  mistakes: readonly { option: keyof typeof CHECK_NEEDING; error: InputError }[];
  lookUps?: LookUps;
  /** Set in an audit of many files, where an input that does not fit one file may be meant for another. */
  isShared?: boolean;
  /** A faster way to the same verdicts on signatures. */
  check?: SignatureCheck;
}

export const CHECK_NEEDING = {
  now: "signatures",
  logKey: "log",
  policy: "log",
  keys: "domains",
  measurerKey: "domains",
  anchoredBlock: "domains",
  block: "time",
  header: "time",
  conduct: "file",
  card: "file",
  terms: "file",
  file: "file",
} as const;

const HELD_FILE_OPTIONS = [
  ["conduct", "conduct_record"],
  ["card", "agent_card"],
  ["terms", "terms"],
  ["file", "file"],
] as const;

/** How a front end names each option in its errors, such as `--log-key`. */
type OptionLabels = Partial<Record<keyof VerifyOptions, string>>;

const listOf = <T>(given: OneOrMany<T> | undefined): readonly T[] =>
  (Array.isArray(given) ? given : [given]).filter((each) => each != null);

const isContent = (given: unknown): given is Content =>
  typeof given === "string" || given instanceof Uint8Array;

function withName(given: Content | NamedContent, name: string): NamedContent {
  if (isContent(given)) return { name, content: given };
  if (isContent(given.content)) return given;
  throw new InputError("bad_option", `${name}: Give the file's content as a string or as bytes.`);
}

/** Puts the name of a file or an option before whatever `read` finds wrong with it. */
function named<T>(name: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof InputError ? new InputError(error.code, `${name}: ${error.message}`) : error;
  }
}

/** Never throws: what cannot be read goes into `mistakes`. The order of the inputs makes no difference. */
export function readTrust(options: VerifyOptions, labels: OptionLabels = {}): Trust {
  const mistakes: Trust["mistakes"][number][] = [];
  function read<T>(option: keyof typeof CHECK_NEEDING, reader: (label: string) => T): T | undefined {
    try {
      return options[option] == null ? undefined : reader(labels[option] ?? option);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      mistakes.push({ option, error });
      return undefined;
    }
  }
  /** For an option whose errors name no file. */
  const readValue = <T>(option: keyof typeof CHECK_NEEDING, reader: () => T) =>
    read(option, (label) => named(label, reader));
  const policy = read("policy", (label) => {
    const { name, content } = withName(options.policy ?? "", label);
    return named(name, () => parsePolicy(content));
  });
  const logKeys = readValue("logKey", () => trustedKeys(listOf(options.logKey).map(String), policy));
  const hasKeys = listOf(options.keys).length > 0;
  return {
    policy,
    // Without its policy, a log key must not vouch for anything.
    logKeys: mistakes.length > 0 ? [] : (logKeys ?? trustedKeys([], policy)),
    keys: hasKeys ? (read("keys", (label) => readKeys(listOf(options.keys), label)) ?? new Map()) : undefined,
    measurerKeys: readValue("measurerKey", () => listOf(options.measurerKey).map(readMeasurerKey)) ?? [],
    blocks: read("block", (label) => readBlocks(listOf(options.block), label)) ?? new Map(),
    headers: readValue("header", () => listOf(options.header).map(readHeader)) ?? [],
    files: HELD_FILE_OPTIONS.flatMap(
      ([option, what]) => read(option, () => readHeldFiles(listOf(options[option]), option, what)) ?? [],
    ),
    // A format gives no state for a time that it cannot read, so it gets the text even then.
    now: readValue("now", () => readTime(String(options.now))) ?? options.now ?? undefined,
    recorderDomain: options.recorderDomain ?? undefined,
    anchoredBlock: readValue("anchoredBlock", () => readHeight(options.anchoredBlock)),
    mistakes,
  };
}

/** For a front end that can stop before it checks anything, and tell its user which input is at fault. */
export function requireTrust(options: VerifyOptions, labels?: OptionLabels): Trust {
  const trust = readTrust(options, labels);
  const [mistake] = trust.mistakes;
  if (mistake) throw mistake.error;
  return trust;
}

function disagreement(sources: [string, string], about: string): InputError {
  const who = sources[0] === sources[1] ? `${sources[0]} gives` : `${sources.sort().join(" and ")} give`;
  const why = `${who} different answers for ${about}. Keep only the one that you trust.`;
  return new InputError("mismatch", why);
}

const spellingOf = (keys: readonly PublishedKey[]) =>
  JSON.stringify(keys.map(({ kid, publicKey }) => [kid, publicKey]).sort());

function readKeys(given: readonly (AuditorKeys | Content)[], label: string): Keyring {
  const found = new Map<string, { source: string; keys: readonly PublishedKey[] }>();
  for (const [index, keyFile] of given.entries()) {
    const each = isContent(keyFile) ? { document: keyFile, name: undefined } : keyFile;
    const source = typeof each.name === "string" ? each.name : `${label}[${index}]`;
    for (const [url, keys] of named(source, () => keyringOf(each))) {
      const known = found.get(url) ?? { source, keys };
      const [chain, knownChain] = [keys, known.keys].map(([key]) => JSON.stringify(key?.succession));
      if (spellingOf(keys) !== spellingOf(known.keys) || (chain && knownChain && chain !== knownChain))
        throw disagreement([known.source, source], `the key at ${printable(url)}`);
      found.set(url, chain ? { source, keys } : known);
    }
  }
  return new Map([...found].map(([url, { keys }]) => [url, keys]));
}

function readBlocks(given: readonly (ConfirmedBlock | Content | NamedContent)[], label: string) {
  const found = new Map<number | string, { source: string; block: ConfirmedBlock }>();
  for (const each of given) {
    const list = isContent(each) || "content" in Object(each) ? withName(each as Content, label) : undefined;
    const source = list?.name ?? label;
    const read = () => (list ? parseBlockList(list.content) : [readBlock(each as ConfirmedBlock)]);
    for (const block of named(source, read)) {
      const { height, hash } = block;
      const known = found.get(height) ?? found.get(hash) ?? { source, block };
      if (known.block.height !== height || known.block.hash !== hash)
        throw disagreement([known.source, source], `block ${Math.min(known.block.height, height)}`);
      found.set(height, known).set(hash, known);
    }
  }
  return new Map([...found].map(([name, { block }]) => [name, block]));
}

function readHeight(height: number | undefined): number {
  if (height !== undefined && Number.isSafeInteger(height) && height >= 0) return height;
  throw new InputError("bad_option", "A block's height is a whole number.");
}

function readBlock({ height, hash }: ConfirmedBlock): ConfirmedBlock {
  const lowerCase = String(hash).toLowerCase();
  if (HEX_32_BYTES.test(lowerCase)) return { height: readHeight(height), hash: lowerCase };
  throw new InputError("bad_option", "A block is a height, as a whole number, and a hash in 64 hex digits.");
}

const readMeasurerKey = (key: string) => readKey(String(key).trim(), "A measurer's key");

export function parseBlock(text: string): ConfirmedBlock | undefined {
  const [, height, hash] = /^\s*(\d{1,9})\s*:\s*([0-9a-f]{64})\s*$/i.exec(text) ?? [];
  return hash ? { height: Number(height), hash: hash.toLowerCase() } : undefined;
}

/** One HEIGHT:HASH a line. Empty lines, and lines that start with #, are skipped. */
function parseBlockList(content: Content): ConfirmedBlock[] {
  const text = typeof content === "string" ? content : new TextDecoder().decode(content);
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

function readHeader(hex: string): BlockHeader {
  const clean = String(hex).trim().toLowerCase();
  if (!HEADER_HEX.test(clean)) throw new InputError("bad_option", "A block header is 160 hex digits.");
  const header = parseHeader(clean);
  if (hasProofOfWork(header, "regtest")) return header;
  throw new InputError("bad_option", "The header does not meet its own target.");
}

function readTime(text: string): string {
  if (parseInstant(text)) return text;
  throw new InputError("bad_option", "Write an RFC 3339 time with a zone, such as 2026-10-01T09:30:00Z.");
}

const byName = (a: HeldFile, b: HeldFile) => a.name.length - b.name.length || (a.name < b.name ? -1 : 1);

const readHeldFiles = (given: readonly (Content | NamedContent)[], label: string, what: HeldFile["what"]) =>
  given.map((each, i) => heldFile(withName(each, `${label}[${i}]`), what)).sort(byName);

export function heldFile({ name, content, sha256 }: NamedContent, what: HeldFile["what"]): HeldFile {
  const wrapped = what === "file" ? undefined : wrappedTextOf(content);
  const bytes = typeof content === "string" ? toUtf8(content) : content;
  return {
    name,
    what,
    sha256: sha256 ?? sha256Hex(bytes),
    wrappedSha256: wrapped && sha256Hex(wrapped),
    bytes: sha256 ? undefined : bytes,
  };
}

/** The blocks that the auditor gave or looked up, and that have this block's height or its hash. */
export function blocksLike({ blocks, lookUps }: Trust, { height, hash }: ConfirmedBlock): ConfirmedBlock[] {
  const lookedUp = lookUps?.blocks.get(height)?.value;
  const like = [blocks.get(height), blocks.get(hash), lookedUp ? { height, hash: lookedUp } : undefined];
  return like.filter((block) => block !== undefined);
}
