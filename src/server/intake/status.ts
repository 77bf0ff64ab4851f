// The status document, for a record that is new, on file or parked.

import type { StatusDocument } from "../../core/api/documents.js";
import { fromUtf8 } from "../../core/base/encoding.js";
import { readJson } from "../../core/base/json.js";
import { memoize } from "../../core/base/memoize.js";
import { blockOf, parseHeader } from "../../core/ots/block-header.js";
import { readFilingNote } from "../../core/records/filing-note.js";
import type { Kind, RecordFacts } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import { anchorOf, type Batch, calendarsOf } from "../store/batches.js";
import { sealOf } from "../store/evidence.js";
import type { Filing } from "../store/filings.js";
import { PARKING, type Parked } from "../store/parking.js";
import type { Store } from "../store/store.js";
import type { CheckedJudgement } from "./check.js";
import type { Checker } from "./checker.js";
import type { Outcome } from "./intake.js";

/** Where the records are kept, the URL under which they are served, and what checks them. */
export interface Site {
  store: Store;
  publicUrl: string;
  recorderDomain: string;
  checker: Checker;
}

export const urlOf = ({ publicUrl }: Site, kind: Kind, address: string): string =>
  `${publicUrl}/${kind}/${address}`;

function unsealedStatus(site: Site, kind: Kind, address: string, filedAt: string): StatusDocument {
  const url = urlOf(site, kind, address);
  const links = { record: `${url}.json`, ots: `${url}.json.ots`, bundle: `${url}.bundle.json` };
  return {
    canonical_sha256: address,
    kind,
    url,
    status: "pending_anchor",
    filed_at: filedAt,
    log: null,
    calendars: [],
    bitcoin: null,
    links,
  };
}

async function contentOf(
  { store }: Site,
  facts: RecordFacts,
  { report, state }: CheckedJudgement,
  held: string[],
) {
  // Both parties may pin the same file.
  const pins = new Map(
    facts.pins.map(({ sha256, what }) => [sha256 + what, { sha256, what, held: held.includes(sha256) }]),
  );
  const content = { report: report(), record_canonical: fromUtf8(facts.record), pinned: [...pins.values()] };
  if (!facts.version) return content;
  const { supersededBy, conflictsWith } = await store.filings.relativesOf(facts.address);
  return { ...content, state, superseded_by: supersededBy, conflicts_with: conflictsWith };
}

export const statusOfNew = async (
  site: Site,
  { facts, filedAt, judgement }: Outcome & { result: "filed" },
): Promise<StatusDocument> =>
  Object.assign(
    unsealedStatus(site, facts.kind, facts.address, filedAt),
    await contentOf(site, facts, judgement, []),
  );

/** Reports are not stored: they follow from the record and its filing note. */
export async function statusOfFiled(
  site: Site,
  filing: Filing,
  { isHolder }: { isHolder: boolean },
): Promise<StatusDocument> {
  const { kind, address } = filing;
  const note = readFilingNote(filing.note);
  const status = {
    ...unsealedStatus(site, kind, address, note.filed_at),
    ...(await progressOf(site.store, filing)),
  };
  if (filing.visibility === "private" && !isHolder) return status;
  const [{ facts, judgement }, held] = await Promise.all([
    site.checker.asFiled(filing.record, note, site.recorderDomain),
    site.store.pins.heldBy(address),
  ]);
  if (!facts) throw unreadable(address);
  return { ...status, ...(await contentOf(site, facts, judgement, held)) };
}

const unreadable = (address: string) =>
  new Error(`The stored record ${address} cannot be read; run chirograph check.`);

/** A record's pinned files come one request after another, so the latest records are not read again. */
export const storedFacts = memoize(
  async ({ kind, address, record }: Filing): Promise<RecordFacts> => {
    const { facts } = formatOf(kind).read(readJson(record), {});
    if (!facts) throw unreadable(address);
    return facts;
  },
  { key: ({ address }) => address, max: 256 },
);

/** The members that change as a filing is sealed, stamped and anchored. */
export async function progressOf(store: Store, filing: Filing): Promise<Partial<StatusDocument>> {
  const seal = await sealOf(store, filing);
  return seal
    ? { log: { index: seal.index, size: seal.size }, ...(seal.batch && anchoringOf(seal.batch)) }
    : {};
}

export function anchoringOf(
  batch: Batch,
): Required<Pick<StatusDocument, "status" | "calendars" | "bitcoin">> {
  const anchor = anchorOf(batch);
  return {
    status: anchor ? "anchored" : "pending_anchor",
    calendars: calendarsOf(batch),
    bitcoin: anchor ? blockOf(anchor.network, anchor.height, parseHeader(anchor.header)) : null,
  };
}

/** Codes and times only: nothing in a parked record has been tied to its parties. */
export function statusOfParked(
  site: Site,
  { kind, address, status, parkedAt, dueAt, endedAt, codes, duplicateOf }: Parked,
): StatusDocument {
  const expiresAt = new Date(parkedAt.getTime() + PARKING.hours * 3_600_000);
  return {
    canonical_sha256: address,
    kind,
    url: urlOf(site, kind, address),
    status,
    codes,
    parked_at: parkedAt.toISOString(),
    ...(endedAt
      ? { ended_at: endedAt.toISOString() }
      : { next_try_at: dueAt.toISOString(), expires_at: expiresAt.toISOString() }),
    ...(duplicateOf && { duplicate_of: duplicateOf }),
  };
}
