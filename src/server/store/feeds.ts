// What each party may learn of the filings that name it, and how statements hang together.
import { fromHex } from "../../core/base/encoding.js";
import { grouped } from "../../core/base/grouped.js";
import type { Kind } from "../../core/records/format.js";
import type { Sql } from "./database.js";

/** From the domain of each party to a filing, to its key in that filing. */
export type Readers = Record<string, string>;

/** Where a statement stands: a row of the table `statements`. */
export interface ChainLink {
  agreementId: number;
  author: number;
  number: number;
}

export interface FeedRow {
  index: number;
  /** The log's entry, in hex. */
  entry: string;
  publicKey: string;
  address: string;
  kind: Kind;
  filedAt: Date;
  recordBytes: number;
  pinnedBytes: number;
}

export class Feeds {
  constructor(private readonly sql: Sql) {}

  /** Every offer that had to be filed before the time that this gives is committed by now, or never will be. A halted store cannot know that, and rejects. */
  readonly advanceCutoff = grouped<void, Date>(async (calls) => {
    const [{ cutoff }] = await this.sql<[{ cutoff: Date }]>`
      select advance_offer_cutoff() as cutoff from require_newest()`;
    return calls.map(() => cutoff);
  });

  /** The party's entries between two indexes, which are both left out. */
  entries(
    domain: string,
    { after, before, limit }: Record<"after" | "before" | "limit", number>,
  ): Promise<FeedRow[]> {
    return this.sql<FeedRow[]>`
      select index, encode(e.entry, 'hex') as entry, public_key, encode(f.address, 'hex') as address, f.kind, f.filed_at,
        octet_length(f.record) as record_bytes,
        (select coalesce(sum(size), 0) from pins where filing_id = f.id) as pinned_bytes
      from (select index, public_key from feeds where domain = ${domain} and index > ${after} and index < ${before}
          order by index limit ${limit}) as page,
        lateral (select entry, filing_id from log_entries where index = page.index limit 1) as e,
        lateral (select * from filings where id = e.filing_id limit 1) as f
      order by index`;
  }

  /** Of the party's filings that a checkpoint of this size does not cover: when the first was filed, and the last one. */
  async unsealed(domain: string, size: number): Promise<{ since: Date; lastAddress: string } | undefined> {
    const [row] = await this.sql<{ since: Date; lastAddress: string }[]>`
      select min(filed_at) over () as since, encode(address, 'hex') as last_address
      from (
        select filing_id from unsealed where readers -> ${domain}::text is not null
        union all select filing_id from feeds join log_entries using (index) where domain = ${domain} and index >= ${size}
      ) as waiting, lateral (select filed_at, address from filings where id = filing_id limit 1) as f
      order by filing_id desc limit 1`;
    return row;
  }

  /** In hex. Undefined if the log is shorter. */
  async entryAt(index: number): Promise<string | undefined> {
    const [row] = await this.sql<{ entry: string }[]>`
      select encode(entry, 'hex') as entry from log_entries where index = ${index}`;
    return row?.entry;
  }

  /** Undefined unless a statement with this address has been filed. It may have been erased since. */
  async linkOf(address: string): Promise<ChainLink | undefined> {
    const [link] = await this.sql<ChainLink[]>`
      select agreement_id, author, number from statements
      where filing_id = (select id from filings where address = ${fromHex(address)})`;
    return link;
  }
}
