// A bundle gets the four checks of docs/proofs.md.

import { LRUCache } from "lru-cache";
import * as v from "valibot";
import { type Check, failed } from "../core/base/checks.js";
import { InputError } from "../core/base/errors.js";
import { type JsonReading, readJson } from "../core/base/json.js";
import { sha256Hex } from "../core/base/platform.js";
import { fitShape, openObject, type Shaped, valueOrFault, valueOrThrow } from "../core/base/shape.js";
import { parseCheckpoint, parseLogKey } from "../core/log/checkpoint.js";
import { parseHeader } from "../core/ots/block-header.js";
import { BundleShape } from "../core/records/bundle.js";
import { type FilingNote, readFilingNote } from "../core/records/filing-note.js";
import type { ReadContext } from "../core/records/format.js";
import { formatOf } from "../core/records/kinds.js";
import { checkDomains, mayHandOverKeys } from "./domains.js";
import { checkLog, leafOf } from "./log.js";
import { missingKeys, type OpenedRecord, verificationOf, walksOf } from "./record.js";
import type { Found, Questions, Verification } from "./report.js";
import { checkSignatures } from "./signatures.js";
import { checkTime } from "./time.js";
import { blocksLike, type Trust } from "./trust.js";

/** A part that cannot be read fails the check that needs it, and no other. */
async function attempt<T extends Check>(check: () => T | Promise<T>): Promise<Check & Partial<T>> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof InputError) return failed(error.message) as Check & Partial<T>;
    throw error;
  }
}

/** `heldElsewhere` are pinned files from other bundles of the same deal. */
export async function verifyBundleFile(
  reading: JsonReading,
  trust: Trust,
  heldElsewhere?: ReadonlyMap<string, Uint8Array>,
): Promise<Verification & { filed?: FiledRecord; index: number }> {
  const parts = readParts(reading, trust);
  const signatures = await attempt(() => checkSignatures(parts, trust));
  const time = await attempt(() => checkTime(parts, trust));
  const log = await attempt(() => checkLog(parts, trust, time));
  const record = parts.filed.value;
  const facts = record?.facts;
  const { pinnedFiles } = signatures;
  const fileOf = (sha256: string) => pinnedFiles?.get(sha256) ?? heldElsewhere?.get(sha256);
  const walks = pinnedFiles && record ? await walksOf(record, trust, fileOf) : [];
  const domains = await attempt(() => checkDomains(parts, trust, { signatures, log, time, walks }));

  const entry = parts.log.value?.log;
  const bitcoin = parts.anchor.value?.bitcoin;
  const anchor = bitcoin && parts.header ? [{ height: bitcoin.height, hash: parts.header.hash }] : [];
  const found: Found = {
    evidence: "bundle",
    checks: { signatures, log, domains, time },
    canonical_sha256: record?.sha256,
    domains_basis: domains.basis,
    walks,
    notes: domains.notes,
    findings: domains.findings,
    block: time.block,
    simulated: bitcoin?.network === "regtest",
    witnesses: log.witnesses,
    quorum_met: log.isQuorumMet,
    pinned: pinnedFiles && facts?.pins.map((pin) => ({ ...pin, held: !!fileOf(pin.sha256) })),
    versions: facts && trust.lookUps?.versions.get(facts.address)?.value,
  };
  const verification = verificationOf(record, domains.judgement ?? signatures.judgement, trust, found, {
    logKeys: trust.logKeys.filter(({ key }) => key.text === entry?.key),
    policy: trust.policy,
    measurerKeys: walks.flatMap(({ trusted, signed_by }) => (trusted && signed_by) || []),
    blocks: anchor.flatMap((block) => blocksLike(trust, block)),
  });

  const isInLog = log.result !== "failed";
  const named = facts?.lowerBound ? [...anchor, facts.lowerBound] : anchor;
  const wantsKeys =
    record &&
    signatures.result === "ok" &&
    (trust.logKeys.length > 0 ? isInLog && mayHandOverKeys(record) : domains.result === "unchecked");
  const questions: Questions = {
    blocks: time.result === "failed" ? [] : named.filter(({ height }) => !trust.blocks.has(height)),
    keys: wantsKeys ? missingKeys(record, trust) : [],
    checkpoints: entry && isInLog ? [{ checkpoint: entry.checkpoint, key: entry.key }] : [],
    versions: facts?.version && isInLog ? [facts.address] : [],
  };
  const claims = { ...verification.claims, logs: log.claims ? [log.claims] : [] };
  const index = entry?.index ?? 0;
  return Object.assign(verification, { pinnedFiles, claims, questions: [questions], filed: record, index });
}

// A bundle's parts, each read on its own, so that a damaged one fails only the checks that need it.

/** The record as its filing note presents it. */
export interface FiledRecord extends OpenedRecord {
  /** Of the bytes in the bundle, whatever the filing note says. */
  sha256: string;
  note: FilingNote;
}

const { schema, record, note, log, ots, bitcoin, witnessed, pinned } = BundleShape.entries;
const SHAPES = {
  texts: openObject({ schema, record, note }),
  log: openObject({ schema, log }),
  witnessed: openObject({ witnessed }),
  anchor: openObject({ schema, record, ots, bitcoin }),
  logKey: openObject({ log: v.pick(log, ["key"]) }),
  checkpoint: openObject({ log: v.pick(log, ["checkpoint"]) }),
  pinned: openObject({ pinned }),
};

// The bundles of a folder share a few keys, and those of a batch share a checkpoint.
const logKeys = new LRUCache({ max: 16, memoMethod: (text: string) => parseLogKey(text) });
const checkpoints = new LRUCache({ max: 16, memoMethod: (text: string) => parseCheckpoint(text) });

function readParts(reading: JsonReading, context: ReadContext) {
  const part = <S extends v.GenericSchema>(shape: S): Shaped<v.InferOutput<S>> =>
    reading.fault ? { fault: reading.fault } : fitShape(shape, reading.value);
  const texts = part(SHAPES.texts);
  const anchor = part(SHAPES.anchor);
  return {
    texts,
    filed: texts.fault ? texts : valueOrFault(() => readFiledRecord(texts.value, context)),
    log: part(SHAPES.log),
    leaf: valueOrFault(() => leafOf(valueOrThrow(texts))),
    logKey: valueOrFault(() => logKeys.memo(valueOrThrow(part(SHAPES.logKey)).log.key)),
    checkpoint: valueOrFault(() => checkpoints.memo(valueOrThrow(part(SHAPES.checkpoint)).log.checkpoint)),
    witnessed: part(SHAPES.witnessed),
    anchor,
    header: anchor.value?.bitcoin ? parseHeader(anchor.value.bitcoin.header) : undefined,
    pinned: part(SHAPES.pinned),
  };
}

export type BundleParts = ReturnType<typeof readParts>;

function readFiledRecord(
  texts: { record: string; note: string },
  { now, recorderDomain }: ReadContext,
): FiledRecord {
  const note = readFilingNote(texts.note);
  const format = formatOf(note.kind);
  const reading = readJson(texts.record);
  const { facts, judge } = format.read(reading, { now, recorderDomain, filedAt: note.filed_at });
  return { facts, judge, format, reading, sha256: sha256Hex(reading.bytes), note };
}
