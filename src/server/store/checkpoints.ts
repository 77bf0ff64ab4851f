import { fromUtf8, toUtf8 } from "../../core/base/encoding.js";
import { groupedLookUp } from "../../core/base/grouped.js";
import { type Checkpoint, parseCheckpoint } from "../../core/log/checkpoint.js";
import type { Sql } from "./database.js";
import type { NumberedKey } from "./keys.js";
import { rowsOf } from "./scan.js";

export interface CheckpointRow {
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
