// A bundle's parts, each read on its own, so that a damaged one fails only the checks that need it.

import * as v from "valibot";
import { InputError } from "../core/base/errors.js";
import { type JsonReading, readJson } from "../core/base/json.js";
import { sha256Hex } from "../core/base/platform.js";
import { fitShape, openObject, type Shaped, valueOrThrow } from "../core/base/shape.js";
import { parseCheckpoint, parseLogKey } from "../core/log/checkpoint.js";
import { parseHeader } from "../core/ots/block-header.js";
import { BundleShape } from "../core/records/bundle.js";
import { type FilingNote, readFilingNote } from "../core/records/filing-note.js";
import type { ReadContext } from "../core/records/format.js";
import { formatOf } from "../core/records/kinds.js";
import type { OpenedRecord } from "./record.js";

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

export function readParts(reading: JsonReading, context: ReadContext) {
  const part = <S extends v.GenericSchema>(shape: S): Shaped<v.InferOutput<S>> =>
    reading.fault ? { fault: reading.fault } : fitShape(shape, reading.value);
  const texts = part(SHAPES.texts);
  const anchor = part(SHAPES.anchor);
  return {
    texts,
    filed: texts.fault ? texts : attempt(() => readFiledRecord(texts.value, context)),
    log: part(SHAPES.log),
    logKey: attempt(() => parseLogKey(valueOrThrow(part(SHAPES.logKey)).log.key)),
    checkpoint: attempt(() => parseCheckpoint(valueOrThrow(part(SHAPES.checkpoint)).log.checkpoint)),
    witnessed: part(SHAPES.witnessed),
    anchor,
    header: anchor.value?.bitcoin ? parseHeader(anchor.value.bitcoin.header) : undefined,
    pinned: part(SHAPES.pinned),
  };
}

export type BundleParts = ReturnType<typeof readParts>;

function attempt<T>(read: () => T): Shaped<T> {
  try {
    return { value: read() };
  } catch (error) {
    if (error instanceof InputError) return { fault: { pointer: "", why: error.message } };
    throw error;
  }
}

function readFiledRecord(
  texts: { record: string; note: string },
  { now, recorderDomain }: ReadContext,
): FiledRecord {
  const note = readFilingNote(texts.note);
  const format = formatOf(note.kind);
  const reading = readJson(texts.record);
  const record = format.read(reading, { now, recorderDomain, filedAt: note.filed_at });
  return { ...record, format, reading, sha256: sha256Hex(reading.bytes), note };
}
