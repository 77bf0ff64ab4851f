// The members that Chirograph adds to the format: an offer that ends, an amendment, and the hash of the disclosure.
// The rule book allows any value under these names, so a record that is already on file is never refused for one.

import { isJsonObject, type JsonObject } from "../../base/json-value.js";
import { sha256Hex } from "../../base/platform.js";
import { type Claim, slotOf } from "../format.js";
import type { Remarks } from "./remarks.js";
import type { Parties } from "./rules/parties.js";
import { ADDED_TERMS, ADDED_TO_RECORD, OFFER, readMembers } from "./shapes.js";

/** The parties' instruction to the recorder: file this by then, and only one record of this deal. */
export interface Offer {
  /** RFC 3339, in UTC. */
  file_by: string;
  /** The domain of the party that made the deal's first offer. */
  opened_by: string;
  /** Keeps the hashes of a private record from being guessed. */
  nonce: string;
}

/** Goes into `does_not_establish`, so that a reader who does not know `offer` is told too. */
export const OFFER_SENTENCE =
  "that this record stands, unless its recorder filed it by the time in offer.file_by";

/** The same order between the same two domains has the same id, whichever machine or ledger works it out. */
export const agreementIdOf = (orderId: string, openedBy: string, counterparty: string): string =>
  sha256Hex(JSON.stringify(["chirograph-order-v1", openedBy, counterparty, orderId])).slice(0, 32);

/** Those of the added members that are well formed. */
export interface AddedMembers {
  offer?: Offer;
  /** The `signing_sha256` of the agreement that this one replaces. */
  amends?: string;
  /** The `signing_sha256` of the agreement whose deal this one closes. */
  ends?: string;
  disclosureSha256?: string;
}

/** `faults` receives the refusals, which apply only to a new filing. */
export function readAddedMembers(record: JsonObject, parties: Parties, faults: Remarks): AddedMembers {
  const { offer: members, amends, ends } = readMembers(ADDED_TO_RECORD, record, "", faults);
  const terms = isJsonObject(record.terms) ? readMembers(ADDED_TERMS, record.terms, "/terms", faults) : {};
  const offer = members ? readOffer(members, parties, faults) : undefined;
  const disclosureSha256 = terms.disclosure_sha256 ?? undefined;
  if (amends && ends) {
    faults.refuse("bad_amendment", "/ends", "A record has either /amends or /ends; remove one of them.");
  } else if ((amends || ends) && !offer) {
    faults.refuse("bad_amendment", "/offer", "A record that amends or ends another needs a valid /offer.");
  } else {
    return { offer, disclosureSha256, amends: amends ?? undefined, ends: ends ?? undefined };
  }
  return { offer, disclosureSha256 };
}

function readOffer(members: JsonObject, parties: Parties, faults: Remarks): Offer | undefined {
  const { file_by, opened_by, nonce } = readMembers(OFFER, members, "/offer", faults);
  if (!file_by || !opened_by || !nonce) return undefined;
  if (parties.some(({ domain }) => domain === opened_by)) return { file_by, opened_by, nonce };
  faults.refuse(
    "bad_offer",
    "/offer/opened_by",
    "/offer/opened_by must be the domain of one of the parties.",
  );
  return undefined;
}

/** Both domains are in each slot, and both must sign, so nobody else can take a pair's slot. */
export function claimsOf(
  { offer, amends, ends }: AddedMembers,
  agreementId: string | undefined,
  domains: string[],
): Claim[] {
  const claims: Claim[] = [];
  const pair = domains.toSorted();
  const replaced = amends ?? ends;
  if (replaced) claims.push({ code: "already_replaced", slot: slotOf("successor", replaced, ...pair) });
  if (offer && agreementId)
    claims.push({ code: "agreement_id_used", slot: slotOf("deal", agreementId, offer.opened_by, ...pair) });
  return claims;
}
