// What the stamp and upgrade jobs read and write.
import type { Anchor, BranchState } from "./batches.js";
import type { Database, Sql } from "./database.js";

/** Takes a batch's stored proof and gives the new one, or throws to change nothing. */
export type ProofChange = (proof: Uint8Array | null) => Uint8Array;

export interface DueBranch {
  id: number;
  size: number;
  calendar: string;
  uri: string;
  commitment: Uint8Array;
  attempts: number;
  ageSeconds: number;
}

export class Anchoring {
  constructor(private readonly sql: Database["sql"]) {}

  async dueStamps(limit: number): Promise<number[]> {
    const rows = await this.sql<
      { size: number }[]
    >`select size from proofs where next_stamp_at <= now() order by next_stamp_at limit ${limit}`;
    return rows.map(({ size }) => size);
  }

  async isStampDue(size: number): Promise<boolean> {
    return (await this.sql`select from proofs where size = ${size} and next_stamp_at <= now()`).length > 0;
  }

  /** A null wait means never again. */
  async scheduleStamp(size: number, attempts: number, waitSeconds: number | null): Promise<void> {
    await this.sql`
      update proofs set stamp_attempts = ${attempts}, next_stamp_at = now() + make_interval(secs => ${waitSeconds})
      where size = ${size}`;
  }

  async addBranches(
    size: number,
    calendar: string,
    pending: { uri: string; message: Uint8Array }[],
    waitSeconds: number,
    change: ProofChange,
  ): Promise<void> {
    await this.sql.begin(async (sql) => {
      await changeProof(sql, size, change);
      for (const { uri, message } of pending) {
        await sql`
          insert into branches (size, calendar, uri, commitment, next_try_at)
          values (${size}, ${calendar}, ${uri}, ${message}, now() + make_interval(secs => ${waitSeconds}))`;
      }
    });
  }

  async dueBranches(limit: number): Promise<number[]> {
    const rows = await this.sql<
      { id: number }[]
    >`select id from branches where next_try_at <= now() order by next_try_at limit ${limit}`;
    return rows.map(({ id }) => id);
  }

  async branchIfDue(id: number): Promise<DueBranch | undefined> {
    const [branch] = await this.sql<DueBranch[]>`
      select id, size, calendar, uri, commitment, attempts, extract(epoch from now() - stamped_at)::float8 as age_seconds
      from branches where id = ${id} and next_try_at <= now()`;
    return branch;
  }

  async postponeBranch(
    id: number,
    state: Extract<BranchState, "pending" | "unchecked">,
    waitSeconds: number,
  ): Promise<void> {
    await this.sql`
      update branches set state = ${state}, attempts = attempts + 1, next_try_at = now() + make_interval(secs => ${waitSeconds})
      where id = ${id} and state <> 'anchored'`;
  }

  async abandonBranch(id: number): Promise<void> {
    await this
      .sql`update branches set state = 'abandoned', next_try_at = null where id = ${id} and state <> 'anchored'`;
  }

  async anchorBranch(
    { id, size }: DueBranch,
    { network, height, header }: Anchor,
    change: ProofChange,
  ): Promise<void> {
    await this.sql.begin(async (sql) => {
      const { count } = await sql`
        update branches set state = 'anchored', next_try_at = null, network = ${network}, height = ${height}, header = ${header}
        where id = ${id} and state <> 'anchored'`;
      if (count === 0) return;
      await changeProof(sql, size, change);
      await sql`update proofs set anchored = true where size = ${size}`;
    });
  }
}

/** Under the row's lock, so that two calendars answering at once both end in the proof. */
async function changeProof(sql: Sql, size: number, change: ProofChange): Promise<void> {
  const [{ proof }] = await sql<
    [{ proof: Uint8Array | null }]
  >`select proof from proofs where size = ${size} for update`;
  await sql`update proofs set proof = ${change(proof)} where size = ${size}`;
}
