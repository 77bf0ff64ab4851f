// An agreement laid out for reading.

import { HEX_32_BYTES } from "../../base/encoding.js";
import type { JsonReading } from "../../base/json.js";
import { isJsonObject, type Json, type JsonObject, type JsonPath } from "../../base/json-value.js";
import {
  type Answer,
  type Details,
  decimalText,
  type Price,
  type RecordDescription,
  type Row,
  rowsOf,
  rowsWhere,
  type Section,
  textOf,
  timeInWords,
} from "../description.js";
import { V1_1 } from "./canonical.js";
import { domainOf, isAbsent, isEmpty } from "./definitions.js";
import { ESTABLISHES } from "./draft.js";
import { OFFER_SENTENCE } from "./offer.js";
import { NEVER_ESTABLISHED } from "./report.js";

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
  const amount = decimalText(BigInt(units), scale);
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

const STANDARD_SENTENCES = new Map<unknown, readonly Json[]>([
  ["establishes", ESTABLISHES],
  ["does_not_establish", [...NEVER_ESTABLISHED, OFFER_SENTENCE]],
]);

const anyOf = (...paths: string[]) => new RegExp(`^(${paths.join("|")})$`);

const IN_BOTH = [
  "schema|agreed_at|agreement_id|publication|terms/disclosure_(url|sha256)|upstream/(protocol|reference)",
  "offer/(file_by|opened_by|nonce)|lower_bound/(kind|height|hash)|parties/\\d/(domain|role|key_url|agent_card)",
];

/** Members that a report shows in its own place, or that only name keys and pinned files. */
const ROUTINE_V1 = anyOf(...IN_BOTH, "parties/\\d/conduct_record_(url|sha256)");
const ROUTINE_V1_1 = anyOf(
  ...IN_BOTH,
  "terms/(consideration|who_pays_whom/(from|to))|recorder/domain",
  "parties/\\d/(public_key_ed25519_b64|agent_card_sha256)",
  "parties/\\d/conduct_record/(url|sha256|subject_domain|measured_by_domain|self_measured)",
);
const PRICE_V1 = anyOf("terms/(amount|currency)");
const PRICE_V1_1 = anyOf("terms/(amount_minor_units|minor_unit_scale|currency)");

/** Members that say nothing while they have this value. */
const DEFAULTS: Record<string, Json> = {
  record_paid_by: "neither",
  "recorder/is_a_party": false,
  "recorder/fee/basis": "none",
  "recorder_fee/basis": "none",
};

function particularsOf(record: JsonObject, shown: { price: boolean; payer: boolean }): Row[] {
  const [routine, price] = record.schema === V1_1 ? [ROUTINE_V1_1, PRICE_V1_1] : [ROUTINE_V1, PRICE_V1];
  function isParticular(value: Json, steps: JsonPath): boolean {
    // A name with a slash in it must not pass for a path.
    const path = steps.map((step) => String(step).replaceAll("/", "~1")).join("/");
    if (steps.length === 2 && STANDARD_SENTENCES.get(steps[0])?.includes(value)) return false;
    if (path === "terms/what") return typeof value !== "string";
    if (shown.payer && /^terms\/who_pays_whom(\/from|\/to)?$/.test(path)) return false;
    // Whatever its place, anything with a space in it could be a clause, and some scripts need no spaces.
    const isOneWord = typeof value === "string" ? /^[!-~]*$/.test(value) : typeof value !== "object";
    if (isOneWord && routine.test(path)) return false;
    return !(shown.price && price.test(path)) && DEFAULTS[path] !== value;
  }
  const { signatures: _, terms, ...rest } = record;
  return rowsWhere({ terms, ...rest }, isParticular);
}

function detailsOf(record: JsonObject, parties: { name: string; role: string }[]): Details {
  const members = (value: Json | undefined) => (isJsonObject(value) ? value : {});
  const text = (value: Json | undefined) =>
    value == null || typeof value === "object" ? undefined : String(value);
  const { protocol, reference } = members(record.upstream);
  return {
    payer: parties.find(({ role }) => role === "payer")?.name,
    payee: parties.find(({ role }) => role === "payee")?.name,
    agreement_id: text(record.agreement_id),
    agreed_at: text(record.agreed_at),
    file_by: text(members(record.offer).file_by),
    recorder: text(members(record.recorder).domain),
    upstream: isJsonObject(record.upstream)
      ? `${text(protocol) ?? ""} ${text(reference) ?? ""} (declared, not verified)`
      : undefined,
    disclosure_url: text(members(record.terms).disclosure_url),
    publication: text(record.publication),
  };
}

/** A v1 record may say anything in `who_pays_whom`. `unclear` is wording that only a person can compare with the roles. */
function comparePayers(
  said: Json | undefined,
  { payer, payee }: Details,
): "same" | "contradicts" | "unclear" {
  const words = typeof said === "string" ? /^\s*(\S+) pays (\S+?)\.?\s*$/i.exec(said)?.slice(1) : undefined;
  const named = isJsonObject(said) ? [said.from, said.to] : words;
  const [from, to] = (named ?? []).map((name) => (typeof name === "string" ? domainOf(name) : undefined));
  if (from && to) return from === payer && to === payee ? "same" : "contradicts";
  if (said == null) return "same";
  if (said === "neither party pays the other") return payer || payee ? "contradicts" : "same";
  return "unclear";
}
