import type { Network } from "../../core/ots/block-header.js";
import type { Sql } from "./database.js";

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
