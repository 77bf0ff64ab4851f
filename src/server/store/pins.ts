import pLimit from "p-limit";
import { fromHex } from "../../core/base/encoding.js";
import { type Database, inTransaction, type Sql } from "./database.js";
import { lockFiling } from "./filings.js";
import { grouped } from "./grouped.js";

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

export class PinWriter {
  readonly #limit = pLimit(FILES_AT_ONCE);

  constructor(private readonly pool: Database["sql"]) {}

  /** The caller has checked that the record pins this hash, and that the content matches it. */
  add(address: string, file: PinnedFile) {
    return this.#limit(() => inTransaction(this.pool, (sql) => addPin(sql, address, file)));
  }
}

async function addPin(
  sql: Sql,
  address: string,
  { sha256, content }: PinnedFile,
): Promise<"added" | "already_held" | "not_on_file"> {
  const filingId = await lockFiling(sql, address);
  if (filingId === undefined) return "not_on_file";
  const held = await sql`select from pins where filing_id = ${filingId} and sha256 = ${fromHex(sha256)}`;
  if (held.length > 0) return "already_held";
  // The update changes nothing, but it locks the row, so that erasing another record cannot remove the file now.
  await sql`
    with file as (
      insert into pinned_files values (${fromHex(sha256)}, ${content})
      on conflict (sha256) do update set content = excluded.content where false
    )
    insert into pins values (${filingId}, ${fromHex(sha256)}, ${content.length})`;
  return "added";
}
