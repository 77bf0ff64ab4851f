// What the witness job reads and writes. A witness is named by its verifier key.
import { fromUtf8 } from "../../core/base/encoding.js";
import type { Sql } from "./database.js";
import { dueIn, isDue } from "./schedule.js";

export interface WitnessState {
  witness: string;
  /** The size that it last said it holds. */
  reportedSize: number;
  /** Whether that is more than this log has signed. */
  isAhead: boolean;
  /** Whether a request to it has ended since a process last started. */
  isAsked: boolean;
  isDue: boolean;
  failures: number;
  problem: string | null;
  /** Entries that it has not cosigned, and the age of the first checkpoint that held one. */
  lagEntries: number;
  lagSeconds: number;
}

export class Witnesses {
  constructor(private readonly sql: Sql) {}

  /** Makes each witness due to be asked, even if the log has not grown. */
  async askAgain(witnesses: string[]): Promise<void> {
    await this.sql`
      insert into witnesses (witness) select unnest(${witnesses.toSorted()}::text[])
      on conflict (witness) do update set is_asked = false, ${dueIn(this.sql, "next_try_at", 0)}`;
  }

  async states(witnesses: string[]): Promise<WitnessState[]> {
    if (witnesses.length === 0) return [];
    return this.sql<WitnessState[]>`
      select witness, reported_size, reported_size > sealed as is_ahead, is_asked, failures, problem,
        (cosigned_size < sealed or not is_asked or failures > 0) and ${isDue(this.sql, "next_try_at")} as is_due,
        greatest(sealed - cosigned_size, 0) as lag_entries,
        greatest(extract(epoch from now() - (
          select signed_at from checkpoints where size > cosigned_size order by size limit 1)), 0)::float8 as lag_seconds
      from witnesses, (select coalesce(max(size), 0) as sealed from checkpoints) as log
      where witness = any(${witnesses}::text[])`;
  }

  /**
   * The checkpoint to send next: the newest, or an earlier one that another witness is being asked about.
   * A quorum needs its cosignatures on one checkpoint, and witnesses slower than the log would otherwise never meet.
   */
  async chooseCheckpoint(witness: string): Promise<string | undefined> {
    const [row] = await this.sql<{ checkpoint: Uint8Array }[]>`
      with newest as (select size, key_number from checkpoints order by size desc, key_number desc limit 1),
      chosen as (
        select c.size, c.checkpoint from newest, checkpoints as c
        where c.key_number = newest.key_number and c.size = any(array(
          select other.asked_size from witnesses as other, witnesses as own
          where own.witness = ${witness} and other.witness <> own.witness and other.asked_size > own.reported_size
        ) || newest.size)
        order by c.size limit 1)
      update witnesses set asked_size = chosen.size from chosen where witness = ${witness} returning chosen.checkpoint`;
    return row && fromUtf8(row.checkpoint);
  }

  async recordReportedSize(witness: string, size: number): Promise<void> {
    await this.sql`update witnesses set reported_size = ${size} where witness = ${witness}`;
  }

  async recordCosigned(witness: string, size: number): Promise<void> {
    await this.sql`
      update witnesses set reported_size = ${size}, cosigned_size = greatest(cosigned_size, ${size}),
        asked_size = null, is_asked = true, failures = 0, problem = null, ${dueIn(this.sql, "next_try_at", 0)}
      where witness = ${witness}`;
  }

  async recordFailure(witness: string, problem: string, waitSeconds: number): Promise<void> {
    await this.sql`
      update witnesses set asked_size = null, is_asked = true, failures = failures + 1, problem = ${problem},
        ${dueIn(this.sql, "next_try_at", waitSeconds)}
      where witness = ${witness}`;
  }
}
