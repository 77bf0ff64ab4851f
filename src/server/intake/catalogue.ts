// What anyone may read with no address in hand: the listings, the log's own files, and what the pages show.

import type { ErasureList, Listing, StatusDocument } from "../../core/api/documents.js";
import { fromUtf8 } from "../../core/base/encoding.js";
import { readJson } from "../../core/base/json.js";
import { pinnedWalks } from "../../core/conduct/walk.js";
import { parseCheckpoint } from "../../core/log/checkpoint.js";
import { encodeTile, parseTilePath, tileAt } from "../../core/log/tiles.js";
import { domainOf } from "../../core/records/agreement/definitions.js";
import type { RecordFacts } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import type { Sealer } from "../jobs/sealer.js";
import { anchorOf } from "../store/batches.js";
import type { Tombstone } from "../store/erasures.js";
import { sealOf } from "../store/evidence.js";
import type { Store } from "../store/store.js";
import type { HomeView } from "../web/home.js";
import type { ListingView } from "../web/listing.js";
import type { Version } from "../web/record.js";
import { type RecordView, readStoredRecord } from "../web/record.js";
import { badRequest, notFound } from "./failure.js";
import { anchoringOf, type Site, urlOf } from "./status.js";

const PAGE_SIZE = 50;
const ERASURES_PER_PAGE = 1000;
const ROWS_ON_HOME = 8;
const MAX_SUBDOMAINS_SHOWN = 20;
/** Of each relation. Every one is read and hashed, and an issuer can file any number. */
const MAX_VERSIONS_SHOWN = 10;

interface ListQuery {
  domain?: string;
  cursor?: string;
}

export class Catalogue {
  readonly #store: Store;

  constructor(
    private readonly site: Site,
    private readonly sealer: Sealer,
  ) {
    this.#store = site.store;
  }

  /** Public agreements, newest first. */
  async list(query: ListQuery, limit = PAGE_SIZE): Promise<Listing> {
    const domain = query.domain ? domainOf(query.domain) : undefined;
    if (query.domain && !domain) throw badRequest("domain must be a domain name, such as shop.example.");
    const rows = await this.#store.filings.listPublic({
      domain,
      before: cursorIn(query.cursor),
      limit: limit + 1,
    });
    return {
      agreements: rows.slice(0, limit).map(({ address, filedAt, parties, anchored }) => ({
        canonical_sha256: address,
        url: urlOf(this.site, "agreement", address),
        status: anchored ? "anchored" : "pending_anchor",
        filed_at: filedAt.toISOString(),
        parties,
      })),
      next: rows.length > limit ? String(rows[limit - 1]?.id) : null,
    };
  }

  /** The names under this domain that are a party to a public agreement. */
  subdomainsOf(domain: string): Promise<string[]> {
    return this.#store.filings.publicSubdomainsOf(domain, MAX_SUBDOMAINS_SHOWN);
  }

  async erasures(cursor: string | undefined): Promise<ErasureList> {
    const rows = await this.#store.erasures.list({ after: cursorIn(cursor), limit: ERASURES_PER_PAGE + 1 });
    const page = rows.slice(0, ERASURES_PER_PAGE);
    return erasureList(page, rows.length > page.length ? String(page.at(-1)?.index) : null);
  }

  async logKey(): Promise<string> {
    return (await this.#store.keys.current()).text;
  }

  logKeys() {
    return this.#store.keys.document();
  }

  async checkpoint(): Promise<string> {
    return (await this.#store.cosignatures.newest()) ?? this.sealer.signEmptyLog();
  }

  async witnessedCheckpoint(): Promise<string> {
    const checkpoint = await this.#store.cosignatures.newestWithQuorum();
    if (!checkpoint) throw notFound("No checkpoint of this log has been cosigned by a quorum of witnesses.");
    return checkpoint;
  }

  async tile(path: string): Promise<Uint8Array> {
    const { log } = this.#store;
    const tile = parseTilePath(path);
    if (!tile || tile.width > tileAt(tile.level, tile.index, (await log.progress()).sealed).width)
      throw notFound("The log has no such tile.");
    return encodeTile(tile, await log.tile(tile));
  }

  async homeView(): Promise<Pick<HomeView, "logSize" | "batches" | "listing">> {
    const [batches, listing, { sealed }] = await Promise.all([
      this.#store.batches.latest(ROWS_ON_HOME),
      this.listingView({}, ROWS_ON_HOME),
      this.#store.log.progress(),
    ]);
    return {
      logSize: sealed,
      batches: batches.map((batch) => ({ ...batch, ...anchoringOf(batch) })),
      listing,
    };
  }

  async listingView(query: ListQuery, limit?: number): Promise<ListingView> {
    const { filings, batches } = this.#store;
    const { agreements, next } = await this.list(query, limit);
    const records = await Promise.all(
      agreements.map(async (row) => {
        const filing = await filings.byAddress(row.canonical_sha256);
        if (!filing) return [];
        const batch = filing.batchSize === null ? undefined : await batches.bySize(filing.batchSize);
        const description = formatOf(filing.kind).describe(readJson(filing.record));
        const isSimulated = (batch && anchorOf(batch))?.network === "regtest";
        return { ...row, kind: filing.kind, description, isSimulated };
      }),
    );
    return { records: records.flat(), next };
  }

  /** `status` has been through the read rules, and nothing is added to it that they would withhold. */
  async recordView(status: RecordView["status"]): Promise<Omit<RecordView, "root" | "isSimulated">> {
    const store = this.#store;
    const { kind, record_canonical: text } = status;
    const [otherVersions, logKey, cosigners] = await Promise.all([
      otherVersionsOf(store, status),
      logKeyOf(store, status),
      cosignersOf(store, status),
    ]);
    const record = text === undefined ? undefined : readStoredRecord(kind, text);
    const walks = record ? await walksOf(store, record.facts) : [];
    return { status, record, otherVersions, logKey, cosigners, walks };
  }
}

function cursorIn(text: string | undefined): number | undefined {
  if (text && !/^[0-9]{1,15}$/.test(text))
    throw badRequest("cursor must be the next member of an earlier page.");
  return text ? Number(text) : undefined;
}

export const erasureList = (tombstones: Tombstone[], next: string | null = null): ErasureList => ({
  erasures: tombstones.map(({ index, kind, erasedAt, reason }) => ({
    index,
    kind,
    erased_at: erasedAt.toISOString(),
    reason,
  })),
  next,
});

async function otherVersionsOf(store: Store, status: StatusDocument): Promise<Version[]> {
  const { superseded_by = [], conflicts_with = [] } = status;
  const addresses = [superseded_by, conflicts_with].flatMap((some) => some.slice(0, MAX_VERSIONS_SHOWN));
  return Promise.all(
    addresses.map(async (address) => {
      const filing = await store.filings.byAddress(address);
      const { supersededBy, conflictsWith } = await store.filings.relativesOf(address);
      return {
        address,
        record: filing && readStoredRecord(filing.kind, filing.record),
        isSuperseded: supersededBy.length > 0,
        isContradicted: conflictsWith.length > 0,
      };
    }),
  );
}

async function walksOf(store: Store, facts: RecordFacts): Promise<RecordView["walks"]> {
  const files = await store.pins.filesOf(facts.address);
  return pinnedWalks(facts, (hash) => files.find(({ sha256 }) => sha256 === hash)?.content);
}

/** After the log's key is replaced, an older record's bundle still needs the older key. */
async function logKeyOf(store: Store, { log }: StatusDocument): Promise<string> {
  const seal = log && (await sealOf(store, { index: log.index, batchSize: log.size }));
  const key = seal ? store.keys.signerOf(parseCheckpoint(fromUtf8(seal.checkpoint))) : store.keys.current();
  return (await key).text;
}

/** The witness job checked each line before it stored it. A cosignature starts with its time (C2SP tlog-cosignature). */
async function cosignersOf(store: Store, { log }: StatusDocument): Promise<RecordView["cosigners"]> {
  const note = log && (await store.cosignatures.covering(log.index));
  const [_logsOwn, ...lines] = note ? parseCheckpoint(note).signatures : [];
  return lines.map(({ name, signature }) => ({
    name,
    at: new Date(Number(Buffer.from(signature).readBigUInt64BE()) * 1000),
  }));
}
