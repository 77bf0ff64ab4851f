import type { JsonReading } from "../../base/json.js";
import { isJsonObject, type Json, type JsonObject } from "../../base/json-value.js";
import {
  type Answer,
  type Price,
  type RecordDescription,
  rowsOf,
  type Section,
  textOf,
  timeInWords,
} from "../description.js";
import { V1_1 } from "./canonical.js";
import { domainOf, isAbsent, isEmpty } from "./definitions.js";

const DECIMAL = /^[0-9]{1,30}(\.[0-9]{1,18})?$/;
const CURRENCY_CODE = /^[A-Z]{3,5}$/;
const FIRST_TERMS = ["what", "who_pays_whom", "amount", "amount_minor_units", "minor_unit_scale", "currency"];

interface Cost {
  price?: Price;
  answer: Answer;
}

const stringIn = (value: Json | undefined) => (typeof value === "string" ? value : "");

/** The price of a v1 record is its `amount`, of any type. Minor units mean nothing there (rule book, section 3). */
function costV1({ amount, currency, fee_basis }: JsonObject): Cost {
  if (isAbsent(amount)) return costWithoutAmount(fee_basis);
  const price = { amount: textOf(amount), currency: stringIn(currency) };
  if (DECIMAL.test(price.amount) && CURRENCY_CODE.test(price.currency))
    return { price, answer: withBasis("Written out from the signed amount and currency.", fee_basis) };
  const text = "The terms give no plain figure with a currency code. Their amount and currency read:";
  return { answer: { text, quotation: `${price.amount} ${price.currency}` } };
}

function costV1_1(terms: JsonObject): Cost {
  const { consideration, amount_minor_units: units, minor_unit_scale: scale, fee_basis } = terms;
  const currency = stringIn(terms.currency);
  if (consideration === "none") return { answer: { text: "The terms say that no money is paid." } };
  const isReadable =
    typeof units === "number" && units >= 0 && typeof scale === "number" && scale >= 0 && scale <= 4;
  if (!isReadable || !CURRENCY_CODE.test(currency)) return costWithoutAmount(fee_basis);
  const digits = String(units).padStart(scale + 1, "0");
  const amount = scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  const source = `Worked out from the signed amount of ${units} minor units, at a scale of ${scale}.`;
  return { price: { amount, currency }, answer: withBasis(source, fee_basis) };
}

const costWithoutAmount = (basis: Json | undefined): Cost => ({
  answer: withBasis("The terms fix no amount.", basis),
});

const withBasis = (text: string, basis: Json = null): Answer =>
  isEmpty(basis) ? { text } : { text: `${text} The signed basis of the fee is:`, quotation: textOf(basis) };

export function describeAgreement({ value }: JsonReading): RecordDescription | undefined {
  if (!value) return undefined;
  const { parties: listed, terms: signedTerms, signatures: _, ...rest } = value;
  const terms = isJsonObject(signedTerms) ? signedTerms : {};
  const parties = (Array.isArray(listed) ? listed.filter(isJsonObject) : []).map(
    ({ domain, role, ...more }) => ({
      name: domainOf(stringIn(domain)) ?? stringIn(domain),
      role: stringIn(role),
      more,
    }),
  );
  const { price, answer: howMuch } = (value.schema === V1_1 ? costV1_1 : costV1)(terms);
  const subject = stringIn(terms.what);
  return {
    title: parties.map(({ name }) => name).join(" and "),
    parties: parties.map(({ name, role }) => ({ name, role })),
    subject,
    price,
    answers: {
      who: { text: `${parties.map(({ name, role }) => `${name}, as ${role}`).join(", agreed with ")}.` },
      what: { text: "", quotation: subject },
      howMuch,
      when: {
        text: `The parties date it ${timeInWords(stringIn(value.agreed_at))}. That is their own claim.`,
      },
    },
    events: [],
    get sections(): Section[] {
      return [
        { title: "Terms", rows: rowsOf(terms, ...FIRST_TERMS) },
        ...parties.map(({ name, role, more }) => ({
          title: `${name} (${role})`,
          rows: rowsOf(more, "key_url", "public_key_ed25519_b64"),
        })),
        { title: "Also signed", rows: rowsOf(rest, "schema", "agreed_at", "publication") },
      ];
    },
  };
}
