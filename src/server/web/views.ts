// What the pages show, read from the store.
import type { Listing, StatusDocument } from "../../core/api/documents.js";
import { fromUtf8 } from "../../core/base/encoding.js";
import { readJson } from "../../core/base/json.js";
import { parseCheckpoint } from "../../core/log/checkpoint.js";
import { formatOf } from "../../core/records/kinds.js";
import { anchorOf } from "../store/batches.js";
import { sealOf } from "../store/evidence.js";
import type { Store } from "../store/store.js";
import type { ListingView } from "./listing.js";
import type { RecordView } from "./record.js";
import { readStoredRecord } from "./stored-record.js";
import type { Version } from "./versions.js";

/** Of each relation. Every one is read and hashed, and an issuer can file any number. */
const MAX_VERSIONS_SHOWN = 10;

export async function listingView(store: Store, { agreements, next }: Listing): Promise<ListingView> {
  const records = await Promise.all(
    agreements.map(async (row) => {
      const filing = await store.filings.byAddress(row.canonical_sha256);
      if (!filing) return [];
      const batch = filing.batchSize === null ? undefined : await store.batches.bySize(filing.batchSize);
      const description = formatOf(filing.kind).describe(readJson(filing.record));
      const isSimulated = (batch && anchorOf(batch))?.network === "regtest";
      return { ...row, kind: filing.kind, description, isSimulated };
    }),
  );
  return { records: records.flat(), next };
}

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

export async function recordView(
  store: Store,
  status: RecordView["status"],
): Promise<Omit<RecordView, "root" | "isSimulated">> {
  const { kind, record_canonical: text } = status;
  const [otherVersions, logKey, cosigners] = await Promise.all([
    otherVersionsOf(store, status),
    logKeyOf(store, status),
    cosignersOf(store, status),
  ]);
  return {
    status,
    record: text === undefined ? undefined : readStoredRecord(kind, text),
    otherVersions,
    logKey,
    cosigners,
  };
}
