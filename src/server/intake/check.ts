// The whole check of a record: reading, rules, canonical form and signatures. It runs on any thread.

import { LRUCache } from "lru-cache";
import * as v from "valibot";
import { EnvelopeShape } from "../../core/api/documents.js";
import type { SignatureCheck } from "../../core/base/ed25519.js";
import { fromUtf8, toUtf8 } from "../../core/base/encoding.js";
import { type JsonReading, readJson } from "../../core/base/json.js";
import type {
  Judgement,
  Kind,
  PublishedKey,
  ReadContext,
  RecordFacts,
  RecordReport,
} from "../../core/records/format.js";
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

interface JudgedRecord {
  kind: Kind;
  /** Undefined if the text is too damaged to have an address. */
  facts: RecordFacts | undefined;
  judgement: Judgement;
  /** Of the keys that it was judged with: one for each publisher, or null if there were none. */
  fingerprints: (string | null)[];
}

/** What the intake needs of a judgement. The report is parsed only when asked for, which a bulk request seldom does. */
export interface CheckedJudgement extends Pick<Judgement, "verdict" | "refusals" | "keysUsed" | "state"> {
  report(): RecordReport;
}

export type CheckResult = Omit<JudgedRecord, "judgement"> & { judgement: CheckedJudgement };

/**
 * Lets the other records of a message reach the same step. Reading them all, then applying the rules to all, then
 * checking all signatures is faster than taking each record through in turn, since each step's code stays in the cache.
 */
const afterTheOthers = () => Promise.resolve();

/** Gives "bad_envelope" for an envelope that does not hold a record's text. */
function recordChecker(check: SignatureCheck): (task: CheckTask) => Promise<JudgedRecord | "bad_envelope"> {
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

function packResult({ kind, facts, judgement, fingerprints }: JudgedRecord, body: Buffer): PackedResult {
  const { verdict, refusals, keysUsed, state, report } = judgement;
  // Most senders send the canonical form, which the main thread then already has.
  const text = !facts || body.equals(facts.record) ? undefined : fromUtf8(facts.record);
  Object.assign(facts ?? {}, { record: undefined });
  const rest = { kind, facts, judgement: { verdict, refusals, keysUsed, state }, fingerprints };
  return [JSON.stringify(rest), JSON.stringify(report), text];
}

export function unpackResult(
  [rest, report, text]: Exclude<PackedResult, string>,
  body: Uint8Array,
): CheckResult {
  const result = JSON.parse(rest);
  const { facts, judgement } = result;
  if (facts) facts.record = text ? toUtf8(text) : body;
  judgement.report = () => JSON.parse(report);
  return result;
}

const bufferOn = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
