// What the stamp and upgrade jobs read and write.
import type { Network } from "../../core/ots/block-header.js";
import type { Anchor } from "./batches.js";
import { type Database, dueIn, dueRows, inTransaction, isDue, type Sql } from "./database.js";
import { announceAnchor } from "./webhooks.js";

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
  withdrawnProof: Uint8Array | null;
}

export interface BlockPlace {
  network: Network;
  height: number;
}

export class Anchoring {
  constructor(private readonly sql: Database["sql"]) {}

  async dueStamps(limit: number): Promise<number[]> {
    const rows = await this.sql<{ size: number }[]>`
      select size from ${dueRows(this.sql, this.sql`proofs`, "next_stamp_at", limit)} as due`;
    return rows.map(({ size }) => size);
  }

  async isStampDue(size: number): Promise<boolean> {
    const rows = await this
      .sql`select from proofs where size = ${size} and ${isDue(this.sql, "next_stamp_at")}`;
    return rows.length > 0;
  }

  /** A null wait means never again, and is ignored if the batch has lost its anchor in the meantime. */
  async scheduleStamp(size: number, attempts: number, waitSeconds: number | null): Promise<void> {
    await this.sql`
      update proofs set stamp_attempts = ${attempts}, ${dueIn(this.sql, "next_stamp_at", waitSeconds)}
      where size = ${size} and (anchored or ${waitSeconds !== null})`;
  }

  async addBranches(
    size: number,
    calendar: string,
    pending: { uri: string; message: Uint8Array }[],
    waitSeconds: number,
    change: ProofChange,
  ): Promise<void> {
    await this.#changeBatch(size, async (sql, proof) => {
      for (const { uri, message } of pending) {
        await sql`
          insert into branches (size, calendar, uri, commitment, next_try_at)
          values (${size}, ${calendar}, ${uri}, ${message}, now() + make_interval(secs => ${waitSeconds}))`;
      }
      return change(proof);
    });
  }

  /** A branch with a height is anchored, and it is that block which is due to be looked at. */
  dueBranches(network: Network, limit: number): Promise<{ id: number; height: number | null }[]> {
    const ours = this.sql`(select * from branches where coalesce(network, ${network}) = ${network}) as ours`;
    return this.sql`select id, height from ${dueRows(this.sql, ours, "next_try_at", limit)} as due`;
  }

  async branchIfDue(id: number): Promise<DueBranch | undefined> {
    const [branch] = await this.sql<DueBranch[]>`
      select id, size, calendar, uri, commitment, attempts, withdrawn_proof,
        extract(epoch from now() - stamped_at)::float8 as age_seconds
      from branches where id = ${id} and state <> 'anchored' and ${isDue(this.sql, "next_try_at")}`;
    return branch;
  }

  /** A null wait means never again. `isLost` stays as it was if the calendar gave no answer. */
  async postponeBranch(
    id: number,
    { state, isLost }: { state: "pending" | "unchecked" | "abandoned"; isLost?: boolean },
    waitSeconds: number | null,
  ): Promise<void> {
    await this.sql`
      update branches set state = ${state}, is_lost = coalesce(${isLost ?? null}, is_lost), attempts = attempts + 1,
        stamped_at = least(stamped_at, now()), ${dueIn(this.sql, "next_try_at", waitSeconds)}
      where id = ${id} and state <> 'anchored'`;
  }

  async anchorBranch(
    { id, size }: DueBranch,
    { network, height, header }: Anchor,
    waitSeconds: number,
    change: ProofChange,
  ): Promise<void> {
    await this.#changeBatch(size, async (sql, proof) => {
      const { count } = await sql`
        update branches set state = 'anchored', network = ${network}, height = ${height}, header = ${header},
          anchored_at = now(), attempts = 0, is_lost = false, withdrawn_proof = null,
          ${dueIn(sql, "next_try_at", waitSeconds)}
        where id = ${id} and state <> 'anchored'`;
      return count > 0 ? change(proof) : proof;
    });
  }

  /** Every block that some proof attests. The newest come first, since they are the likeliest to be replaced. */
  anchorBlocks(): Promise<BlockPlace[]> {
    return this
      .sql`select distinct network, height from branches where header is not null order by height desc`;
  }

  /** The batches anchored at this height under any header but the one given. */
  anchorsOtherThan({ network, height, header }: Anchor): Promise<(Anchor & { size: number })[]> {
    return this.sql`
      select distinct size, network, height, header from branches
      where network = ${network} and height = ${height} and header <> ${header} order by size`;
  }

  /** How often the block's youngest anchor has been looked at. Undefined unless the block is due. */
  async looksIfDue({ network, height }: BlockPlace): Promise<number | undefined> {
    const [row] = await this.sql<{ looks: number }[]>`
      select attempts as looks from branches
      where network = ${network} and height = ${height} and header is not null and ${isDue(this.sql, "next_try_at")}
      order by attempts limit 1`;
    return row?.looks;
  }

  /** Schedules one next look for all the block's anchors. Those older than `watchSeconds`, if it is given, get none. */
  async postponeBlock({ network, height }: BlockPlace, waitSeconds: number, watchSeconds: number | null) {
    const wait = this.sql`
      case when anchored_at < now() - make_interval(secs => ${watchSeconds}) then null else ${waitSeconds}::float8 end`;
    await this.sql`
      update branches set attempts = attempts + 1, anchored_at = least(anchored_at, now()),
        ${dueIn(this.sql, "next_try_at", wait)}
      where network = ${network} and height = ${height} and header is not null and next_try_at is not null`;
  }

  /** For a block that was replaced by one with the same transactions, so that the attestation still holds. */
  async replaceHeader(size: number, old: Anchor, header: string): Promise<void> {
    await this.#changeBatch(size, async (sql, proof) => {
      await sql`update branches set header = ${header} where size = ${size} and header = ${old.header}`;
      return proof;
    });
  }

  /** Makes the branches that ended in this block pending again, and has the calendars asked at once. */
  async withdrawAnchor(size: number, { header }: Anchor, change: ProofChange): Promise<void> {
    await this.#changeBatch(size, async (sql, proof) => {
      const { count } = await sql`
        update branches set state = 'pending', network = null, height = null, header = null, anchored_at = null,
          withdrawn_proof = ${proof}
        where size = ${size} and header = ${header}`;
      if (count === 0) return proof;
      await sql`
        update branches set state = 'pending', attempts = 0, ${dueIn(sql, "next_try_at", 0)}
        where size = ${size} and state <> 'anchored'`;
      await sql`update proofs set stamp_attempts = 0, ${dueIn(sql, "next_stamp_at", 0)} where size = ${size}`;
      return change(proof);
    });
  }

  /**
   * Changes a batch's branches and proof together, under the proof's lock, so that two calendars answering at once
   * both end in it. Subscribers hear of the batch's first block, and of the one that takes its place.
   */
  #changeBatch(size: number, work: (sql: Sql, proof: Uint8Array | null) => Promise<Uint8Array | null>) {
    return inTransaction(this.sql, async (sql) => {
      const [{ proof, firstIndex }] = await sql<[{ proof: Uint8Array | null; firstIndex: number }]>`
        select proof, first_index from proofs join batches using (size) where size = ${size} for update of proofs`;
      const [reported] = await anchorHeaders(sql, size);
      const changed = await work(sql, proof);
      const headers = await anchorHeaders(sql, size);
      await sql`update proofs set proof = ${changed}, anchored = ${headers.length > 0} where size = ${size}`;
      if (headers.length > 0 && !(reported && headers.includes(reported)))
        await announceAnchor(sql, { firstIndex, size });
    });
  }
}

/** Lowest block first. */
async function anchorHeaders(sql: Sql, size: number): Promise<string[]> {
  const rows = await sql<{ header: string }[]>`
    select header from branches where size = ${size} and state = 'anchored' order by height`;
  return rows.map(({ header }) => header);
}

export type HeaderAnswer = { header: string; problem: null } | { header: null; problem: string };

/** The Bitcoin source's recent answers. */
export class BlockHeaders {
  constructor(private readonly sql: Sql) {}

  async find(network: Network, height: number): Promise<(HeaderAnswer & { ageSeconds: number }) | undefined> {
    const [answer] = await this.sql<(HeaderAnswer & { ageSeconds: number })[]>`
      select header, problem, extract(epoch from now() - fetched_at)::float8 as age_seconds from block_headers
      where network = ${network} and height = ${height} and fetched_at <= now()`;
    return answer;
  }

  async keep(network: Network, height: number, { header, problem }: HeaderAnswer): Promise<void> {
    await this.sql`
      with expired as (delete from block_headers where fetched_at < now() - interval '1 day' and height <> ${height})
      insert into block_headers (network, height, fetched_at, header, problem)
      values (${network}, ${height}, now(), ${header}, ${problem})
      on conflict (network, height) do update set fetched_at = now(), header = excluded.header, problem = excluded.problem`;
  }
}
