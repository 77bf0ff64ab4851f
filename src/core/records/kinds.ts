// Finding a record's format, by its name or by its content.
import { InputError } from "../base/errors.js";
import type { JsonReading } from "../base/json.js";
import { agreementFormat } from "./agreement/format.js";
import type { RecordFormat } from "./format.js";
import { receiptFormat } from "./receipt/format.js";
import { statementFormat } from "./statement/format.js";

/** Every kind of record. A file that no format recognises is judged, and refused, by the first. */
export const FORMATS: readonly [RecordFormat, ...RecordFormat[]] = [
  agreementFormat,
  receiptFormat,
  statementFormat,
];

export const KINDS = FORMATS.map(({ kind }) => kind);

export function formatOf(kind: string): RecordFormat {
  const format = FORMATS.find((each) => each.kind === kind);
  if (!format) throw new InputError("wrong_kind", `This release knows no kind of record called ${kind}.`);
  return format;
}

export const startOfText = ({ bytes }: JsonReading): string =>
  new TextDecoder().decode(bytes.subarray(0, 65_536));

/** Undefined if the file looks like no record at all. */
export const recognisedFormat = (reading: JsonReading): RecordFormat | undefined =>
  FORMATS.find((format) =>
    reading.value ? format.recognises(reading.value) : format.trace.test(startOfText(reading)),
  );

/** The format that can best judge a file, or say what is wrong with it. */
export const formatOfFile = (reading: JsonReading): RecordFormat => recognisedFormat(reading) ?? FORMATS[0];
