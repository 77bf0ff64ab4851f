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
