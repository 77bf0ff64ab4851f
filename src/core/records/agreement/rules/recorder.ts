import { quoted } from "../../../base/display.js";
import { type JsonObject, pointerTo } from "../../../base/json-value.js";
import { areRelated, isAbsent, isEmpty } from "../definitions.js";
import type { Scope } from "../members.js";
import { readMembers } from "../members.js";
import { FEE_AMOUNTS, FEE_BASES, OTHER_FEE_MEMBERS, PAYERS_OF_NO_DOMAIN, RECORDER } from "../shapes.js";
import type { Parties } from "./parties.js";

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
