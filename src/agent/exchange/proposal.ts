// What a party's `decide` is shown.
import { messageOf } from "../../core/base/display.js";
import { sha256Hex } from "../../core/base/platform.js";
import { isUnder } from "../../core/records/agreement/definitions.js";
import type { DraftV1_1, Role } from "../../core/records/agreement/read-draft.js";
import { wrappedTextOf } from "../../core/records/pins.js";
import type { Dialler } from "../../net/dialler.js";
import type { PartyContext } from "../context.js";
import { type Price, priceOf } from "../ledger/amounts.js";
import { MAX_FILE_BYTES, type Profile } from "../profile/profile.js";
import type { Deal } from "./deal.js";

/** The conduct record about the other party. Nothing here says that it is favourable, or true. */
export interface Conduct {
  /** The record, read as UTF-8. The other party chose it. */
  text: string;
  sha256: string;
  url: string;
  measured_by_domain: string;
  /** Whether its measurer is one of the two parties, as it is for a party with no history. */
  self_measured: boolean;
  /** Whether `url` is on the measurer's domain, and serves these bytes now. */
  measurer_serves_same_bytes: boolean;
  /** If it does not, why not. */
  why?: string;
}

/** A record that has passed every mechanical check, with all of its members. It is plain JSON. */
export interface Proposal extends Omit<DraftV1_1, "signature_entries"> {
  /** The proposer's domain, which publishes the key that signed. */
  counterparty: string;
  /** The role that this party would take. */
  role: Role;
  /** Null unless the terms have one fixed amount and no `fee_basis`. */
  price: Price | null;
  conduct: Conduct;
  /** The exact text that would be signed. */
  record: string;
}

/** Only `true` signs. A string declines, and is sent to the proposer as the reason. */
export type Decide = (proposal: Proposal) => boolean | string | Promise<boolean | string>;

export function proposalOf({ draft, own, other, text }: Deal, conduct: Conduct): Proposal {
  const { signature_entries: _, ...members } = draft;
  const price = priceOf(draft.terms) ?? null;
  // A copy, so that nothing that `decide` does to it changes the deal.
  return structuredClone({
    counterparty: other.domain,
    role: own.role,
    price,
    ...members,
    conduct,
    record: text,
  });
}

export async function checkConduct(
  party: PartyContext,
  other: Profile,
  signal: AbortSignal,
): Promise<Conduct> {
  const { conduct } = other;
  const why = await whyNotServed(conduct, party.dialler, signal);
  return {
    text: new TextDecoder().decode(conduct.bytes),
    sha256: conduct.sha256,
    url: conduct.url,
    measured_by_domain: conduct.measuredBy,
    self_measured: [party.profile, other].some(({ domain }) => isUnder(conduct.measuredBy, domain)),
    measurer_serves_same_bytes: why === undefined,
    ...(why && { why }),
  };
}

async function whyNotServed(
  { url, sha256, measuredBy }: Profile["conduct"],
  dialler: Dialler,
  signal: AbortSignal,
): Promise<string | undefined> {
  // Otherwise a party could name any measurer, and serve the "measurer's" copy itself.
  if (!isUnder(URL.parse(url)?.hostname ?? "", measuredBy))
    return `The URL is not on the domain of the measurer, ${measuredBy}.`;
  try {
    // A wrapper's JSON escapes can make it several times as long as the record in it.
    const { status, body } = await dialler.request(url, {
      limit: 4 * MAX_FILE_BYTES,
      seconds: 5,
      signal,
      redirects: { atMost: 3, sameOrigin: true },
    });
    if (status !== 200) return `The measurer's host answered ${status}.`;
    return [body, wrappedTextOf(body)].some((copy) => copy !== undefined && sha256Hex(copy) === sha256)
      ? undefined
      : "The measurer's URL serves other bytes.";
  } catch (error) {
    signal.throwIfAborted();
    return `Could not fetch the measurer's copy: ${messageOf(error)}.`;
  }
}
