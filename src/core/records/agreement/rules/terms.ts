// The rules on the terms, the recorder's fee and the disclaimers. What the terms say is never judged.

import { quoted } from "../../../base/display.js";
import { type JsonObject, pointerTo } from "../../../base/json-value.js";
import { areRelated, isAbsent, isEmpty, SPACE } from "../definitions.js";
import {
  AMOUNT,
  FEE_AMOUNTS,
  FEE_BASES,
  MONEY,
  OTHER_FEE_MEMBERS,
  PAYERS_OF_NO_DOMAIN,
  RECORDER,
  readMembers,
  type Scope,
  TERMS_V1,
  TERMS_V1_1,
} from "../shapes.js";
import type { Parties } from "./parties.js";

export function checkTermsV1(terms: JsonObject, scope: Scope): void {
  const { who_pays_whom } = readMembers(TERMS_V1, terms, "/terms", scope.remarks);
  if (typeof who_pays_whom === "object") scope.remarks.notPortable("/terms/who_pays_whom", "is an object");
  requirePrice(terms, "amount", scope);
}

export function checkTermsV1_1(terms: JsonObject, parties: Parties, scope: Scope): void {
  const { consideration } = readMembers(TERMS_V1_1, terms, "/terms", scope.remarks);
  if (consideration === "money") checkMoney(terms, parties, scope);
  if (consideration === "none") checkNoMoney(terms, parties, scope);
}

function requirePrice(terms: JsonObject, amount: string, { remarks }: Scope): void {
  if (isAbsent(terms[amount]) && isEmpty(terms.fee_basis)) {
    remarks.refuse("missing_field", `/terms/${amount}`, `/terms needs "${amount}" or "fee_basis".`);
  }
}

function checkMoney(terms: JsonObject, parties: Parties, scope: Scope): void {
  const { remarks } = scope;
  const { who_pays_whom: flow } = readMembers(MONEY, terms, "/terms", remarks);
  requirePrice(terms, "amount_minor_units", scope);
  if (!isAbsent(terms.amount_minor_units)) readMembers(AMOUNT, terms, "/terms", remarks);

  if (!parties.every(({ role }) => role)) return;
  const payer = parties.find(({ role }) => role === "payer");
  const payee = parties.find(({ role }) => role === "payee");
  if (!payer || !payee) {
    remarks.refuse(
      "terms_contradict_roles",
      "/terms/consideration",
      'Consideration "money" needs a payer and a payee.',
    );
  } else if (
    flow &&
    payer.domain &&
    payee.domain &&
    (flow.from !== payer.domain || flow.to !== payee.domain)
  ) {
    const why = `/terms/who_pays_whom must run from the payer, ${payer.domain}, to the payee, ${payee.domain}.`;
    remarks.refuse("terms_contradict_roles", "/terms/who_pays_whom", why);
  }
}

function checkNoMoney(terms: JsonObject, parties: Parties, { remarks }: Scope): void {
  if (parties.some(({ role }) => role && role !== "peer")) {
    remarks.refuse("terms_contradict_roles", "/terms/consideration", 'Consideration "none" needs two peers.');
  }
  for (const name of [...Object.keys(MONEY), ...Object.keys(AMOUNT), "fee_basis"]) {
    if (isAbsent(terms[name])) continue;
    remarks.refuse(
      "terms_contradict_roles",
      `/terms/${name}`,
      `Consideration is "none"; remove /terms/${name}.`,
    );
  }
}

/** v1.1: the record names its recorder, and must say whether that is one of the parties. Returns its domain. */
export function checkRecorder(recorder: JsonObject, parties: Parties, scope: Scope): string | undefined {
  const { remarks } = scope;
  const { domain, is_a_party: declared, fee } = readMembers(RECORDER, recorder, "/recorder", remarks);
  if (fee) checkFee(fee, "/recorder/fee", scope);
  else if (!isAbsent(recorder.fee))
    remarks.refuse("missing_field", "/recorder/fee", "/recorder/fee must be an object.");

  if (domain && declared !== undefined) checkDisclosed(domain, declared, parties, scope);
  return domain;
}

function checkDisclosed(domain: string, declared: boolean, parties: Parties, { remarks }: Scope): void {
  const isAParty = parties.some((party) => party.domain && areRelated(domain, party.domain));
  if (!isAParty && !parties.every((party) => party.domain)) return;
  if (declared !== isAParty) {
    const why = `The recorder ${domain} is ${isAParty ? "" : "not "}a party; set /recorder/is_a_party to ${isAParty}.`;
    remarks.refuse("recorder_undisclosed", "/recorder/is_a_party", why);
  } else if (isAParty) {
    remarks.find("operator_is_a_party", "/recorder", `The recorder ${domain} is also a party.`);
  }
}

/** A recorder's fee may not vary with the deal, so anything that could express a rate is refused. */
export function checkFee(fee: JsonObject, pointer: string, { isV1, remarks }: Scope): void {
  const at = `${pointer}/basis`;
  const choices = FEE_BASES.map((basis) => `"${basis}"`).join(", ");
  if (typeof fee.basis !== "string") {
    remarks.refuse(isV1 ? "missing_field" : "bad_recorder", at, `${at} must be one of ${choices}.`);
  } else if (!FEE_BASES.includes(fee.basis)) {
    remarks.refuse(
      "fee_tied_to_outcome",
      at,
      `A fee may not depend on the deal; ${at} must be one of ${choices}.`,
    );
  } else if (fee.basis === "none" && !(isEmpty(fee.amount) && isEmpty(fee.amount_minor_units))) {
    remarks.refuse("bad_recorder", pointer, 'The fee\'s basis is "none"; remove its amount.');
  }
  readMembers(FEE_AMOUNTS, fee, pointer, remarks);
  for (const name of Object.keys(fee)) {
    if (OTHER_FEE_MEMBERS.includes(name) || Object.hasOwn(FEE_AMOUNTS, name)) continue;
    const why = `${quoted(name)} could tie the fee to the deal; remove it.`;
    remarks.refuse("fee_tied_to_outcome", pointer + pointerTo([name]), why);
  }
}

export function checkPaidBy(paidBy: string, parties: Parties, { isV1, remarks }: Scope): void {
  if (PAYERS_OF_NO_DOMAIN.includes(paidBy)) return;
  if (isV1) {
    remarks.find(
      "paid_by_positional",
      "/record_paid_by",
      `"${paidBy}" names a party only by its place in /parties.`,
    );
  } else if (parties.every(({ domain }) => domain && domain !== paidBy)) {
    const why = `${paidBy} is not a party; /record_paid_by must be a party's domain, "both", "neither" or "third_party".`;
    remarks.refuse("bad_record_paid_by", "/record_paid_by", why);
  }
}

// JavaScript's \b knows only ASCII letters.
const WORD = "[\\p{L}\\p{N}_]";
const CLAIMS = [
  "performed|delivered|delivery|contract|binding|escrow|custody|solvent|lawful|fair|certified",
  "money (?:moved|was sent)",
  "funds? (?:moved|were sent|were transferred)",
  "payment (?:was|has been) (?:made|completed|settled|received)",
  `paid(?![${SPACE}]+for[${SPACE}]+(?:this|the)[${SPACE}]+record)`,
];
const OVERCLAIM = `(?<!${WORD})(?:${CLAIMS.join("|")}|guarantee${WORD}*)(?!${WORD})`;
const SUSPECT = new RegExp(`${CLAIMS.join("|")}|guarantee`);

/** Unicode classes take milliseconds to compile, and few records need them. */
const overclaimIn = (text: string) =>
  SUSPECT.test(text) ? new RegExp(OVERCLAIM, "u").exec(text)?.[0] : undefined;

/** Under v1.1, does_not_establish must use one word from each group. */
const REQUIRED_TOPICS = [["perform"], ["contract"], ["conduct record"], ["money", "payment", "paid"]];

const joined = (sentences: string[]) => sentences.join(" ").toLowerCase();

export function checkDisclaimers(establishes: string[], doesNot: string[], { isV1, remarks }: Scope): void {
  const claim = overclaimIn(joined(establishes));
  if (claim && isV1) remarks.notPortable("/establishes", `says ${quoted(claim)}`);
  else if (claim) {
    const why = `/establishes says ${quoted(claim)}, which signatures cannot establish; reword it.`;
    remarks.refuse("establishes_overclaims", "/establishes", why);
  }

  const denied = joined(doesNot);
  const at = "/does_not_establish";
  if (isV1) {
    if (doesNot.length < 3 || !(denied.includes("perform") || denied.includes("contract"))) {
      remarks.find(
        "disclaimer_thin",
        at,
        `${at} is thin: under three items, or silent on performance and contract.`,
      );
    }
    return;
  }
  for (const words of REQUIRED_TOPICS) {
    if (words.some((word) => denied.includes(word))) continue;
    remarks.refuse("disclaimer_incomplete", at, `${at} must mention ${words.map(quoted).join(" or ")}.`);
  }
}
