import { fromUtf8, toUtf8 } from "../../core/base/encoding.js";
import { groupedLookUp } from "../../core/base/grouped.js";
import { type Checkpoint, parseCheckpoint } from "../../core/log/checkpoint.js";
import type { Fragment, Sql } from "./database.js";
import type { NumberedKey } from "./keys.js";
import { rowsOf } from "./scan.js";

interface CheckpointRow {
  size: number;
  keyNumber: number;
  checkpoint: Uint8Array;
}

/** A request to a witness has long ended after this time. A log from an earlier release catches up a step at a time. */
const PRUNING = { afterSeconds: 60, sizesAtOnce: 2000 };

/** The signed checkpoints, each with the log's own signature line and no other. */
export class Checkpoints {
  constructor(private readonly sql: Sql) {}

  async latest(): Promise<Checkpoint | undefined> {
    const [row] = await this.sql<CheckpointRow[]>`
      select checkpoint from checkpoints order by size desc, key_number desc limit 1`;
    return row && parseCheckpoint(fromUtf8(row.checkpoint));
  }

  /** The first checkpoint that took in the entry at this index. */
  readonly firstCovering = groupedLookUp(
    (indexes: number[]) => this.sql<(CheckpointRow & { index: number })[]>`
      select index, c.* from unnest(${indexes}::bigint[]) as index, lateral (
        select size, key_number, checkpoint from checkpoints where size > index order by size, key_number limit 1) as c`,
    ({ index }) => index,
  );

  async add(size: number, key: NumberedKey, checkpoint: string): Promise<void> {
    await this.sql`
      insert into checkpoints (size, key_number, origin_number, signed_at, checkpoint)
      values (${size}, ${key.number}, ${key.originNumber}, clock_timestamp(), ${toUtf8(checkpoint)})`;
  }

  /**
   * Deletes some of the checkpoints that are no longer needed, with their cosignatures, and moves the others of that
   * stretch to the tables that keep them. The stamped ones are in `batches`. Must run under the sealer's lock.
   */
  async prune(): Promise<void> {
    await this.sql`
      with old as (
        select distinct size from only checkpoints where size <= (
          select max(size) from batches where sealed_at < now() - make_interval(secs => ${PRUNING.afterSeconds}))
        order by size limit ${PRUNING.sizesAtOnce}
      ), done as (
        -- The others may still get a cosignature, or be served as the newest.
        select size from old except select max(size) from checkpoints
        except select max(size) from witnessed where origin_number = current_origin()
        except select unnest(array[asked_size, cosigned_size]) from witnesses
      ), quorums as (
        delete from only witnessed where size = any(array(table done)) returning *
      ), kept as (
        select min(size) as size from checkpoints union select from_size from later_keys
        -- Bundles use the first with a quorum that covers a batch, and the last with a quorum under each key.
        union select size from quorums as q
        where (select max(size) from batches where size <= q.size) > coalesce(
            (select max(size) from witnessed where origin_number = q.origin_number and size < q.size), 0)
          or size = (select max(size) from witnessed where origin_number = q.origin_number
            and size <= (select min(from_size) from later_keys where from_size >= q.size))
      ), signed as (
        delete from only checkpoints where size = any(array(table done)) returning *
      ), cosigned as (
        delete from only cosignatures where size = any(array(table done)) returning *
      ), keep_signed as (
        insert into kept_checkpoints select * from signed where size in (table kept)
      ), keep_cosigned as (
        insert into kept_cosignatures select * from cosigned where size in (table kept)
      )
      insert into kept_witnessed select * from quorums where size in (table kept)`;
  }

  all(): AsyncGenerator<CheckpointRow> {
    return rowsOf(
      (last) => this.sql<CheckpointRow[]>`
        select size, key_number, checkpoint from checkpoints
        where (size, key_number) > (${last?.size ?? -1}::bigint, ${last?.keyNumber ?? 0}::int)
        order by size, key_number limit 1000`,
    );
  }
}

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

/** Checkpoints as the log publishes them: its own signature line first, then the witnesses'. */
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
