// Checkpoints as the log publishes them: its own signature line first, then the witnesses'.
import { fromUtf8 } from "../../core/base/encoding.js";
import { groupedLookUp } from "../../core/base/grouped.js";
import type { Fragment, Sql } from "./database.js";
import { rowsOf } from "./scan.js";

/** What a witness signs: the tree of one size, under one origin. */
interface SignedSize {
  size: number;
  originNumber: number;
}

type CosignedSize = SignedSize & { witnesses: string[]; lines: string[] };

interface Cosigned {
  checkpoint: Uint8Array;
  lines: string;
}

const noteOf = ({ checkpoint, lines }: Cosigned) => fromUtf8(checkpoint) + lines;

export class Cosignatures {
  constructor(private readonly sql: Sql) {}

  /** Returns the key of every witness that has cosigned there. A witness's first line for a size is the one kept. */
  async add({ size, originNumber }: SignedSize, witness: string, line: string): Promise<string[]> {
    await this.sql`
      insert into cosignatures (size, origin_number, witness, line)
      select size, origin_number, ${witness}, ${line} from ${this.#unpruned(size, originNumber)} on conflict do nothing`;
    // A second statement, so that of two witnesses that answer at once, at least one sees the other.
    const rows = await this.sql<{ witness: string }[]>`
      select witness from cosignatures where size = ${size} and origin_number = ${originNumber}`;
    return rows.map((row) => row.witness);
  }

  async markQuorum({ size, originNumber }: SignedSize): Promise<void> {
    await this.sql`
      insert into witnessed (size, origin_number)
      select size, origin_number from ${this.#unpruned(size, originNumber)} on conflict do nothing`;
  }

  /** The newest checkpoint, with the cosignatures that it has so far. */
  newest(): Promise<string | undefined> {
    return this.#noteAt(this.sql`(select max(size) from checkpoints)`);
  }

  /** Under the log's current origin. */
  newestWithQuorum(): Promise<string | undefined> {
    return this.#noteAt(this.sql`(select max(size) from witnessed where origin_number = current_origin())`);
  }

  /**
   * A checkpoint with a quorum that covers the entry at this index. It is the first, which has the earliest
   * times, unless the last under the entry's key has a witness that the first lacks.
   */
  async covering(index: number): Promise<string | undefined> {
    const row = await this.#covering(index);
    return row && noteOf(row);
  }

  readonly #covering = groupedLookUp(
    (indexes: number[]) => this.sql<(Cosigned & { index: number })[]>`
      select index, c.checkpoint, ${this.#lines()} from unnest(${indexes}::bigint[]) as index,
        lateral (select coalesce(max(origin_number), 1) as origin from later_keys where from_size <= index) as own,
        lateral (select size from witnessed where origin_number = origin and size > index order by size limit 1) as earliest,
        lateral (select max(size) as size from witnessed where origin_number = origin and size <= coalesce(
          (select min(from_size) from later_keys where from_size > index), ${Number.MAX_SAFE_INTEGER}::bigint)) as latest,
        lateral (select size, origin_number, checkpoint from checkpoints where origin_number = origin and size = case
          when latest.size > earliest.size and exists (
            select witness from cosignatures where size = latest.size and origin_number = origin
            except select witness from cosignatures where size = earliest.size and origin_number = origin)
          then latest.size else earliest.size end order by key_number limit 1) as c`,
    ({ index }) => index,
  );

  /** Each cosigned size, with its lines. */
  all(): AsyncGenerator<CosignedSize> {
    return rowsOf(
      (last) => this.sql<CosignedSize[]>`
        select size, origin_number, array_agg(witness) as witnesses, array_agg(line) as lines from cosignatures
        where (size, origin_number) > (${last?.size ?? -1}::bigint, ${last?.originNumber ?? 0}::int)
        group by size, origin_number order by size, origin_number limit 500`,
    );
  }

  async #noteAt(size: Fragment): Promise<string | undefined> {
    const [row] = await this.sql<Cosigned[]>`
      select checkpoint, ${this.#lines()} from checkpoints as c where size = ${size} order by key_number desc limit 1`;
    return row && noteOf(row);
  }

  /** A worker that was frozen may bring a cosignature of a checkpoint that is gone. */
  #unpruned(size: number, originNumber: number): Fragment {
    return this.sql`only checkpoints where size = ${size} and origin_number = ${originNumber}`;
  }

  #lines(): Fragment {
    return this.sql`
      (select coalesce(string_agg(line, '' order by witness), '') from cosignatures
        where size = c.size and origin_number = c.origin_number) as lines`;
  }
}
