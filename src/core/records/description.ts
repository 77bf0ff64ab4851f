// What a record says, laid out for reading. Nothing that is signed is left out. All of it is a stranger's text.

import { isJsonObject, type Json, walk } from "../base/json-value.js";
import { canonicalJson } from "./agreement/canonical.js";

export type Row = [label: string, value: string];

export interface Section {
  title: string;
  rows: Row[];
}

export interface RecordDescription {
  title: string;
  parties: { name: string; role: string }[];
  subject: string;
  /** The amount is decimal text, in whole units of the currency. */
  price?: { amount: string; currency: string };
  /** Of a record that has a lifecycle, oldest first. */
  events: { title: string; text: string; rows: Row[] }[];
  sections: Section[];
}

/** One row for each leaf, with the `first` members at the top. */
export function rowsOf(value: Json | undefined, ...first: string[]): Row[] {
  const rows: Row[] = [];
  const ordered = isJsonObject(value)
    ? { ...Object.fromEntries(first.filter((name) => name in value).map((name) => [name, null])), ...value }
    : value;
  walk(ordered ?? null, (item, path) => {
    if ((Array.isArray(item) || isJsonObject(item)) && Object.keys(item).length > 0) return;
    const label = path
      .map((step) => (typeof step === "number" ? step + 1 : step.replaceAll("_", " ")))
      .join(" › ");
    rows.push([label, typeof item === "string" ? item : canonicalJson(item)]);
  });
  return rows;
}
