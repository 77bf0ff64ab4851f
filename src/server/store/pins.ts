import pLimit from "p-limit";
import { fromHex } from "../../core/base/encoding.js";
import { grouped } from "../../core/base/grouped.js";
import { type Database, inTransaction, type Sql } from "./database.js";

/** Files are large, so only a few are moved at a time. That bounds the memory and the connections that they take. */
const FILES_AT_ONCE = 3;

export interface PinnedFile {
  sha256: string;
  content: Uint8Array;
}

/** Reads the files that records hold. */
export class Pins {
  readonly #limit = pLimit(FILES_AT_ONCE);

  constructor(private readonly sql: Sql) {}

  /** The hashes of the files that the record at an address holds. */
  readonly heldBy = grouped(async (addresses: string[]) => {
    const rows = await this.sql<{ address: string; sha256: string }[]>`
      select encode(f.address, 'hex') as address, encode(p.sha256, 'hex') as sha256
      from filings f join pins p on p.filing_id = f.id where f.address = any(${addresses.map(fromHex)}::bytea[])`;
    return addresses.map((address) => rows.filter((row) => row.address === address).map((row) => row.sha256));
  });

  /** All the files that a record holds, or only the one with this hash. */
  filesOf(address: string, sha256?: string): Promise<PinnedFile[]> {
    const { sql } = this;
    return this.#limit(
      () => sql<PinnedFile[]>`
        select encode(p.sha256, 'hex') as sha256, (select content from pinned_files where sha256 = p.sha256)
        from pins p where p.filing_id = (select id from filings where address = ${fromHex(address)})
          ${sha256 ? sql`and p.sha256 = ${fromHex(sha256)}` : sql``}
        order by p.sha256`,
    );
  }
}

interface Pin extends PinnedFile {
  address: string;
}

type PinOutcome = "added" | "already_held" | "not_on_file";

/** A commit then takes at most about 3 MiB of files. */
const weightOf = ({ content }: Pin) => Math.ceil(content.length / (24 * 1024));

export class PinWriter {
  /** Deals between the same parties pin the same files, so separate commits would queue for the same rows. */
  readonly #commit = grouped(
    (pins: Pin[]) => inTransaction(this.pool, (sql) => addPins(sql, pins)),
    weightOf,
  );

  constructor(private readonly pool: Database["sql"]) {}

  /** The caller has checked that the record pins this hash, and that the content matches it. */
  add(address: string, file: PinnedFile): Promise<PinOutcome> {
    return this.#commit({ ...file, address });
  }
}

async function addPins(sql: Sql, pins: Pin[]): Promise<PinOutcome[]> {
  // The lock keeps these records from being erased before the commit.
  const filings = await sql<{ id: number; address: string }[]>`
    select id, encode(address, 'hex') as address from filings
    where address = any(${pins.map(({ address }) => fromHex(address))}::bytea[]) and length(record) > 0
    order by id for share`;
  const ids = new Map(filings.map(({ id, address }) => [address, id]));
  const onFile = pins.filter(({ address }) => ids.has(address));
  const files = new Map(onFile.map(({ sha256, content }) => [sha256, content]));
  // The update changes nothing, but it locks the row, so that erasing another record cannot remove the file now.
  for (const [sha256, content] of [...files].sort(([a], [b]) => (a < b ? -1 : 1)))
    await sql`
      insert into pinned_files values (${fromHex(sha256)}, ${content})
      on conflict (sha256) do update set content = excluded.content where false`;
  const rows = await sql<{ name: string }[]>`
    insert into pins select * from unnest(
      ${onFile.map(({ address }) => ids.get(address) ?? 0)}::bigint[],
      ${onFile.map(({ sha256 }) => fromHex(sha256))}::bytea[],
      ${onFile.map(({ content }) => content.length)}::integer[])
    on conflict do nothing returning filing_id || ' ' || encode(sha256, 'hex') as name`;
  const added = new Set(rows.map(({ name }) => name));
  return pins.map(({ address, sha256 }) => {
    if (!ids.has(address)) return "not_on_file";
    return added.delete(`${ids.get(address)} ${sha256}`) ? "added" : "already_held";
  });
}
