// A bundle's parts, each read on its own, so that a damaged one fails only the checks that need it.
import * as v from "valibot";
import { InputError } from "../base/errors.js";
import { type JsonReading, readJson } from "../base/json.js";
import { sha256Hex } from "../base/platform.js";
import { fitShape, openObject, type Shaped } from "../base/shape.js";
import { type FilingNote, keyringOfNote, readFilingNote } from "../records/filing-note.js";
import type { Judgement, ReadContext, ReadRecord, RecordFormat } from "../records/format.js";
import { formatOf } from "../records/kinds.js";
import { BundleShape } from "./format.js";

/** The record as its filing note presents it. */
export interface FiledRecord extends ReadRecord {
  format: RecordFormat;
  reading: JsonReading;
  /** Of the bytes in the bundle, whatever the note says. */
  sha256: string;
  note: FilingNote;
  /** Made with the note's keys. */
  judgement: Judgement;
}

const SHAPES = BundleShape.entries;

export async function readParts(reading: JsonReading, context: ReadContext) {
  const whole = reading.fault
    ? { fault: reading.fault }
    : fitShape(openObject({ schema: SHAPES.schema }), reading.value);
  const part = <E extends v.ObjectEntries>(entries: E) =>
    whole.fault ? whole : fitShape(openObject(entries), reading.value);
  const texts = part({ record: SHAPES.record, note: SHAPES.note });
  return {
    texts,
    filed: texts.fault ? texts : await readFiledRecord(texts.value, context),
    log: part({ log: SHAPES.log }),
    anchor: part({
      log: v.pick(SHAPES.log, ["checkpoint"]),
      record: SHAPES.record,
      ots: SHAPES.ots,
      bitcoin: SHAPES.bitcoin,
    }),
  };
}

export type BundleParts = Awaited<ReturnType<typeof readParts>>;

async function readFiledRecord(
  texts: { record: string; note: string },
  context: ReadContext,
): Promise<Shaped<FiledRecord>> {
  try {
    const note = readFilingNote(texts.note);
    const format = formatOf(note.kind);
    const reading = readJson(texts.record);
    const record = format.read(reading, { ...context, filedAt: note.filed_at });
    const judgement = await record.judge(keyringOfNote(note));
    return { value: { ...record, format, reading, sha256: sha256Hex(texts.record), note, judgement } };
  } catch (error) {
    if (error instanceof InputError) return { fault: { pointer: "/note", why: error.message } };
    throw error;
  }
}
