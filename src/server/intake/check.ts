// The whole check of a record: reading, rules, canonical form and signatures. It runs on any thread.

import { LRUCache } from "lru-cache";
import * as v from "valibot";
import { EnvelopeShape } from "../../core/api/documents.js";
import type { SignatureCheck } from "../../core/base/ed25519.js";
import { fromHex, fromUtf8, toHex, toUtf8 } from "../../core/base/encoding.js";
import { type JsonReading, readJson } from "../../core/base/json.js";
import type { Judgement, Kind, PublishedKey, ReadContext, RecordFacts } from "../../core/records/format.js";
import { formatOf, formatOfFile, recognisedFormat } from "../../core/records/kinds.js";

/** The keys at one URL. Equal keys have equal fingerprints. */
export interface KeysAt {
  keys: readonly PublishedKey[];
  fingerprint: string;
}

export interface CheckTask {
  body: Uint8Array;
  /** Without it, the record's content tells. */
  kind?: Kind;
  context: ReadContext;
  /**
   * By key URL. Which URLs a record names is not known until it is read, so with "remembered" the thread uses the keys
   * that it was last given for them. The caller must then see that the fingerprints are those of the current keys.
   */
  keys: ReadonlyMap<string, KeysAt> | "remembered";
}

export interface CheckResult {
  kind: Kind;
  /** Undefined if the text is too damaged to have an address. */
  facts: RecordFacts | undefined;
  judgement: Judgement;
  /** Of the keys that it was judged with: one for each publisher, or null if there were none. */
  fingerprints: (string | null)[];
}

/**
 * Lets the other records of a message reach the same step. Reading them all, then applying the rules to all, then
 * checking all signatures is faster than taking each record through in turn, since each step's code stays in the cache.
 */
const afterTheOthers = () => Promise.resolve();

/** Gives "bad_envelope" for an envelope that does not hold a record's text. */
function recordChecker(check: SignatureCheck): (task: CheckTask) => Promise<CheckResult | "bad_envelope"> {
  const remembered = new LRUCache<string, KeysAt>({
    maxSize: 8 * 1024 * 1024,
    sizeCalculation: ({ keys }, name) => name.length + 256 * (1 + keys.length),
  });

  return async ({ body, kind, context, keys }) => {
    const reading = outOfEnvelope(readJson(body));
    if (!reading) return "bad_envelope";
    await afterTheOthers();
    const format = kind ? formatOf(kind) : formatOfFile(reading);
    const { facts, judge } = format.read(reading, context);

    // Only keys that were just fetched are worth remembering, and not those of an old filing's note.
    if (keys !== "remembered" && context.isNewFiling)
      for (const [url, keysAt] of keys) remembered.set(`${format.kind} ${url}`, keysAt);
    const keyring = new Map<string, readonly PublishedKey[]>();
    const fingerprints = (facts?.publishers ?? []).map(({ keyUrl }) => {
      const found = keys === "remembered" ? remembered.get(`${format.kind} ${keyUrl}`) : keys.get(keyUrl);
      if (found) keyring.set(keyUrl, found.keys);
      return found?.fingerprint ?? null;
    });

    await afterTheOthers();
    const judgement = await judge(keyring.size > 0 ? keyring : undefined, { check });
    return { kind: format.kind, facts, judgement, fingerprints };
  };
}

function outOfEnvelope(reading: JsonReading): JsonReading | undefined {
  const { value } = reading;
  if (!value || !("record_canonical" in value) || recognisedFormat(reading)) return reading;
  return v.is(EnvelopeShape, value) ? readJson(value.record_canonical) : undefined;
}

// Tasks and results pass between threads as strings. As objects and byte arrays, they cost the main thread and the
// garbage collector about a tenth of a filing's processor time.

/** The body, with one character for each byte, and the JSON of the rest. */
export type PackedTask = [body: string, rest: string];
export type PackedResult = [rest: string, report: string, canonicalText?: string] | "bad_envelope";

export const packTask = ({ body, kind, context, keys }: CheckTask): PackedTask => [
  bufferOn(body).toString("latin1"),
  JSON.stringify({ kind, context, keys: keys === "remembered" ? keys : [...keys] }),
];

export function packedChecker(check: SignatureCheck): (task: PackedTask) => Promise<PackedResult> {
  const checkRecord = recordChecker(check);
  return async ([characters, rest]) => {
    const body = Buffer.from(characters, "latin1");
    const { keys, kind, context } = JSON.parse(rest);
    const result = await checkRecord({
      body,
      kind,
      context,
      keys: keys === "remembered" ? keys : new Map(keys),
    });
    return result === "bad_envelope" ? result : packResult(result, body);
  };
}

function packResult(result: CheckResult, body: Buffer): PackedResult {
  const { facts, judgement } = result;
  const report = JSON.stringify(judgement.report);
  // Most senders send the canonical form, which the main thread then already has.
  const text = !facts || body.equals(facts.record) ? undefined : facts.text;
  const version = facts?.version && {
    series: toHex(facts.version.series),
    history: toHex(facts.version.history),
  };
  Object.assign(judgement, { report: undefined });
  Object.assign(facts ?? {}, { record: undefined, text: undefined, version });
  return [JSON.stringify(result), report, text];
}

// A bulk request holds its lines' results until it ends, and seldom needs their reports or texts.
const READS_REPORT = {
  packedReport: "",
  get report() {
    return JSON.parse(this.packedReport);
  },
};
const READS_TEXT = {
  record: new Uint8Array(),
  get text() {
    return fromUtf8(this.record);
  },
};

export function unpackResult(packed: Exclude<PackedResult, string>, body: Uint8Array): CheckResult {
  const [rest, packedReport, text] = packed;
  const { kind, facts, judgement, fingerprints } = JSON.parse(rest);
  if (facts?.version)
    facts.version = { series: fromHex(facts.version.series), history: fromHex(facts.version.history) };
  return {
    kind,
    facts: facts && Object.assign(Object.create(READS_TEXT), facts, { record: text ? toUtf8(text) : body }),
    judgement: Object.assign(Object.create(READS_REPORT), judgement, { packedReport }),
    fingerprints,
  };
}

const bufferOn = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
