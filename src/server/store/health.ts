import { type Database, inTransaction } from "./database.js";

interface Backlog {
  step: "retry" | "seal" | "stamp" | "upgrade" | "deliver";
  records: number;
  oldestSeconds: number;
}

interface SourceHealth {
  name: string;
  answers: number;
  errors: number;
  wrong: number;
  isUp: boolean;
}

export const BITCOIN_SOURCE = "bitcoin";

/** Kept in the database, so that any process can report on every worker's behalf. */
export class Health {
  constructor(private readonly sql: Database["sql"]) {}

  async noteAnswer(name: string, { isUp, wrong = 0 }: { isUp: boolean; wrong?: number }): Promise<void> {
    await this.sql`
      insert into sources as s values (${name}, ${isUp ? 1 : 0}, ${isUp ? 0 : 1}, ${wrong}, ${isUp})
      on conflict (name) do update set answers = s.answers + excluded.answers, errors = s.errors + excluded.errors,
        wrong = s.wrong + excluded.wrong, is_up = excluded.is_up`;
  }

  /** Only those named, since a calendar that is no longer asked would keep its last state for ever. */
  sources(names: string[]): Promise<SourceHealth[]> {
    return this.sql<SourceHealth[]>`
      select name, answers, errors, wrong, is_up from sources where name = any(${names}::text[]) order by name`;
  }

  /** Rejects as a filing would if the server is read-only or its disk is full, but stores nothing. */
  async tryWriting(): Promise<undefined> {
    await inTransaction(this.sql, async (sql) => {
      await sql`delete from sources where false`;
      // With so little memory, the numbers go to a temporary file of a few pages.
      await sql`set local work_mem = '64kB'`;
      await sql`select count(*) from generate_series(1, 5000)`;
    });
  }

  /** The size of the latest checkpoint, and whether any filing waits for the next one. */
  async sealing(): Promise<{ size: number; isWaiting: boolean }> {
    const [row] = await this.sql<[{ size: number; isWaiting: boolean }]>`
      select size, exists (select from unsealed) or exists (select from log_entries where index >= size) as is_waiting
      from (select coalesce(max(size), 0) as size from checkpoints) as latest`;
    return row;
  }

  /** How many records wait at each step, and how long ago the first of them arrived. */
  backlog(): Promise<Backlog[]> {
    return this.sql<Backlog[]>`
      with sizes as (
        select coalesce((select max(index) + 1 from log_entries), 0) as entries,
          coalesce((select max(size) from checkpoints), 0) as sealed, coalesce((select max(size) from batches), 0) as batched
      ), unanchored (unstamped, size, first_index) as (
        select proof is null, size, first_index from proofs join batches using (size) where not anchored
        union all select true, sealed, batched from sizes where sealed > batched
      ), steps (step, records, first_index, first_id) as (
        select 'seal', (select count(*) from unsealed) + entries - sealed, sealed, (select min(filing_id) from unsealed) from sizes
        union all select 'stamp', sum(size - first_index), min(first_index), null from unanchored where unstamped
        union all select 'upgrade', sum(size - first_index), min(first_index), null from unanchored where not unstamped
      ), waiting (step, records, since) as (
        select step, records, (select filed_at from filings
          where id = coalesce((select filing_id from log_entries where index = first_index), first_id)) from steps
        union all select 'retry', count(*), min(parked_at) from parked where status = 'waiting_for_key'
        union all select 'deliver', count(*), min(happened_at) from deliveries
      )
      select step, coalesce(records, 0)::bigint as records, greatest(extract(epoch from now() - since), 0)::float8 as oldest_seconds
      from waiting`;
  }
}
