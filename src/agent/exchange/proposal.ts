// What a party's `decide` is shown, and what it may answer.
import { sha256Hex } from "../../core/base/platform.js";
import { differencesBetween } from "../../core/records/agreement/canonical.js";
import type { DraftV1_1, Role } from "../../core/records/agreement/read-draft.js";
import type { PartyContext } from "../context.js";
import { findDeal } from "../deal.js";
import { type Price, priceOf } from "../ledger/amounts.js";
import { type DealEntry, idOf, offerIn, offersThatAre } from "../ledger/entry.js";
import type { Conduct } from "../profile/conduct.js";
import { disclosureOf, type OwnRecord, readStored, replacedBy } from "./record.js";
import type { Terms } from "./request.js";

/** One member that an amendment or a counter-offer changes. It is null on the side that lacks it. */
export interface Change {
  pointer: string;
  before: unknown;
  after: unknown;
}

/** A record that has passed every mechanical check, with all of its members. It is plain JSON. */
export interface Offered extends Omit<DraftV1_1, "signature_entries"> {
  /** The id of the deal that it belongs to. */
  deal: string;
  /** The proposer's domain, which publishes the key that signed. */
  counterparty: string;
  /** The role that this party would take. */
  role: Role;
  /** Null unless the terms have one fixed amount and no `fee_basis`. */
  price: Price | null;
  /** What differs from the agreement that it amends or ends, or else from this party's last offer in the deal. */
  changes: Change[] | null;
  /** The file that `terms.disclosure_sha256` pins, read as UTF-8. */
  disclosure: { text: string; sha256: string } | null;
  /** The exact text that would be signed. */
  record: string;
}

export interface Proposal extends Offered {
  conduct: Conduct;
}

/**
 * Only `true` signs. A string declines, and is sent as the reason. `counter` declines and offers other terms, which
 * keep the proposal's `what`, `disclosure_url` and price unless they give their own. `defer` leaves it to a person.
 */
export type Decision = boolean | string | { counter: Partial<Terms>; reason?: string } | { defer: true };

export type Decide = (proposal: Proposal) => Decision | Promise<Decision>;

export const proposalOf = (
  record: OwnRecord,
  entry: DealEntry,
  conduct: Conduct,
  disclosure: Uint8Array | undefined,
): Proposal => ({ ...offeredIn(record, entry, disclosure), conduct: structuredClone(conduct) });

/** Whoever decides later sees what `decide` saw, above all the pinned page, which need not be the one at its URL. */
export async function awaitingDecision(party: PartyContext, name: string): Promise<Offered[]> {
  const entry = await findDeal(party, name);
  const records = offersThatAre(entry, "awaiting_decision").map(({ record }) =>
    readStored(record, party.domain),
  );
  return Promise.all(
    records.map(async (record) => offeredIn(record, entry, await disclosureOf(party.ledger, record))),
  );
}

function offeredIn(record: OwnRecord, entry: DealEntry, disclosure: Uint8Array | undefined): Offered {
  const { draft, own, other, text } = record;
  const { signature_entries: _, ...members } = draft;
  const before = offerIn(entry, replacedBy(record)) ?? entry.offers.findLast(({ by }) => by === own.domain);
  // A copy, so that nothing that `decide` does to it changes the record.
  return structuredClone({
    deal: idOf(entry),
    counterparty: other.domain,
    role: own.role,
    price: priceOf(draft.terms) ?? null,
    ...members,
    changes: before ? changesBetween(readStored(before.record, own.domain), record) : null,
    disclosure: disclosure
      ? { text: new TextDecoder().decode(disclosure), sha256: sha256Hex(disclosure) }
      : null,
    record: text,
  });
}

/** The cards and walks in the parties' entries are renewed every week, and the roles show in the terms too. */
export const changedMembers = (changes: Change[]): string[] =>
  changes.map(({ pointer }) => pointer).filter((pointer) => !pointer.startsWith("/parties/"));

/** Each record has its own, so they are no change to the deal. */
const BOOKKEEPING = ["agreed_at", "agreement_id", "offer", "amends", "ends", "lower_bound", "signatures"];

function changesBetween(before: OwnRecord, after: OwnRecord): Change[] {
  const comparable = ({ text, draft }: OwnRecord) => {
    const members = JSON.parse(text);
    for (const name of BOOKKEEPING) delete members[name];
    // By domain, since whoever drafts a record puts itself first.
    const parties = Object.fromEntries(
      draft.parties.map(({ domain }, index) => [domain, members.parties[index]]),
    );
    return { ...members, parties };
  };
  return differencesBetween(comparable(before), comparable(after)).map(({ pointer, expected, found }) => ({
    pointer,
    before: expected ?? null,
    after: found ?? null,
  }));
}
