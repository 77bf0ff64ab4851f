import { LRUCache } from "lru-cache";
import { fromUtf8, toUtf8 } from "../../core/base/encoding.js";
import { type Checkpoint, parseCheckpoint } from "../../core/log/checkpoint.js";
import { LogFault, positionsIn, TILE_HEIGHT, TILE_WIDTH, type TileReader } from "../../core/log/tiles.js";
import { HASH_BYTES, leafHash, type NodePosition, type NodeSource } from "../../core/log/tree.js";
import type { Sql } from "./database.js";
import { grouped } from "./grouped.js";

export interface EntryRow {
  index: number;
  entry: Uint8Array;
  nodes: Uint8Array;
}

export interface Unsealed {
  filingId: number;
  entry: Uint8Array;
}

/** A node is stored with the last leaf beneath it, which completes it. */
const rowOf = ({ level, index }: NodePosition) => (index + 1) * 2 ** level - 1;

export class Log {
  constructor(private readonly sql: Sql) {}

  async key(): Promise<string | undefined> {
    const [row] = await this.sql<{ logKey: string }[]>`select log_key from log_identity`;
    return row?.logKey;
  }

  /** The first process to arrive names the log. */
  async nameOnce(logKey: string): Promise<void> {
    await this.sql`insert into log_identity (log_key) values (${logKey}) on conflict do nothing`;
  }

  async latestCheckpoint(): Promise<Checkpoint | undefined> {
    const [row] = await this.sql<
      { checkpoint: Uint8Array }[]
    >`select checkpoint from batches order by size desc limit 1`;
    return row && parseCheckpoint(fromUtf8(row.checkpoint));
  }

  /** Entries past `sealed` have their place, but no checkpoint yet, and are shown to nobody. */
  async progress(): Promise<{
    entries: number;
    sealed: number;
    secondsSinceSeal: number | null;
    lastUnsealedId: number | null;
  }> {
    const [row] = await this.sql<[Awaited<ReturnType<Log["progress"]>>]>`
      select coalesce((select max(index) + 1 from log_entries), 0) as entries,
        coalesce((select max(size) from batches), 0) as sealed,
        (select extract(epoch from clock_timestamp() - sealed_at)::float8 from batches order by size desc limit 1) as seconds_since_seal,
        (select max(filing_id) from unsealed) as last_unsealed_id`;
    return row;
  }

  unsealed(afterId: number, lastId: number, limit: number): Promise<Unsealed[]> {
    return this.sql<Unsealed[]>`
      select filing_id, entry from unsealed where filing_id > ${afterId} and filing_id <= ${lastId}
      order by filing_id limit ${limit}`;
  }

  /** Moves filings from the queue into the tree. */
  async append(rows: (Unsealed & EntryRow)[]): Promise<void> {
    const ids = rows.map(({ filingId }) => filingId);
    await this.sql`
      with dequeued as (delete from unsealed where filing_id = any(${ids}::bigint[]))
      insert into log_entries (index, filing_id, entry, nodes) select * from unnest(
        ${rows.map(({ index }) => index)}::bigint[], ${ids}::bigint[],
        ${rows.map(({ entry }) => entry)}::bytea[], ${rows.map(({ nodes }) => nodes)}::bytea[])`;
  }

  async addBatch(firstIndex: number, size: number, checkpoint: string): Promise<void> {
    await this.sql`
      with batch as (
        insert into batches (size, first_index, sealed_at, checkpoint)
        values (${size}, ${firstIndex}, clock_timestamp(), ${toUtf8(checkpoint)}) returning size)
      insert into proofs (size) select size from batch`;
  }

  readonly nodes: NodeSource = async (positions) => {
    const indexes = [...new Set(positions.map(rowOf))];
    const found = await this.sql<
      EntryRow[]
    >`select index, entry, nodes from log_entries where index = any(${indexes}::bigint[])`;
    const rows = new Map(found.map((row) => [row.index, row]));
    return positions.map((position) => {
      const row = rows.get(rowOf(position));
      if (!row) throw new LogFault(`Entry ${rowOf(position)} of the log is missing.`);
      return position.level === 0
        ? leafHash(row.entry)
        : row.nodes.subarray((position.level - 1) * HASH_BYTES, position.level * HASH_BYTES);
    });
  };

  readonly #groupedNodes = grouped(async (asked: NodePosition[][]) => {
    const hashes = await this.nodes(asked.flat());
    return asked.map(({ length }) => hashes.splice(0, length));
  });

  readonly #upperNodes = new LRUCache<number, string>({ max: 20_000 });

  /** For nodes under a checkpoint, which never change. The upper ones, which many proofs share, are remembered. */
  readonly sealedNodes: NodeSource = async (positions) => {
    // Upper nodes span 256 leaves or more, so this stays a safe integer.
    const keyOf = ({ level, index }: NodePosition) => index * 64 + level;
    const known = positions.map((position) =>
      position.level < TILE_HEIGHT ? undefined : this.#upperNodes.get(keyOf(position)),
    );
    const read = await this.#groupedNodes(positions.filter((_, i) => !known[i]));
    return positions.map((position, i) => {
      const remembered = known[i];
      if (remembered) return Buffer.from(remembered, "binary");
      const hash = Buffer.from(read.shift() ?? []);
      // As a string, since a small buffer would keep its whole pool alive.
      if (position.level >= TILE_HEIGHT) this.#upperNodes.set(keyOf(position), hash.toString("binary"));
      return hash;
    });
  };

  readonly tile: TileReader = async (tile) => {
    if (tile.level !== "entries") return this.nodes(positionsIn(tile.level, tile));
    const first = tile.index * TILE_WIDTH;
    const rows = await this.sql<{ entry: Uint8Array }[]>`
      select entry from log_entries where index >= ${first} and index < ${first + tile.width} order by index`;
    if (rows.length !== tile.width) throw new LogFault(`An entry of the log after ${first} is missing.`);
    return rows.map(({ entry }) => entry);
  };
}
