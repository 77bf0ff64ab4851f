// Whether this store is the log's newest copy. The database decides, in halt_cause(), and enforces it with triggers.

import { grouped } from "../../core/base/grouped.js";
import { type Sql, takeLock } from "./database.js";

/** The store is not where it last was, so nobody knows whether the log has signed more elsewhere. */
const UNPROVEN = {
  restored: "This database was restored from a backup, so the log may have signed more than it holds.",
  copied:
    "This database is a copy, or was restored or moved to another disk, so the log may have signed more than it holds.",
  new_timeline:
    "PostgreSQL has failed over or recovered to a point in time, so the log may have signed more than this database holds.",
};

type HaltCause =
  | keyof typeof UNPROVEN
  /** A signed checkpoint, or the journal, shows that the log went on elsewhere. */
  | "behind"
  /** A quorum of witnesses says so. */
  | "witnesses"
  /** A hand-over has begun, or has ended. */
  | "moving"
  | "retired";

export interface Halt {
  cause: HaltCause;
  why: string;
}

export const isUnproven = ({ cause }: Halt): boolean => cause in UNPROVEN;
export const isHandedOver = ({ cause }: Halt): boolean => cause === "moving" || cause === "retired";

const CONTINUE = "Run chirograph log continue --yes to go on under a new origin, which is always safe.";
const CONTINUE_OR_RESUME = `${CONTINUE} If you know that this is the only and newest copy, run chirograph log resume --yes instead.`;
const IF_WITNESSES_ARE_WRONG =
  "If a witness is wrong, take it out of the policy, restart, and run chirograph log resume --yes.";
const ADVICE: Record<HaltCause, string> = {
  restored: CONTINUE_OR_RESUME,
  copied: CONTINUE_OR_RESUME,
  new_timeline: CONTINUE_OR_RESUME,
  behind: `Restore a newer backup if you have one. ${CONTINUE}`,
  witnesses: `${CONTINUE} ${IF_WITNESSES_ARE_WRONG}`,
  moving:
    "If that command was cut short, run it again. If this is a copy, run chirograph log continue --yes.",
  retired:
    "Set DATA_DIR and DATABASE_URL to where the log is now. If it was lost there, run chirograph log continue --even-if-retired --yes.",
};

/** Why the store is halted, and what to do. */
export const describeHalt = ({ cause, why }: Halt): string => `${why} ${ADVICE[cause]}`;

export class Custody {
  constructor(private readonly sql: Sql) {}

  async halt(): Promise<Halt | undefined> {
    const [{ cause, why }] = await this.sql<[{ cause: keyof typeof UNPROVEN | null; why: string | null }]>`
      select halt_cause() as cause, (select why from halts_now limit 1)`;
    return cause ? { cause, why: why ?? UNPROVEN[cause] } : undefined;
  }

  /** Rejects as a filing would, if the store is halted. */
  readonly requireNewest = grouped<void, void>(async (calls) => {
    await this.sql`select require_newest()`;
    return calls;
  });

  /** `checkpoint` is the evidence, if it is one. A halt counts only while the log has the origin that it is about. */
  async record({ cause, why }: Halt, originNumber: number, checkpoint: string | null = null): Promise<void> {
    await this.sql`
      insert into halts (cause, why, origin_number, checkpoint) values (${cause}, ${why}, ${originNumber}, ${checkpoint})
      on conflict do nothing`;
  }

  /** The checkpoints that were recorded as evidence against this store. */
  async evidence(): Promise<string[]> {
    const rows = await this.sql<{ checkpoint: string }[]>`
      select checkpoint from halts
      where lifted_at is null and origin_number = current_origin() and checkpoint is not null`;
    return rows.map(({ checkpoint }) => checkpoint);
  }

  /** Must run in a transaction. After its commit, no filing or checkpoint is still on its way into this store. */
  async handOver(cause: "moving" | "retired", why: string): Promise<void> {
    await takeLock(this.sql, "custody");
    await this.sql`update custody set only_row = true`;
    await this.lift("moving");
    await this.record({ cause, why }, 0);
  }

  /** Lifts the recorded halts with these causes, or all of them. */
  async lift(...causes: HaltCause[]): Promise<void> {
    await this.sql`
      update halts set lifted_at = now()
      where lifted_at is null and (${causes.length === 0} or cause = any(${causes}::text[]))`;
  }

  /** Records the present disk, server and timeline as those of the newest copy. Recorded halts stay. */
  async take(): Promise<void> {
    await this.sql`select take_custody()`;
  }

  async markRestored(): Promise<void> {
    await this.sql`delete from custody`;
  }

  /** Changes whenever there is something new for the journal, or something that it lists has gone. */
  async countJournalEntries(): Promise<number[]> {
    const [{ counts }] = await this.sql<[{ counts: number[] }]>`
      select array[current_key(), (select count(*) from erasures), (select count(revoked_at) from tokens)] as counts`;
    return counts;
  }

  /** pg_upgrade starts again at timeline 1. */
  async wasUpgraded(): Promise<boolean> {
    return (
      (await this.sql`select from custody where timeline > 1 and (this_place()).timeline = 1`).length > 0
    );
  }

  async followTimeline(): Promise<void> {
    await this.sql`update custody set timeline = (this_place()).timeline`;
  }
}
