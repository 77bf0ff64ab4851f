// C2SP tlog-policy: the logs that a reader trusts, and the witnesses that must have cosigned.

import { counted, quoted } from "../base/display.js";
import { fromUtf8, HEX_32_BYTES } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { type LogKey, parseLogKey } from "./checkpoint.js";
import { parseVerifierKey, type VerifierKey } from "./signed-note.js";

export interface Witness {
  /** The policy's label for it, which need not be the name in its key. */
  name: string;
  key: VerifierKey;
  url: string | undefined;
}

interface Group {
  name: string;
  threshold: number;
  members: string[];
}

export interface WitnessPolicy {
  logs: LogKey[];
  witnesses: Witness[];
  /** Each comes after its members. */
  groups: Group[];
  /** The name of a witness or a group. Null for `quorum none`. */
  quorum: string | null;
}

/** The specification asks for 32 witnesses, and an ML-DSA-44 key takes 1.8 kB. */
const MAX_POLICY_BYTES = 256 * 1024;

export function meetsQuorum({ groups, quorum }: WitnessPolicy, witnesses: readonly Witness[]): boolean {
  const met = new Set(witnesses.map(({ name }) => name));
  for (const { name, threshold, members } of groups) {
    if (members.filter((member) => met.has(member)).length >= threshold) met.add(name);
  }
  return quorum === null || met.has(quorum);
}

const badPolicy = (why: string) => new InputError("bad_shape", why);

/** Throws an InputError that names the line at fault. */
export function parsePolicy(source: string | Uint8Array): WitnessPolicy {
  if (source.length > MAX_POLICY_BYTES) throw new InputError("too_large", "The policy is over 256 KiB.");
  const reader = new PolicyReader();
  for (const [i, line] of textOf(source).split("\n").entries()) {
    try {
      reader.read(line);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      throw badPolicy(`Line ${i + 1} of the policy: ${error.message}`);
    }
  }
  return reader.finish();
}

function textOf(source: string | Uint8Array): string {
  if (typeof source === "string") return source.replace(/^\uFEFF/, "");
  try {
    return fromUtf8(source);
  } catch {
    throw badPolicy("The policy is not UTF-8 text. Save it as UTF-8.");
  }
}

class PolicyReader {
  readonly #logs: LogKey[] = [];
  readonly #witnesses: Witness[] = [];
  readonly #groups: Group[] = [];
  readonly #names = new Set<string>();
  readonly #members = new Set<string>();
  #quorum: string | null | undefined;

  read(line: string): void {
    if (line.includes("\r"))
      throw badPolicy(
        "It holds a carriage return, which a policy may not. Save it with LF line ends, not CRLF.",
      );
    if (/[^\t\x20-\x7e\x80-\uffff]/.test(line)) throw badPolicy("It holds a control character.");
    const [keyword, ...items] = line.split(/[ \t]+/).filter(Boolean);
    if (keyword === undefined || keyword.startsWith("#")) return;
    if (keyword === "log") this.#addLog(items);
    else if (keyword === "witness") this.#addWitness(items);
    else if (keyword === "group") this.#addGroup(items);
    else if (keyword === "quorum") this.#setQuorum(items);
    else throw badPolicy(`It starts with ${quoted(keyword)}, not with log, witness, group or quorum.`);
  }

  finish(): WitnessPolicy {
    if (this.#quorum === undefined)
      throw badPolicy(
        'The policy has no quorum line. Add "quorum NAME", or "quorum none" to need no witness.',
      );
    return { logs: this.#logs, witnesses: this.#witnesses, groups: this.#groups, quorum: this.#quorum };
  }

  #addLog([text, _url, ...extra]: string[]): void {
    if (!text || extra.length > 0) throw badPolicy('The form is "log KEY [URL]".');
    const key = parseLogKey(notBareHex(text));
    if (this.#logs.some((other) => isSameKey(other, key)))
      throw badPolicy("An earlier log has the same key.");
    this.#logs.push(key);
  }

  #addWitness([name, text, url, ...extra]: string[]): void {
    if (!name || !text || extra.length > 0) throw badPolicy('The form is "witness NAME KEY [URL]".');
    const key = parseVerifierKey("witness", notBareHex(text));
    // The cosigned message leaves out the name, so one cosignature would count for both.
    const twin = this.#witnesses.find((other) => isSameKey(other.key, key));
    if (twin) throw badPolicy(`The witness ${quoted(twin.name)} has the same key, and must not count twice.`);
    this.#define(name);
    this.#witnesses.push({ name, key, url });
  }

  #addGroup([name, needed, ...members]: string[]): void {
    if (!name || !needed || members.length === 0)
      throw badPolicy('The form is "group NAME all|any|NUMBER MEMBER...".');
    for (const member of members) {
      this.#requireDefined(member);
      if (this.#members.has(member))
        throw badPolicy(`${quoted(member)} is already a member of a group, and must not count twice.`);
      this.#members.add(member);
    }
    this.#define(name);
    this.#groups.push({ name, threshold: thresholdOf(needed, members.length), members });
  }

  #setQuorum([name, ...extra]: string[]): void {
    if (!name || extra.length > 0) throw badPolicy('The form is "quorum NAME" or "quorum none".');
    if (this.#quorum !== undefined) throw badPolicy("A policy has only one quorum line.");
    if (name !== "none") this.#requireDefined(name);
    this.#quorum = name === "none" ? null : name;
  }

  #define(name: string): void {
    if (name === "none") throw badPolicy('The name "none" is reserved for the quorum line.');
    if (this.#names.has(name)) throw badPolicy(`The name ${quoted(name)} is already taken.`);
    this.#names.add(name);
  }

  #requireDefined(name: string): void {
    if (!this.#names.has(name)) throw badPolicy(`No witness or group above it is named ${quoted(name)}.`);
  }
}

const isSameKey = (a: VerifierKey, b: VerifierKey) => a.publicKey.base64 === b.publicKey.base64;

function notBareHex(key: string): string {
  if (HEX_32_BYTES.test(key.toLowerCase()))
    throw badPolicy("The key is bare hex, as in a Sigsum policy. Give it in the form name+id+key.");
  return key;
}

function thresholdOf(needed: string, members: number): number {
  if (needed === "all") return members;
  if (needed === "any") return 1;
  if (/^[1-9][0-9]*$/.test(needed) && Number(needed) <= members) return Number(needed);
  throw badPolicy(
    `A group of ${counted(members, "member")} needs all, any or a number from 1 to ${members}, not ${quoted(needed)}.`,
  );
}
