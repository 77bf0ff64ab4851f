import postgres from "postgres";

/** A pool, or one transaction. */
export type Sql = postgres.ISql;
export type Fragment = postgres.Fragment;

export interface Database {
  sql: postgres.Sql;
  close(): Promise<void>;
}

export const DRIVER_OPTIONS = {
  transform: { column: { from: postgres.toCamel } },
  // Sizes and ids stay far below 2^53.
  types: { int8: { to: 20, from: 20, parse: Number, serialize: String } },
  onnotice: false,
} as const;

export const SESSION_SETTINGS = {
  // Whatever the server's default: 201 promises that the commit is on disk.
  synchronous_commit: "on",
  default_transaction_isolation: "read committed",
  // Every hot query has its index. A plan made while a table was empty must not go on scanning it.
  enable_seqscan: "off",
  enable_bitmapscan: "off",
  jit: "off",
} as const;

/** With the second that cancelling may take, a request hears of a dead database within ten. */
const PATIENCE_SECONDS = 7;

/** `patient` is for migrations and the operator's commands, which may rightly take long. */
export function connectPostgres(url: string, { patient = false } = {}): Database {
  const limit = patient ? 0 : PATIENCE_SECONDS;
  const sql = postgres(url, {
    ...DRIVER_OPTIONS,
    max: 8,
    connect_timeout: 5,
    query_timeout: limit,
    queue_timeout: limit,
    cancel_timeout: 1,
    backoff: 0.2,
    connection: {
      ...SESSION_SETTINGS,
      application_name: "chirograph",
      // A frozen process must not keep the sealer's lock.
      idle_in_transaction_session_timeout: limit * 1000,
    },
  });
  return { sql, close: () => sql.end({ timeout: 5 }) };
}

const LOCKS = { migrate: 1, seal: 2, park: 3 };
/** "chir", to keep our locks apart from those of others in the same database. */
const LOCK_SPACE = 0x63686972;

/** A transaction that only one process at a time can be in. */
export async function exclusively<T>(
  pool: postgres.Sql,
  lock: keyof typeof LOCKS,
  work: (sql: Sql) => Promise<T>,
): Promise<T> {
  const { result } = await pool.begin(async (sql) => {
    await sql`select pg_advisory_xact_lock(${LOCK_SPACE}::int, ${LOCKS[lock]}::int)`;
    return { result: await work(sql) };
  });
  return result;
}

// Connection, read-only or aborted transaction, rollback, resources, locks, shutdown, I/O.
const PASSING_STATES = /^(08|25|40|53|55|57|58)/;
const PASSING_CODES = /^(CONNECT|QUE(RY|UE)_TIMEOUT|E[A-Z_]+$)/;

/** Whether waiting may cure this, as opposed to a fault of ours. */
export function isUnavailable(error: unknown): boolean {
  if (error instanceof postgres.PostgresError) return PASSING_STATES.test(error.code);
  return error instanceof Error && "code" in error && PASSING_CODES.test(String(error.code));
}
