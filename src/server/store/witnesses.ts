// What the witness job reads and writes. A witness is named by its verifier key.
import { fromUtf8 } from "../../core/base/encoding.js";
import { dueIn, isDue, type Sql } from "./database.js";

export interface WitnessState {
  witness: string;
  /** The origin that the rest is about. */
  originNumber: number;
  /** The size that it last said it holds. */
  reportedSize: number;
  /** Whether that is more than this log has signed. */
  isAhead: boolean;
  /** Whether it has cosigned another history. */
  isInconsistent: boolean;
  /** Whether it has cosigned or failed since a process last started. */
  isAsked: boolean;
  isDue: boolean;
  failures: number;
  problem: string | null;
  /** Entries that it has not cosigned, and the age of the first checkpoint that held one. */
  lagEntries: number;
  lagSeconds: number;
}

/** What one turn has learnt of a witness. */
export interface WitnessReply {
  reportedSize?: number;
  hasCosigned?: boolean;
  isInconsistent?: boolean;
  problem?: string;
  retryAfterSeconds?: number;
}

/** How long a process that has just started holds back its first checkpoint for the witnesses. */
export const START_PATIENCE_SECONDS = 10;

export class Witnesses {
  constructor(private readonly sql: Sql) {}

  /** Has each witness asked at its next turn, even if the log has not grown, unless that turn is too far off to wait for. */
  async askAgain(witnesses: string[]): Promise<void> {
    await this.sql`
      insert into witnesses as own (witness, origin_number) select unnest(${witnesses.toSorted()}::text[]), current_origin()
      on conflict (witness) do update set is_asked = false
      where own.next_try_at < now() + make_interval(secs => ${START_PATIENCE_SECONDS}) or own.scheduled_at > now()`;
  }

  /** For an operator's command, which cannot wait for their turns. */
  async askNow(witnesses: string[]): Promise<void> {
    await this.askAgain(witnesses);
    await this.sql`
      update witnesses set is_asked = false, ${dueIn(this.sql, "next_try_at", 0)} where witness = any(${witnesses}::text[])`;
  }

  /** Whether any witness, in the policy or not, has seen the log under its current origin. */
  async anyHasSeenLog(): Promise<boolean> {
    return (await this.sql`select from witnesses where reported_size > 0 or is_inconsistent`).length > 0;
  }

  /** False if another worker has just had the turn. */
  async claimTurn(witness: string, pauseSeconds: number): Promise<boolean> {
    const { count } = await this.sql`
      update witnesses set ${dueIn(this.sql, "next_try_at", pauseSeconds)}
      where witness = ${witness} and ${isDue(this.sql, "next_try_at")}`;
    return count > 0;
  }

  async states(witnesses: string[]): Promise<WitnessState[]> {
    if (witnesses.length === 0) return [];
    return this.sql<WitnessState[]>`
      select witness, origin_number, reported_size, reported_size > sealed as is_ahead, is_inconsistent, is_asked, failures, problem,
        (cosigned_size < sealed or not is_asked or failures > 0) and ${isDue(this.sql, "next_try_at")} as is_due,
        greatest(sealed - cosigned_size, 0) as lag_entries,
        greatest(extract(epoch from now() - least(
          (select signed_at from checkpoints where size > cosigned_size order by size limit 1),
          (select sealed_at from batches where size > cosigned_size order by size limit 1))), 0)::float8 as lag_seconds
      from witnesses, (select coalesce(max(size), 0) as sealed from checkpoints) as log
      where witness = any(${witnesses}::text[])`;
  }

  /**
   * The checkpoint to send next. A quorum needs its cosignatures on one checkpoint, and witnesses that answer slowly or
   * are asked seldom would never meet on the newest. So one that another is being asked about comes first, and then
   * one that another has cosigned. Undefined if the current key has signed none.
   */
  async chooseCheckpoint(witness: string, originNumber: number): Promise<string | undefined> {
    const [row] = await this.sql<{ checkpoint: Uint8Array }[]>`
      with wanted (size, rank, place) as (
        select asked_size, 1, asked_size from witnesses where witness <> ${witness}
        union all select cosigned_size, 2, -cosigned_size from witnesses where witness <> ${witness}
        union all select max(size), 3, 0 from checkpoints
      ), chosen as (
        select size, checkpoint from wanted join only checkpoints using (size)
        where key_number = current_key() and origin_number = ${originNumber}
          and (rank = 3 or size > (select reported_size from witnesses where witness = ${witness}))
        order by rank, place limit 1)
      update witnesses set asked_size = chosen.size from chosen where witness = ${witness} returning chosen.checkpoint`;
    return row && fromUtf8(row.checkpoint);
  }

  /** A reply about an origin that the log has left meanwhile is dropped. */
  async recordReply(
    witness: string,
    originNumber: number,
    reply: WitnessReply,
    waitSeconds: number,
  ): Promise<void> {
    const { reportedSize = null, hasCosigned = false, isInconsistent = null, problem = null } = reply;
    await this.sql`
      update witnesses set reported_size = coalesce(${reportedSize}, reported_size), asked_size = null,
        cosigned_size = greatest(cosigned_size, ${hasCosigned ? reportedSize : 0}),
        is_inconsistent = coalesce(${isInconsistent}, is_inconsistent), is_asked = ${hasCosigned || problem !== null},
        failures = case when ${problem !== null} then failures + 1 else 0 end, problem = ${problem},
        ${dueIn(this.sql, "next_try_at", waitSeconds)}
      where witness = ${witness} and origin_number = ${originNumber}`;
  }
}
