// The two places where a ledger can live. Both run the same SQL, one transaction at a time across all processes.
import { realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import pLimit, { type LimitFunction } from "p-limit";
import { messageOf } from "../../core/base/display.js";
import { ChirographError } from "../../core/base/errors.js";
import { sha256Hex } from "../../core/base/platform.js";

type Parameter = string | number | Buffer | null;

/** Statements name their parameters $1, $2 and so on. */
export interface Sql {
  run(statement: string, ...parameters: Parameter[]): Promise<void>;
  one<Row>(statement: string, ...parameters: Parameter[]): Promise<Row | undefined>;
  all<Row>(statement: string, ...parameters: Parameter[]): Promise<Row[]>;
}

export interface Database {
  /** Resolves only after a durable commit. No other transaction on this ledger runs meanwhile. */
  transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

/** How long a transaction waits for that of another process. */
const LOCK_WAIT_SECONDS = 60;

/** The ledger's storage failed. That is never a fault of a record or of the other party. */
export class LedgerError extends ChirographError<"ledger_unavailable"> {
  override name = "LedgerError";

  constructor(where: string, cause: unknown) {
    super("ledger_unavailable", `The ledger ${where} cannot be used: ${messageOf(cause)}.`, { cause });
  }
}

/** Parties in one process queue here, so that none of them waits for a lock on a thread that its holder needs. */
const turns = new Map<string, LimitFunction>();

export async function openSqlite(path: string): Promise<Database> {
  const { default: Sqlite } = await import("libsql/promise");
  const file = join(realpathSync(dirname(path)), basename(path));
  const inTurn = turns.get(file) ?? pLimit(1);
  turns.set(file, inTurn);
  // The default rollback journal stays: this SQLite release can lose commits in WAL mode with several writers.
  const database = new Sqlite(file, { timeout: LOCK_WAIT_SECONDS * 1000 });
  // With this journal, a commit is the journal's deletion, and only EXTRA flushes that.
  await inTurn(() => database.exec("pragma synchronous = extra; pragma fullfsync = on"));

  const statements = new Map<string, ReturnType<typeof database.prepare>>();
  const prepared = (text: string) => {
    if (!statements.has(text)) statements.set(text, database.prepare(text.replaceAll("$", "?")));
    return statements.get(text);
  };
  const sql: Sql = {
    run: async (text, ...parameters) => void (await prepared(text)).run(parameters),
    one: async (text, ...parameters) => (await prepared(text)).get(parameters),
    all: async (text, ...parameters) => (await prepared(text)).all(parameters),
  };
  return {
    transaction: (work) =>
      inTurn(async () => {
        await database.exec("begin immediate");
        try {
          const result = await work(sql);
          await database.exec("commit");
          return result;
        } catch (error) {
          // After some errors SQLite has rolled back by itself, and then refuses this.
          await database.exec("rollback").catch(() => {});
          throw error;
        }
      }),
    close: () => inTurn(() => database.close()),
  };
}

/** Each domain gets a schema of its own, so that several parties, or a service, can share a database. */
export async function openPostgres(url: string, domain: string): Promise<Database> {
  const { default: postgres } = await import("postgres");
  const hash = sha256Hex(domain);
  const schema = `party_${domain.replaceAll(/\W/g, "_").slice(0, 40)}_${hash.slice(0, 12)}`;
  // Nothing is prepared or set for longer than a transaction, since a pooler may be in between.
  const pool = postgres(url, { max: 1, prepare: false, onnotice: false, connect_timeout: 10 });
  const preamble = `
    set local search_path = ${schema};
    set local synchronous_commit = on;
    set local lock_timeout = '${LOCK_WAIT_SECONDS}s';
    set local idle_in_transaction_session_timeout = '${LOCK_WAIT_SECONDS / 2}s';
    select pg_advisory_xact_lock(${Number.parseInt(hash.slice(0, 12), 16)})`;
  const database: Database = {
    async transaction(work) {
      // In an object, since the driver would treat an array as a list of queries.
      const { result } = await pool.begin("isolation level read committed", async (connection) => {
        await connection.unsafe(preamble);
        const all = <Row>(text: string, ...parameters: Parameter[]) =>
          connection.unsafe<Row[]>(text, parameters);
        return {
          result: await work({
            all,
            one: async <Row>(text: string, ...parameters: Parameter[]) =>
              (await all<Row>(text, ...parameters))[0],
            run: async (text, ...parameters) => void (await all(text, ...parameters)),
          }),
        };
      });
      return result;
    },
    close: () => pool.end({ timeout: 5 }),
  };
  try {
    // Asked first, so that a user who may not create schemas can be given one.
    await database.transaction(async (sql) => {
      if (!(await sql.one("select 1 from pg_namespace where nspname = $1", schema)))
        await sql.run(`create schema ${schema}`);
    });
    return database;
  } catch (error) {
    await database.close();
    throw error;
  }
}
