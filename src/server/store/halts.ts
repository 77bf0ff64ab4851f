import type { Sql } from "./database.js";

/** Evidence that the database went back in time, so that sealing on would sign a second history. */
export interface Halt {
  why: string;
  /** The signed checkpoint that the database does not extend, if that is the evidence. */
  checkpoint: string | null;
}

export class Halts {
  constructor(private readonly sql: Sql) {}

  async inForce(): Promise<(Halt & { haltedAt: Date }) | undefined> {
    const [halt] = await this.sql<(Halt & { haltedAt: Date })[]>`
      select why, checkpoint, halted_at from halts where lifted_at is null`;
    return halt;
  }

  /** The first cause found is the one that is kept. */
  async record({ why, checkpoint }: Halt): Promise<void> {
    await this.sql`insert into halts (why, checkpoint) values (${why}, ${checkpoint}) on conflict do nothing`;
  }

  async lift(): Promise<void> {
    await this.sql`update halts set lifted_at = now() where lifted_at is null`;
  }
}
