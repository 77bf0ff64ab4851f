import { LRUCache } from "lru-cache";
import { grouped } from "../../core/base/grouped.js";
import { LogFault, positionsIn, TILE_HEIGHT, TILE_WIDTH, type TileReader } from "../../core/log/tiles.js";
import { HASH_BYTES, leafHash, type NodePosition, type NodeSource } from "../../core/log/tree.js";
import type { Sql } from "./database.js";

interface EntryRow {
  index: number;
  entry: Uint8Array;
  nodes: Uint8Array;
}

/** Filings from the queue, in order. Their entries are joined, since a row for each costs more than hashing it. */
interface Unsealed {
  filingIds: number[];
  entries: Uint8Array;
}

export interface Progress {
  /** Entries past `sealed` have their place, but no checkpoint yet, and are shown to nobody. */
  entries: number;
  /** The size of the latest checkpoint. */
  sealed: number;
  /** The size at which the latest batch ends. */
  batched: number;
  /** Whether the latest checkpoint is by a key that has been replaced, as after a restore. */
  isByOldKey: boolean | null;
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
        coalesce(c.size, 0) as sealed, coalesce(b.size, 0) as batched, c.key_number < current_key() as is_by_old_key,
        extract(epoch from clock_timestamp() - c.signed_at)::float8 as seconds_since_checkpoint,
        extract(epoch from clock_timestamp() - b.sealed_at)::float8 as seconds_since_batch,
        (select max(filing_id) from unsealed) as last_unsealed_id
      from (select) as always
        left join (select size, key_number, signed_at from checkpoints order by size desc, key_number desc limit 1) as c on true
        left join (select size, sealed_at from batches order by size desc limit 1) as b on true`;
    return row;
  }

  async unsealed(afterId: number, lastId: number, limit: number): Promise<Unsealed> {
    const [row] = await this.sql<[Unsealed]>`
      select coalesce(json_agg(filing_id order by filing_id), '[]') as filing_ids,
        coalesce(string_agg(entry, '' order by filing_id), '') as entries
      from (select * from unsealed where filing_id > ${afterId} and filing_id <= ${lastId}
        order by filing_id limit ${limit}) as taken`;
    if (row.entries.length !== row.filingIds.length * HASH_BYTES)
      throw new LogFault("An entry that waits to be sealed is damaged; run chirograph check.");
    return row;
  }

  /** Moves filings from the queue into the tree, and into their parties' feeds. `nodes` has, for each, the interior nodes that it completes. */
  async append(firstIndex: number, { filingIds, entries }: Unsealed, nodes: Uint8Array[][]): Promise<void> {
    await this.sql`
      with given as (
        select filing_id, n::int, count * ${HASH_BYTES}::int as length,
          (sum(count) over (order by n) - count)::int * ${HASH_BYTES}::int as start
        from unnest(${filingIds}::bigint[], ${nodes.map(({ length }) => length)}::int[])
          with ordinality as g (filing_id, count, n)
      ), dequeued as (
        delete from unsealed where filing_id = any(array(select filing_id from given)) returning filing_id, readers
      ), fed as (
        -- width_bucket finds each id's place by bisection. A join would be planned as a loop within a loop.
        insert into feeds select key, ${firstIndex}::bigint + width_bucket(filing_id, ${filingIds}::bigint[]) - 1, value
        from dequeued, jsonb_each_text(readers)
      )
      insert into log_entries (index, filing_id, entry, nodes)
      select ${firstIndex}::bigint + n - 1, filing_id,
        substring(${entries}::bytea, (n - 1) * ${HASH_BYTES}::int + 1, ${HASH_BYTES}::int),
        substring(${Buffer.concat(nodes.flat())}::bytea, start + 1, length)
      from given`;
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

  // With `max`, the cache would allocate all its room at once, and each transaction makes a Log.
  readonly #upperNodes = new LRUCache<number, string>({ maxSize: 20_000, sizeCalculation: () => 1 });

  forgetNodes(): void {
    this.#upperNodes.clear();
  }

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
