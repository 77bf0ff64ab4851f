import { LRUCache } from "lru-cache";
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

export interface Progress {
  /** Entries past `sealed` have their place, but no checkpoint yet, and are shown to nobody. */
  entries: number;
  /** The size of the latest checkpoint. */
  sealed: number;
  /** The size at which the latest batch ends. */
  batched: number;
  secondsSinceCheckpoint: number | null;
  secondsSinceBatch: number | null;
  lastUnsealedId: number | null;
}

/** A node is stored with the last leaf beneath it, which completes it. */
const rowOf = ({ level, index }: NodePosition) => (index + 1) * 2 ** level - 1;

export class Log {
  constructor(private readonly sql: Sql) {}

  async progress(): Promise<Progress> {
    const [row] = await this.sql<[Progress]>`
      select coalesce((select max(index) + 1 from log_entries), 0) as entries,
        coalesce(c.size, 0) as sealed, coalesce(b.size, 0) as batched,
        extract(epoch from clock_timestamp() - c.signed_at)::float8 as seconds_since_checkpoint,
        extract(epoch from clock_timestamp() - b.sealed_at)::float8 as seconds_since_batch,
        (select max(filing_id) from unsealed) as last_unsealed_id
      from (select) as always
        left join (select size, signed_at from checkpoints order by size desc, key_number desc limit 1) as c on true
        left join (select size, sealed_at from batches order by size desc limit 1) as b on true`;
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
