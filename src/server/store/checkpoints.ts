import { fromUtf8, toUtf8 } from "../../core/base/encoding.js";
import { type Checkpoint, parseCheckpoint } from "../../core/log/checkpoint.js";
import { type Sql, WRITER_VERSION } from "./database.js";
import { groupedLookUp } from "./grouped.js";
import type { NumberedKey } from "./keys.js";

export interface CheckpointRow {
  size: number;
  keyNumber: number;
  checkpoint: Uint8Array;
}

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
      insert into checkpoints (size, key_number, origin_number, signed_at, checkpoint, writer)
      values (${size}, ${key.number}, ${key.originNumber}, clock_timestamp(), ${toUtf8(checkpoint)}, ${WRITER_VERSION})`;
  }

  async *all(): AsyncGenerator<CheckpointRow> {
    for (let after: Omit<CheckpointRow, "checkpoint"> | undefined = { size: -1, keyNumber: 0 }; after; ) {
      const page: CheckpointRow[] = await this.sql<CheckpointRow[]>`
        select size, key_number, checkpoint from checkpoints
        where (size, key_number) > (${after.size}::bigint, ${after.keyNumber}::int) order by size, key_number limit 1000`;
      yield* page;
      after = page.at(-1);
    }
  }
}
