// What a record says, laid out for reading. Nothing that is signed is left out. All of it is a stranger's text.

import { parseInstant } from "../base/instant.js";
import { isJsonObject, type Json, type JsonPath, walk } from "../base/json-value.js";
import { canonicalJson } from "./agreement/canonical.js";

export type Row = [label: string, value: string];

/** Signed members, as they stand. Nothing that was worked out from them belongs here. */
export interface Section {
  title: string;
  rows: Row[];
}

export interface Price {
  /** Decimal text, in whole units of the currency. */
  amount: string;
  currency: string;
  /** Set if a signed `fee_basis` goes with the amount, which may then not be the whole price. */
  hasBasis?: boolean;
}

/** Our own sentence, and the signed words that it leads up to. Free text is only ever a quotation. */
export interface Answer {
  text: string;
  quotation?: string;
}

export interface RecordDescription {
  title: string;
  parties: { name: string; role: string }[];
  subject: string;
  price?: Price;
  /** What a reader asks first. */
  answers: Record<"who" | "what" | "howMuch" | "when", Answer>;
  /** Of a record that has a lifecycle, oldest first. `state` is the one that the event leads to. */
  events: { state: string; at: string; text: string; rows: Row[] }[];
  /** Worked out when it is read, since an audit of many files never needs it. */
  readonly sections: Section[];
  details?: Details;
  /** What was signed beside the parties, subject, price and details. Every row of `sections` and `events` by default. */
  particulars?: Row[];
  /** Our own sentences on what a reader could otherwise miss. They never hold the record's text. */
  cautions?: string[];
}

/** Signed values that have a place of their own in a report. */
export type Details = Partial<
  Record<
    | "payer"
    | "payee"
    | "agreement_id"
    | "agreed_at"
    | "file_by"
    | "recorder"
    | "upstream"
    | "disclosure_url"
    | "publication",
    string
  >
>;

/** What a verifier's report says of a record, as plain data. */
export interface RecordContent extends Pick<RecordDescription, "subject" | "price"> {
  details: Details;
  particulars: Row[];
}

export function contentOf(description: RecordDescription): RecordContent {
  const { subject, price, details = {}, events } = description;
  const particulars = description.particulars ?? [
    ...description.sections.flatMap(({ rows }) => rows),
    ...events.flatMap(({ at, text, rows }, i): Row[] => [
      [`event ${i + 1}`, `${text}, at ${at}`],
      ...rows.map(([label, value]): Row => [`event ${i + 1} › ${label}`, value]),
    ]),
  ];
  return { subject, price, details, particulars };
}

/** Any other name is quoted, so that "amount minor units" cannot pass for amount_minor_units. */
const ORDINARY_NAME = /^[a-z][a-z0-9]*(_[a-z0-9]+)*$/;

function labelOf(step: string | number): string {
  if (typeof step === "number") return String(step + 1);
  return ORDINARY_NAME.test(step) ? step.replaceAll("_", " ") : `"${step.replaceAll('"', '\\"')}"`;
}

export const textOf = (value: Json): string => (typeof value === "string" ? value : canonicalJson(value));

/** One row for each leaf, with the `first` members at the top. */
export function rowsOf(value: Json | undefined, ...first: string[]): Row[] {
  const ordered = isJsonObject(value)
    ? { ...Object.fromEntries(first.filter((name) => name in value).map((name) => [name, null])), ...value }
    : value;
  return rowsWhere(ordered ?? null, () => true);
}

export function rowsWhere(value: Json, isWanted: (leaf: Json, path: JsonPath) => boolean): Row[] {
  const rows: Row[] = [];
  walk(value, (item, path) => {
    if ((Array.isArray(item) || isJsonObject(item)) && Object.keys(item).length > 0) return;
    if (isWanted(item, path)) rows.push([path.map(labelOf).join(" › "), textOf(item)]);
  });
  return rows;
}

/** Minor units as a decimal: 48000 at a scale of 2 is "480.00". */
export function decimalText(units: bigint, scale: number): string {
  const digits = String(units).padStart(scale + 1, "0");
  return scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** As in "EUR 12,480.00". The digits never pass through a floating-point number. */
export function priceInWords({ amount, currency, hasBasis }: Price): string {
  const [whole = "", ...fraction] = amount.split(".");
  return `${currency} ${[BigInt(whole).toLocaleString("en"), ...fraction].join(".")}${hasBasis ? ", subject to a fee basis" : ""}`;
}

const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);

/** As in "1 October 2026", in UTC. Text that is no RFC 3339 time is returned as it is. */
export function dateInWords(time: string): string {
  const instant = parseInstant(time);
  if (!instant) return time;
  const date = new Date(instant.minute * 60_000);
  return `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]} ${date.getUTCFullYear()}`;
}

/** As in "1 October 2026, 09:30:00 UTC". */
export function timeInWords(time: string): string {
  const instant = parseInstant(time);
  if (!instant) return time;
  const minute = new Date(instant.minute * 60_000).toISOString().slice(-13, -8);
  return `${dateInWords(time)}, ${minute}:${String(instant.second).padStart(2, "0")} UTC`;
}
