import { fromHex } from "../../core/base/encoding.js";
import type { Sql } from "./database.js";

/** What anyone may know of an erasure. The record's hash is left out, since an unlisted record's is a secret. */
export interface Tombstone {
  index: number;
  kind: string;
  erasedAt: Date;
  reason: string;
}

export interface Erasure {
  address: string;
  /** What the record has in common with itself in another signature order. */
  identity?: string;
  kind?: string;
  erasedAt: Date;
  reason: string;
}

export class Erasures {
  constructor(private readonly sql: Sql) {}

  /**
   * By log index. A record that was erased before it was sealed appears once it has an index. Statements are
   * left out, since only their parties may know of them.
   */
  list({ after = -1, limit }: { after?: number; limit: number }): Promise<Tombstone[]> {
    return this.sql<Tombstone[]>`
      select e.index, (select kind from filings where id = filing_id), erased_at, reason
      from erasures, lateral (select index from log_entries where filing_id = erasures.filing_id limit 1) as e
      where e.index > ${after} and not exists (select from statements where filing_id = erasures.filing_id)
      order by e.index limit ${limit}`;
  }

  /** `index` is null until a checkpoint covers the record. */
  all(): Promise<(Erasure & { index: number | null })[]> {
    return this.sql`
      select encode(address, 'hex') as address, encode(identity, 'hex') as identity, kind, erased_at, reason,
        (select index from log_entries where filing_id = erasures.filing_id and index < (select max(size) from checkpoints))
      from erasures, lateral (select address, identity, kind from filings where id = filing_id limit 1) as f
      order by erased_at, filing_id`;
  }

  /** Whether the record waits for a key, and is not on file. */
  async isOnlyParked(address: string): Promise<boolean> {
    const rows = await this.sql`
      select from parked where address = ${fromHex(address)} and status = 'waiting_for_key'
        and not exists (select from filings where address = parked.address)`;
    return rows.length > 0;
  }

  /** Must run in a transaction. False if the record is not on file, or is erased already. */
  async add({ address, identity, erasedAt, reason }: Erasure): Promise<boolean> {
    await this.sql`delete from parked where address = ${fromHex(address)}`;
    // A trigger on this table blanks the filing.
    const [erased] = await this.sql<{ filingId: number }[]>`
      insert into erasures (filing_id, note_hash, erased_at, reason)
      select id, sha256(note), ${erasedAt}, ${reason} from filings
      where id = coalesce((select id from filings where address = ${fromHex(address)}),
        (select id from filings where identity = ${identity ? fromHex(identity) : null}))
      on conflict do nothing returning filing_id`;
    if (!erased) return false;
    await this.#removeFiles(erased.filingId);
    // A subscription's URL names a party. Its deliveries go with it.
    await this.sql`delete from subscriptions where filing_id = ${erased.filingId}`;
    return true;
  }

  /**
   * For an erasure that is newer than this database, which may never have held the record. It then gets a blank
   * filing outside the log, so that it is refused as any erased record is. Only a receipt is its own identity.
   */
  async addEvenIfAbsent(erasure: Erasure): Promise<boolean> {
    const { address, identity, erasedAt, kind = identity === address ? "receipt" : "agreement" } = erasure;
    await this.sql`
      insert into filings (filed_at, address, identity, kind, visibility, note, record)
      values (${erasedAt}, ${fromHex(address)}, ${fromHex(identity ?? address)}, ${kind}, 'unlisted', '', '')
      on conflict do nothing`;
    return this.add(erasure);
  }

  async #removeFiles(filingId: number): Promise<void> {
    const pins = await this.sql<{ sha256: Uint8Array }[]>`
      delete from pins where filing_id = ${filingId} returning sha256`;
    const files = this.sql`sha256 = any(${pins.map(({ sha256 }) => sha256)}::bytea[])`;
    // Locked first, so that the next statement sees a pin that another record is adding just now.
    await this.sql`select from pinned_files where ${files} order by sha256 for update`;
    await this.sql`
      delete from pinned_files where ${files} and not exists (select from pins where sha256 = pinned_files.sha256)`;
  }
}
