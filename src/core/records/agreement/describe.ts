import type { JsonReading } from "../../base/json.js";
import { isJsonObject, type JsonObject } from "../../base/json-value.js";
import { type RecordDescription, rowsOf } from "../description.js";

function priceOf({
  amount_minor_units: units,
  minor_unit_scale: scale,
  currency,
}: JsonObject): RecordDescription["price"] {
  if (
    typeof units !== "number" ||
    typeof scale !== "number" ||
    typeof currency !== "string" ||
    units < 0 ||
    scale < 0 ||
    scale > 4
  )
    return undefined;
  const digits = String(units).padStart(scale + 1, "0");
  const point = digits.length - scale;
  return { amount: `${digits.slice(0, point)}${scale > 0 ? "." : ""}${digits.slice(point)}`, currency };
}

export function describeAgreement({ value }: JsonReading): RecordDescription | undefined {
  if (!value) return undefined;
  const { parties, terms, signatures: _, ...rest } = value;
  const objects = Array.isArray(parties) ? parties.filter(isJsonObject) : [];
  const price = isJsonObject(terms) ? priceOf(terms) : undefined;
  const rows = rowsOf(
    terms,
    "what",
    "who_pays_whom",
    "amount",
    "amount_minor_units",
    "minor_unit_scale",
    "currency",
  );
  if (price)
    rows.splice(rows.findIndex(([label]) => label === "currency") + 1, 0, [
      "that is",
      `${price.amount} ${price.currency}`,
    ]);
  return {
    title: objects.map(({ domain }) => domain).join(" and "),
    parties: objects.map(({ domain, role }) => ({ name: String(domain), role: String(role) })),
    subject: isJsonObject(terms) && typeof terms.what === "string" ? terms.what : "",
    price,
    events: [],
    sections: [
      { title: "Terms", rows },
      ...objects.map(({ domain, role, ...party }) => ({
        title: `${domain} (${role})`,
        rows: rowsOf(party, "key_url", "public_key_ed25519_b64"),
      })),
      { title: "Also signed", rows: rowsOf(rest, "schema", "agreed_at", "publication") },
    ],
  };
}
