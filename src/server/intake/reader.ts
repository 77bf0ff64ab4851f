import type { StatusDocument } from "../../core/api/documents.js";
import type { Bundle } from "../../core/records/bundle.js";
import type { Kind, Visibility } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import { bundleFor, proofFor } from "../store/evidence.js";
import type { Filing } from "../store/filings.js";
import { Failure, notFound, unlessErased } from "./failure.js";
import { type Site, statusOfFiled, statusOfParked, urlOf } from "./status.js";

/** Names a record. With no kind, it may be of any. A holder is a caller who has shown the record. */
export interface Lookup {
  address: string;
  kind?: Kind;
  isHolder?: boolean;
}

export interface StoredFile {
  content: Uint8Array;
  visibility: Visibility;
}

/** Of a statement, nobody but a holder is told even that it exists. */
const isShownByAddress = ({ kind }: { kind: Kind }) => formatOf(kind).readBy !== "feed";

/** Finds what is on file, and applies the rules on who may read it. */
export class Reader {
  constructor(
    private readonly site: Site,
    private readonly batchSeconds: number,
  ) {}

  async status(lookup: Lookup): Promise<StatusDocument> {
    const { filings, parking } = this.site.store;
    const filed = await filings.byAddress(lookup.address);
    const parked = filed ? undefined : await parking.byAddress(lookup.address);
    if (parked) return statusOfParked(this.site, this.#ofKind(parked, lookup));
    // It may have gone from parked to filed between the two reads.
    const filing = this.#ofKind(filed ?? (await filings.byAddress(lookup.address)), lookup);
    return statusOfFiled(this.site, unlessErased(filing), { isHolder: false });
  }

  /** The caller must not pass on anything of a private record. */
  async filed(lookup: Lookup): Promise<Filing> {
    return unlessErased(await this.#onFile(this.site.store.filings.byAddress, lookup));
  }

  async #readable(lookup: Lookup): Promise<Filing> {
    const filing = await this.filed(lookup);
    if (filing.visibility !== "private" || lookup.isHolder) return filing;
    const why =
      "Its parties did not publish this record. A holder gets the bundle by sending the record in a POST to the bundle's URL.";
    throw new Failure(403, "private", why);
  }

  async bundle(lookup: Lookup, { pinned = false }): Promise<Bundle> {
    const { store } = this.site;
    const bundle = await bundleFor(store, await this.#readable(lookup), pinned ? store.pins : undefined);
    if (!bundle) throw this.#notYet("sealed");
    return bundle;
  }

  /** The record's own bytes, or with `sha256`, those of a file that it pins. */
  async file(lookup: Lookup, sha256?: string): Promise<StoredFile> {
    const { record, visibility } = await this.#readable(lookup);
    if (!sha256) return { content: record, visibility };
    const [file] = await this.site.store.pins.filesOf(lookup.address, sha256);
    if (!file) throw notFound("No file with this hash is held for this record.");
    return { content: file.content, visibility };
  }

  /** A proof holds only hashes, so anyone who knows the address may have it, even after an erasure. */
  async proof(lookup: Lookup): Promise<Uint8Array> {
    const { store } = this.site;
    const placement = await this.#onFile(store.filings.placementOf, lookup);
    // A record that was erased after the database was backed up never gets a place in the restored log.
    const proof = await proofFor(store, placement.index === null ? unlessErased(placement) : placement);
    if (!proof) throw this.#notYet("stamped");
    return proof;
  }

  /** The record with this address or signing hash, whichever kind it is, and whether it is filed or parked. */
  async locate(hash: string): Promise<{ path: string; isFiled: boolean } | undefined> {
    const { filings, parking } = this.site.store;
    const filed = (await filings.placementOf(hash)) ?? (await filings.byIdentity(hash));
    const found = filed ?? (await parking.byAddress(hash));
    if (!found || !isShownByAddress(found)) return undefined;
    return { path: `/${found.kind}/${found.address}`, isFiled: filed !== undefined };
  }

  /** A parked record has no files yet, but its sender must not be told that it never arrived. */
  async #onFile<Found extends { kind: Kind }>(
    find: (address: string) => Promise<Found | undefined>,
    lookup: Lookup,
  ): Promise<Found> {
    const found = await find(lookup.address);
    const parked = found ? undefined : await this.site.store.parking.byAddress(lookup.address);
    if (!parked || parked.endedAt) return this.#ofKind(found, lookup);
    const url = urlOf(this.site, parked.kind, parked.address);
    throw notFound(
      `The record was received, and is waiting for a party's key before it is filed. Its status is at ${url}`,
    );
  }

  #ofKind<Found extends { kind: Kind }>(
    found: Found | undefined,
    { address, kind, isHolder }: Lookup,
  ): Found {
    if (kind && !isShownByAddress({ kind }) && !isHolder)
      throw notFound(
        `A ${kind} has no address here. Only its parties can read it, at /party/{domain}/filings.`,
      );
    if (found && !isShownByAddress(found) && !isHolder)
      return this.#ofKind<Found>(undefined, { address, kind });
    if (found && (!kind || found.kind === kind)) return found;
    const elsewhere = found ? ` It is the address of ${urlOf(this.site, found.kind, address)}` : "";
    throw notFound(`No ${kind ?? "record"} with this address is on file.${elsewhere}`);
  }

  /** The wait that is advised is short, since the current batch may be about to close. */
  #notYet(step: "sealed" | "stamped"): Failure {
    const why = `The record is filed, but not ${step} yet.`;
    return new Failure(404, `not_${step}_yet`, why, Math.min(this.batchSeconds, 5));
  }
}
