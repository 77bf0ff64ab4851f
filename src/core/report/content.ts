// What a record says, laid out for reading. Nothing that is signed is left out. All of it is a stranger's text.

import { readJson } from "../base/json.js";
import { isJsonObject, type Json, type JsonObject, walk } from "../base/json-value.js";
import { canonicalJson } from "../records/agreement/canonical.js";
import type { Receipt } from "../records/receipt/shapes.js";

export type Row = [label: string, value: string];

export interface Section {
  title: string;
  rows: Row[];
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

function priceOf({ amount_minor_units: units, minor_unit_scale: scale, currency }: JsonObject): Row[] {
  if (
    typeof units !== "number" ||
    typeof scale !== "number" ||
    typeof currency !== "string" ||
    units < 0 ||
    scale < 0 ||
    scale > 4
  )
    return [];
  const digits = String(units).padStart(scale + 1, "0");
  const point = digits.length - scale;
  return [["that is", `${digits.slice(0, point)}${scale > 0 ? "." : ""}${digits.slice(point)} ${currency}`]];
}

export interface AgreementContent {
  domains: string[];
  terms: Section;
  parties: Section[];
  rest: Section;
}

export function agreementContent(text: string | Uint8Array): AgreementContent {
  const { parties, terms, signatures: _, ...rest } = readJson(text).value ?? {};
  const objects = Array.isArray(parties) ? parties.filter(isJsonObject) : [];
  const rows = rowsOf(
    terms,
    "what",
    "who_pays_whom",
    "amount",
    "amount_minor_units",
    "minor_unit_scale",
    "currency",
  );
  rows.splice(
    rows.findIndex(([label]) => label === "currency") + 1,
    0,
    ...(isJsonObject(terms) ? priceOf(terms) : []),
  );
  return {
    domains: objects.map(({ domain }) => String(domain)),
    terms: { title: "Terms", rows },
    parties: objects.map(({ domain, role, ...party }) => ({
      title: `${domain} (${role})`,
      rows: rowsOf(party, "key_url", "public_key_ed25519_b64"),
    })),
    rest: { title: "Also signed", rows: rowsOf(rest, "schema", "agreed_at", "publication") },
  };
}

export function receiptContent({ issuer, agent, commitment, receipt_id, principal_ref }: Receipt): Section[] {
  const { amount_decimal, currency, ...terms } = commitment;
  return [
    {
      title: "Commitment",
      rows: [["amount", `${amount_decimal} ${currency}`], ...rowsOf({ ...terms, receipt_id }, "expires_at")],
    },
    { title: "Issuer", rows: rowsOf(issuer, "id", "name") },
    {
      title: "Agent",
      rows: [
        ["id (self-asserted, not authenticated)", agent.id],
        ["principal ref", principal_ref],
      ],
    },
  ];
}
