import { fromUtf8 } from "../../core/base/encoding.js";
import { groupedLookUp } from "../../core/base/grouped.js";
import { parseCheckpoint, stampedDigest } from "../../core/log/checkpoint.js";
import type { Network } from "../../core/ots/block-header.js";
import type { Fragment, Sql } from "./database.js";
import { rowsOf } from "./scan.js";

/** Best first. */
const BRANCH_STATES = ["anchored", "unchecked", "pending", "lost", "withdrawn", "abandoned"] as const;
type BranchState = (typeof BRANCH_STATES)[number];

export interface Anchor {
  network: Network;
  height: number;
  header: string;
}

/** One calendar's part of a batch's proof. */
export interface Branch {
  calendar: string;
  uri: string;
  /** Hex. */
  commitment: string;
  state: BranchState;
  ageSeconds: number;
  anchor: Anchor | null;
}

/** The run of entries that one stamp covers. */
export interface Batch {
  size: number;
  firstIndex: number;
  sealedAt: Date;
  checkpoint: Uint8Array;
  proof: Uint8Array | null;
  anchored: boolean | null;
  stampAttempts: number;
  branches: Branch[];
}

/** What the batch's proof starts from. */
export const digestOf = ({ checkpoint }: Batch): Uint8Array =>
  stampedDigest(parseCheckpoint(fromUtf8(checkpoint)));

/** The lowest block that dates the batch. */
export const anchorOf = ({ branches }: Batch): Anchor | undefined =>
  branches.flatMap(({ anchor }) => anchor ?? []).sort((a, b) => a.height - b.height)[0];

/** Each calendar that has answered, with the best state among its branches. One that has two addresses is listed once. */
export function calendarsOf({ branches }: Batch): { url: string; state: BranchState }[] {
  const byAddress = branches.toSorted((a, b) => (a.calendar < b.calendar ? -1 : 1));
  const states = new Map<string, BranchState[]>();
  for (const branch of byAddress) {
    const { calendar } = byAddress.find(({ uri }) => uri === branch.uri) ?? branch;
    states.set(calendar, [...(states.get(calendar) ?? []), branch.state]);
  }
  return [...states].map(([url, own]) => ({
    url,
    state: BRANCH_STATES.find((best) => own.includes(best)) ?? "pending",
  }));
}

export class Batches {
  constructor(private readonly sql: Sql) {}

  readonly bySize = groupedLookUp(
    (sizes: number[]) => this.#select(this.sql`where size = any(${sizes}::bigint[])`),
    ({ size }) => size,
  );

  latest(limit: number): Promise<Batch[]> {
    return this.#select(this.sql`order by size desc limit ${limit}`);
  }

  all(): AsyncGenerator<Batch> {
    return rowsOf((last) => this.#select(this.sql`where size > ${last?.size ?? -1} order by size limit 100`));
  }

  /** Makes a batch of the entries between the last batch and the latest checkpoint, if there are any. */
  async closeAtLatestCheckpoint(): Promise<void> {
    await this.sql`
      with batch as (
        insert into batches (size, first_index, sealed_at, checkpoint)
        select size, first_index, clock_timestamp(), checkpoint
        from (select size, checkpoint from checkpoints order by size desc, key_number desc limit 1) as latest,
          (select coalesce(max(size), 0) as first_index from batches) as earlier
        where size > first_index returning size)
      insert into proofs (size) select size from batch`;
  }

  /** One statement gives a proof and its branches, so the two always agree. */
  #select(which: Fragment): Promise<Batch[]> {
    return this.sql<Batch[]>`
      select size, first_index, sealed_at, checkpoint, proof, anchored, stamp_attempts, coalesce((
        select json_agg(json_build_object(
          'calendar', calendar, 'uri', uri, 'commitment', encode(commitment, 'hex'),
          'state', case when withdrawn_proof is not null then 'withdrawn' when is_lost then 'lost' else state end,
          'ageSeconds', greatest(extract(epoch from now() - stamped_at), 0),
          'anchor', case when header is not null then json_build_object('network', network, 'height', height, 'header', header) end
        ) order by id) from branches where branches.size = batches.size), '[]') as branches
      from batches left join proofs using (size) ${which}`;
  }
}
