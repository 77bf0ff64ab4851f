// What an agreement says beyond its parties, subject and price. Only the format's own bookkeeping is left out.
import { isJsonObject, type Json, type JsonObject, type JsonPath } from "../../base/json-value.js";
import { type Details, type Row, rowsWhere } from "../description.js";
import { V1_1 } from "./canonical.js";
import { domainOf } from "./definitions.js";
import { ESTABLISHES } from "./draft.js";
import { OFFER_SENTENCE } from "./offer.js";
import { NEVER_ESTABLISHED } from "./report.js";

const STANDARD_SENTENCES: Record<string, readonly Json[]> = {
  establishes: ESTABLISHES,
  does_not_establish: [...NEVER_ESTABLISHED, OFFER_SENTENCE],
};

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

export function particularsOf(record: JsonObject, shown: { price: boolean; payer: boolean }): Row[] {
  const [routine, price] = record.schema === V1_1 ? [ROUTINE_V1_1, PRICE_V1_1] : [ROUTINE_V1, PRICE_V1];
  function isParticular(value: Json, steps: JsonPath): boolean {
    const [first = ""] = steps;
    // A name with a slash in it must not pass for a path.
    const path = steps.map((step) => String(step).replaceAll("/", "~1")).join("/");
    if (steps.length === 2 && Object.hasOwn(STANDARD_SENTENCES, first))
      return !STANDARD_SENTENCES[first]?.includes(value);
    if (path === "terms/what") return typeof value !== "string";
    if (
      steps[1] === "who_pays_whom" &&
      first === "terms" &&
      shown.payer &&
      /^terms\/\w+(\/from|\/to)?$/.test(path)
    )
      return false;
    // Whatever its place, anything with a space in it could be a clause.
    const isOneWord = typeof value === "string" ? !/\s/.test(value) : typeof value !== "object";
    if (isOneWord && routine.test(path)) return false;
    return !(shown.price && price.test(path)) && DEFAULTS[path] !== value;
  }
  const { signatures: _, terms, ...rest } = record;
  return rowsWhere({ terms, ...rest }, isParticular);
}

export function detailsOf(record: JsonObject, parties: { name: string; role: string }[]): Details {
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
export function comparePayers(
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
