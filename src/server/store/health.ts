import type { Sql } from "./database.js";

export interface Backlog {
  step: "retry" | "seal" | "stamp" | "upgrade";
  records: number;
  oldestSeconds: number;
}

export interface SourceHealth {
  name: string;
  answers: number;
  errors: number;
  wrong: number;
  isUp: boolean;
}

export const BITCOIN_SOURCE = "bitcoin";

/** Kept in the database, so that any process can report on every worker's behalf. */
export class Health {
  constructor(private readonly sql: Sql) {}

  async noteAnswer(name: string, { isUp, wrong = 0 }: { isUp: boolean; wrong?: number }): Promise<void> {
    await this.sql`
      insert into sources as s values (${name}, ${isUp ? 1 : 0}, ${isUp ? 0 : 1}, ${wrong}, ${isUp})
      on conflict (name) do update set answers = s.answers + excluded.answers, errors = s.errors + excluded.errors,
        wrong = s.wrong + excluded.wrong, is_up = excluded.is_up`;
  }

  sources(): Promise<SourceHealth[]> {
    return this.sql<SourceHealth[]>`select name, answers, errors, wrong, is_up from sources order by name`;
  }

  /** How many records wait at each step, and how long ago the first of them arrived. */
  backlog(): Promise<Backlog[]> {
    return this.sql<Backlog[]>`
      with sealed as (select coalesce(max(size), 0) as size from batches),
      unanchored as (select proof is null as unstamped, size, first_index from proofs join batches using (size) where not anchored),
      steps (step, records, first_index, first_id) as (
        select 'seal', (select count(*) from unsealed) + coalesce((select max(index) + 1 from log_entries), 0) - size,
          size, (select min(filing_id) from unsealed) from sealed
        union all select 'stamp', sum(size - first_index), min(first_index), null from unanchored where unstamped
        union all select 'upgrade', sum(size - first_index), min(first_index), null from unanchored where not unstamped
      ), waiting (step, records, since) as (
        select step, records, (select filed_at from filings
          where id = coalesce((select filing_id from log_entries where index = first_index), first_id)) from steps
        union all select 'retry', count(*), min(parked_at) from parked where status = 'waiting_for_key'
      )
      select step, coalesce(records, 0)::bigint as records, coalesce(extract(epoch from now() - since), 0)::float8 as oldest_seconds
      from waiting`;
  }
}
