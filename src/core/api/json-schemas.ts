import { type ConversionConfig, toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { described } from "../base/shape.js";
import { V1, V1_1 } from "../records/agreement/canonical.js";
import { KeyDocumentShape } from "../records/agreement/key-set.js";
import type { Members } from "../records/agreement/shapes.js";
import * as table from "../records/agreement/shapes.js";
import { HandoverShape } from "../records/agreement/succession.js";
import { BundleShape, DealFileShape } from "../records/bundle.js";
import { FilingNoteShape } from "../records/filing-note.js";
import { IssuerKeysShape, ReceiptShape } from "../records/receipt/shapes.js";
import { StatementShape } from "../records/statement/statement.js";

/** Rules that JSON Schema cannot state are left out, so a schema accepts more than the verifier does. */
export const CONVERSION: ConversionConfig = {
  target: "draft-2020-12",
  typeMode: "input",
  errorMode: "ignore",
  overrideSchema: ({ valibotSchema: { type } }) =>
    type === "custom" ? { type: "object" } : type === "instance" ? { type: "number" } : undefined,
};

const entriesOf = (...tables: Members[]): v.ObjectEntries =>
  Object.fromEntries(
    tables
      .flatMap((members) => Object.entries(members))
      .map(([name, { shape, must }]) => [name, described(shape, `Must be ${must}.`)]),
  );
const optional = (entries: v.ObjectEntries) =>
  Object.fromEntries(Object.entries(entries).map(([name, shape]) => [name, v.nullish(shape)]));
const two = (shape: v.GenericSchema) => v.pipe(v.array(shape), v.length(2));

const anyValue = (description: string) => described(v.optional(v.unknown()), description);

const publication = anyValue(
  'With "public", anyone may read the record, and it is listed. If absent, whoever knows its address may read it. With any other value, only those who hold it may.',
);
const fee_basis = anyValue(
  "How the price is worked out, such as a rate. The terms need this if they state no amount.",
);

const Fee = v.strictObject({
  ...Object.fromEntries(table.OTHER_FEE_MEMBERS.map((name) => [name, v.optional(v.unknown())])),
  ...entriesOf(table.FEE_AMOUNTS),
  basis: v.picklist(table.FEE_BASES),
});

const ADDED = { ...entriesOf(table.ADDED_TO_RECORD), offer: v.nullish(v.object(entriesOf(table.OFFER))) };

const RecordV1 = v.object({
  schema: v.literal(V1),
  ...entriesOf(table.RECORD_V1),
  ...ADDED,
  parties: two(
    v.object(entriesOf(table.PARTY, table.PARTY_V1, { conduct_record_sha256: table.CONDUCT_HASH })),
  ),
  terms: v.object({
    ...entriesOf(table.TERMS_V1, table.ADDED_TERMS),
    amount: anyValue('The price, best written as a decimal string such as "480.00".'),
    fee_basis,
  }),
  publication,
  recorder_fee: v.nullish(Fee),
  signatures: two(v.strictObject(entriesOf(table.SIGNATURE_ENTRY, table.SIGNATURE_ENTRY_V1))),
});

const ConductRecord = v.object(entriesOf(table.CONDUCT_RECORD, { sha256: table.CONDUCT_HASH }));

const RecordV1_1 = v.object({
  schema: v.literal(V1_1),
  ...entriesOf(table.RECORD_V1_1),
  ...ADDED,
  parties: two(v.object({ ...entriesOf(table.PARTY, table.PARTY_V1_1), conduct_record: ConductRecord })),
  terms: v.object({
    ...entriesOf(table.TERMS_V1_1, table.ADDED_TERMS),
    ...optional(entriesOf(table.MONEY, table.AMOUNT)),
    fee_basis,
  }),
  publication,
  recorder: v.object({ ...entriesOf(table.RECORDER), fee: Fee }),
  signatures: two(v.strictObject(entriesOf(table.SIGNATURE_ENTRY))),
});

/** By the name of the file in schema/, without its ending. */
export const FORMATS = {
  "agreement-v1": RecordV1,
  "agreement-v1.1": RecordV1_1,
  "agreement-key": KeyDocumentShape,
  "key-handover": HandoverShape,
  "symbolon-receipt": ReceiptShape,
  "symbolon-keys": IssuerKeysShape,
  "filing-note": FilingNoteShape,
  bundle: BundleShape,
  statement: StatementShape,
  deal: DealFileShape,
};

export const jsonSchemas = (): Map<string, object> =>
  new Map(
    Object.entries(FORMATS).map(([name, shape]) => [
      `${name}.schema.json`,
      { title: name, ...toJsonSchema(shape, CONVERSION) },
    ]),
  );
