// The conditions of filing that a record's bytes and keys cannot settle: they depend on this service, and on what it holds.
import { keysLeadingTo } from "../../core/records/agreement/succession.js";
import { readFilingNote } from "../../core/records/filing-note.js";
import type { Keyring, Publisher, RecordFacts } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import type { ChainLink, Readers } from "../store/feeds.js";
import type { Store } from "../store/store.js";
import { STATEMENTS_PER_PARTY } from "./limits.js";
import { storedFacts } from "./status.js";

const REASONS = {
  offer_lapsed: "The time in offer.file_by has passed, so this record can never be filed. Make a new offer.",
  wrong_recorder: "The record names another recorder. File it at the service that recorder.domain names.",
  agreement_id_used:
    "Another record with this agreement_id, opened_by and pair of domains has been filed. Only one of them can stand.",
  already_replaced: "The agreement that this record amends or ends has already been replaced by another.",
  unknown_agreement: "This service holds no agreement whose signing_sha256 is the statement's agreement.",
  not_a_party: "by.domain is not one of the agreement's two parties.",
  wrong_key:
    "The statement's key is not the party's key in the agreement, and no chain of handovers that each old key signed leads to it.",
  broken_chain:
    "previous must be the address of this party's newest statement on the agreement, or null for its first.",
  unknown_seen: "seen must be the address of one of the other party's statements on the agreement, or null.",
  too_many_statements: `A party may file at most ${STATEMENTS_PER_PARTY} statements on one agreement.`,
};
export type ConditionCode = keyof typeof REASONS;

export const reasonFor = (code: ConditionCode) => ({ code, why: REASONS[code] });

/** What an offer fails whatever its keys. The insert checks the deadline again, by the database's clock. */
export function offerRefusals(
  { fileBy, recorder }: RecordFacts,
  now: Date,
  ownDomain?: string,
): ConditionCode[] {
  const codes: ConditionCode[] = [];
  if (recorder && ownDomain && recorder !== ownDomain) codes.push("wrong_recorder");
  if (fileBy && now > new Date(fileBy)) codes.push("offer_lapsed");
  return codes;
}

export function readersOf(publishers: Publisher[], keys: { url: string; publicKey: string }[]): Readers {
  return Object.fromEntries(
    publishers.map(({ domain, keyUrl }) => [domain, keys.find(({ url }) => url === keyUrl)?.publicKey ?? ""]),
  );
}

/**
 * Finds a statement's place in its author's chain, and who may read it. The caller has checked its signature against
 * `served`. That nothing else follows `previous` is left to the statement's claim.
 */
export async function placeStatement(
  { filings, feeds }: Store,
  { agreement: identity, previous, seen }: NonNullable<RecordFacts["about"]>,
  [by]: Publisher[],
  served: Keyring,
): Promise<{ link: ChainLink; readers: Readers } | ConditionCode> {
  const agreement = await filings.byIdentity(identity);
  if (!agreement || agreement.erasedAt || formatOf(agreement.kind).readBy !== "address_or_feed")
    return "unknown_agreement";
  const { publishers } = await storedFacts(agreement);
  const author = publishers.findIndex(({ domain }) => domain === by?.domain);
  const key = by && served.get(by.keyUrl)?.[0];
  if (!key || author < 0) return "not_a_party";
  const noted = readFilingNote(agreement.note).keys.map(({ url, public_key }) => ({
    url,
    publicKey: public_key,
  }));
  const readers = readersOf(publishers, noted);
  if (!(await keysLeadingTo(key, by.domain)).includes(readers[by.domain] ?? "")) return "wrong_key";

  const agreementId = agreement.id;
  const [own, other] = await Promise.all(
    [previous, seen].map((address) => (address ? feeds.linkOf(address) : undefined)),
  );
  if (previous && (own?.agreementId !== agreementId || own.author !== author)) return "broken_chain";
  if (seen && (other?.agreementId !== agreementId || other.author === author)) return "unknown_seen";
  const number = (own?.number ?? 0) + 1;
  if (number > STATEMENTS_PER_PARTY) return "too_many_statements";
  return { link: { agreementId, author, number }, readers: { ...readers, [by.domain]: key.publicKey } };
}
