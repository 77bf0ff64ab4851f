import { HEX_32_BYTES } from "../../base/encoding.js";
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
import { comparePayers, detailsOf, particularsOf } from "./particulars.js";

const DECIMAL = /^[0-9]{1,30}(\.[0-9]{1,18})?$/;
const CURRENCY_CODE = /^[A-Z]{3,5}$/;
const FIRST_TERMS = ["what", "who_pays_whom", "amount", "amount_minor_units", "minor_unit_scale", "currency"];

const PAYERS_IN_WORDS = {
  contradicts: "But the terms contradict those roles. On who pays whom, they say:",
  unclear: "Compare those roles with what the terms say on who pays whom:",
};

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
  const { price: figure, answer: howMuch } = (value.schema === V1_1 ? costV1_1 : costV1)(terms);
  const price = figure && howMuch.quotation !== undefined ? { ...figure, hasBasis: true } : figure;
  const details = detailsOf(value, parties);
  const payers = comparePayers(terms.who_pays_whom, details);
  const roles = `${parties.map(({ name, role }) => `${name}, as ${role}`).join(", agreed with ")}.`;
  const cautions = [
    payers === "contradicts" && "The signed who_pays_whom contradicts the parties' roles.",
    details.upstream && "The payment in upstream is declared, not verified.",
    details.disclosure_url &&
      !HEX_32_BYTES.test(stringIn(terms.disclosure_sha256)) &&
      "The page at disclosure_url was not pinned, so it may have changed since the signing.",
  ];
  const subject = stringIn(terms.what);
  return {
    title: parties.map(({ name }) => name).join(" and "),
    parties: parties.map(({ name, role }) => ({ name, role })),
    subject,
    price,
    answers: {
      who:
        payers === "same"
          ? { text: roles }
          : { text: `${roles} ${PAYERS_IN_WORDS[payers]}`, quotation: textOf(terms.who_pays_whom ?? null) },
      what: { text: "", quotation: subject },
      howMuch,
      when: {
        text: `The parties date it ${timeInWords(stringIn(value.agreed_at))}. That is their own claim.`,
      },
    },
    events: [],
    details,
    particulars: particularsOf(value, { price: price !== undefined, payer: payers === "same" }),
    cautions: cautions.filter((caution): caution is string => Boolean(caution)),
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
