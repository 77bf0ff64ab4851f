// Only the presence and shape of terms are checked. What they say is never judged.
import type { JsonObject } from "../../../base/json-value.js";
import { isAbsent, isEmpty } from "../definitions.js";
import type { Scope } from "../members.js";
import { readMembers } from "../members.js";
import { AMOUNT, MONEY, TERMS_V1, TERMS_V1_1 } from "../shapes.js";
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
