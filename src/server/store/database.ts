import postgres from "postgres";

/** A pool, or one transaction. */
export type Sql = postgres.ISql;
export type Fragment = postgres.Fragment;

export interface Database {
  sql: postgres.Sql;
  /** Says so if the database has stopped writing before its disk is full. A server cannot know. */
  lackOfSpace?(): string | undefined;
  /** Says so if the embedded database's folder is no longer at its path. */
  whyGone?(): string | undefined;
  close(): Promise<void>;
}

/** Given with each row in `unsealed`, and in each transaction that takes a lock. The database refuses a process that gives an older one. */
export const WRITER_VERSION = 3;

export const DRIVER_OPTIONS = {
  transform: { column: { from: postgres.toCamel } },
  // Sizes and ids stay far below 2^53.
  types: { int8: { to: 20, from: 20, parse: Number, serialize: String } },
  onnotice: false,
} as const;

/** For speed only. A prepared statement that was planned while its table was empty must not go on scanning it. */
export const PLANNER_SETTINGS = { enable_seqscan: "off", enable_bitmapscan: "off", jit: "off" } as const;

/** Cancelling may take another second, so a request hears of a dead database within ten. */
const TIMEOUT_SECONDS = 7;
const SERVER_SHARE = 6 / 7;

export interface ConnectOptions {
  /** For each statement. Migrations and the operator's commands may rightly take long, and give 0 for no limit. */
  timeoutSeconds?: number;
  /** No pooler is in between, so a connection keeps its settings and its prepared statements. */
  isDirect?: boolean;
}

export function connectPostgres(
  url: string,
  { timeoutSeconds: timeout = TIMEOUT_SECONDS, isDirect }: ConnectOptions = {},
): Database {
  const sql = postgres(url, {
    ...DRIVER_OPTIONS,
    max: 8,
    connect_timeout: 5,
    query_timeout: timeout,
    queue_timeout: timeout,
    cancel_timeout: 1,
    backoff: 0.2,
    // A pooler may move a client to another connection between any two transactions.
    ...(!isDirect && { prepare: false, max_pipeline: 1 }),
    connection: {
      application_name: "chirograph",
      ...(isDirect && PLANNER_SETTINGS),
      // The driver takes a prepared statement that it cancelled in a wait for a lock to be stale, and sends it again
      // with no limit. So the server has a limit too. It is the shorter, so that the driver's usually ends the second try.
      ...(isDirect && timeout > 0 && { statement_timeout: Math.round(timeout * SERVER_SHARE * 1000) }),
    },
  });
  return { sql, close: () => sql.end({ timeout: 5 }) };
}

/** A pooler greets a client with a process id of its own invention. */
export async function isDirectConnection(sql: Sql): Promise<boolean> {
  const result = await sql<[{ pid: number }]>`select pg_backend_pid() as pid`;
  return result[0].pid === result.state.pid;
}

/** One transaction. Each statement sees all that was committed before it, whatever the server's default. */
export async function inTransaction<T>(pool: postgres.Sql, work: (sql: Sql) => Promise<T>): Promise<T> {
  // In an object, since the driver would treat an array as a list of queries.
  const { result } = await pool.begin("isolation level read committed", async (sql) => ({
    result: await work(sql),
  }));
  return result;
}

/** require_newest() in the database shares the lock `custody`. */
const LOCKS = { migrate: 1, seal: 2, park: 3, custody: 4 };
/** "chir", to keep our locks apart from those of others in the same database. */
const LOCK_SPACE = 0x63686972;

/** Holds the lock until the transaction ends. A process that freezes for `idleMs` loses it. */
export async function takeLock(
  sql: Sql,
  lock: keyof typeof LOCKS,
  idleMs = TIMEOUT_SECONDS * 1000,
): Promise<void> {
  await sql`
    select set_config('idle_in_transaction_session_timeout', ${String(idleMs)}, true),
      set_config('chirograph.writer', ${String(WRITER_VERSION)}, true),
      pg_advisory_xact_lock(${LOCK_SPACE}::int, ${LOCKS[lock]}::int)`;
}

/** A transaction that only one process at a time can be in. */
export const exclusively = <T>(
  pool: postgres.Sql,
  lock: keyof typeof LOCKS,
  work: (sql: Sql) => Promise<T>,
): Promise<T> =>
  inTransaction(pool, async (sql) => {
    await takeLock(sql, lock, (pool.options.query_timeout ?? 0) * 1000);
    return work(sql);
  });

// PostgreSQL's manual, appendix A: connection, transaction state, rollback, resources, locks, shutdown, I/O.
const UNAVAILABLE_STATES = /^(08|25|40|53|55|57|58)/;
// A read-only server, a full disk or an I/O error.
const UNWRITABLE_STATES = /^(25006|53100|58)/;
const DRIVER_CODES = /^(CONNECT(ION)?_\w+|QUERY_TIMEOUT|QUEUE_TIMEOUT|CANCEL_UNANSWERED)$/;
const BROKEN_SOCKET_CODES = /^(ECONNRESET|ECONNABORTED|EPIPE|ETIMEDOUT|EHOSTUNREACH|ENETUNREACH)$/;

/** Whether the database cannot be reached or cannot work for now, as opposed to a fault of ours. */
export function isUnavailable(error: unknown): boolean {
  if (error instanceof postgres.PostgresError) return UNAVAILABLE_STATES.test(error.code);
  // One error for each address of the host.
  if (error instanceof AggregateError) return error.errors.some(isUnavailable);
  if (!(error instanceof Error)) return false;
  const { code = "", syscall } = error as NodeJS.ErrnoException;
  if (DRIVER_CODES.test(code) || syscall === "connect" || syscall === "getaddrinfo") return true;
  // A client that hangs up on its own request also gives ECONNRESET, but with neither of these.
  return BROKEN_SOCKET_CODES.test(code) && (syscall !== undefined || "query" in error);
}

/** Whether the database refused a write because it is not known to be the log's newest copy. */
export const isHalted = (error: unknown): boolean =>
  error instanceof postgres.PostgresError && error.code === "55C01";

/** Whether the database answers, but cannot store anything. */
export const isUnwritable = (error: unknown): boolean =>
  error instanceof postgres.PostgresError && UNWRITABLE_STATES.test(error.code);

// A scheduled row holds its next turn and when that was set. If it was set in the future, the clock has
// gone back since, and the row is due at once.

/** The assignments that put a row's next turn this far ahead. A null wait means never. */
export const dueIn = (sql: Sql, column: string, waitSeconds: number | null | Fragment): Fragment =>
  sql`scheduled_at = now(), ${sql(column)} = now() + make_interval(secs => ${waitSeconds})`;

const hasCome = (sql: Sql, column: string) => sql`${sql(column)} <= now()`;
const wasSetInFuture = (sql: Sql, column: string) => sql`${sql(column)} is not null and scheduled_at > now()`;

export const isDue = (sql: Sql, column: string): Fragment =>
  sql`(${hasCome(sql, column)} or ${wasSetInFuture(sql, column)})`;

/** Two selects, so that each has an index to use. */
export const dueRows = (sql: Sql, rows: Fragment, column: string, limit: number): Fragment => sql`(
  (select * from ${rows} where ${hasCome(sql, column)} order by ${sql(column)} limit ${limit}) union all
  (select * from ${rows} where ${wasSetInFuture(sql, column)} order by scheduled_at limit ${limit}))`;
