import { InputError } from "../../core/base/errors.js";
import { V1_1 } from "../../core/records/agreement/canonical.js";
import type { KeySet } from "../../core/records/agreement/key-set.js";
import { type DraftV1_1, readDraft } from "../../core/records/agreement/read-draft.js";
import type { Profile } from "../profile/profile.js";

export type PartyEntry = DraftV1_1["parties"][number];

/** A record as one of its two parties sees it. */
export interface Deal {
  /** The signing hash, which is the same before and after each party signs. */
  id: string;
  text: string;
  draft: DraftV1_1;
  own: PartyEntry;
  other: PartyEntry;
}

/** Throws unless the text is a v1.1 record that follows the rules and names this party. */
export function readDeal(text: string, { domain }: Profile): Deal {
  const draft = readDraft(text);
  if (draft.schema !== V1_1)
    throw new InputError("wrong_version", `A party signs only records whose schema is ${V1_1}.`);
  const [first, second] = draft.parties;
  const [own, other] = first.domain === domain ? [first, second] : [second, first];
  if (own.domain !== domain) throw new InputError("mismatch", `${domain} is not a party to this record.`);
  return { id: draft.signing_sha256, text, draft, own, other };
}

export function requireRecorder({ draft }: Deal, { domain, recorders }: Profile): void {
  if (recorders.includes(draft.recorder.domain)) return;
  throw new InputError(
    "mismatch",
    `${domain} does not accept the recorder ${draft.recorder.domain}. It accepts: ${recorders.join(", ")}.`,
  );
}

/**
 * Throws unless the record pins exactly what this party serves. A party's entry holds its own key and card,
 * but the conduct record about it is in the other party's entry.
 */
export function requirePinsOf(profile: Profile, { draft }: Deal): void {
  const [first, second] = draft.parties;
  const [entry, { conduct_record: conduct }] =
    first.domain === profile.domain ? [first, second] : [second, first];
  const pins = [
    ["key_url", entry.key_url, profile.keyUrl],
    ["key", entry.public_key_ed25519_b64, profile.publicKey],
    ["agent card URL", entry.agent_card, profile.card.url],
    ["agent card", entry.agent_card_sha256, profile.card.sha256],
    ["conduct record", conduct.sha256, profile.conduct.sha256],
    ["conduct record URL", conduct.url, profile.conduct.url],
    ["measurer", conduct.measured_by_domain, profile.conduct.measuredBy],
  ];
  const [what] = pins.find(([, pinned, served]) => pinned !== served) ?? [];
  if (what)
    throw new InputError(
      "mismatch",
      `The ${what} in the record is not the one that ${profile.domain} publishes.`,
    );
}

export const keysOf = ({ draft }: Deal): KeySet =>
  Object.fromEntries(draft.parties.map((party) => [party.key_url, party.public_key_ed25519_b64]));

/** The hashes of both cards and both conduct records. */
export const pinsOf = ({ draft }: Deal): string[] =>
  draft.parties.flatMap((party) => [party.agent_card_sha256, party.conduct_record.sha256]);
