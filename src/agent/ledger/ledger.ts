// All that a party remembers. Every process that opens the same ledger is the same party, with one budget.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { ChirographError, InputError } from "../../core/base/errors.js";
import { grouped } from "../../core/base/grouped.js";
import { sha256Hex } from "../../core/base/platform.js";
import { flush } from "../../disk/durable.js";
import { Books, SCHEMA } from "./books.js";
import { type Database, LedgerError, openPostgres, openSqlite, type Sql } from "./database.js";
import type { DealEntry } from "./entry.js";

const SCHEMA_VERSION = "1";
const CACHED_FILE_BYTES = 16 * 1024 * 1024;

type Work<T> = (books: Books) => Promise<T>;
/** Gives the work's result, or its error. */
type Outcome = () => unknown;

export class Ledger {
  /** Files that are known to be in the ledger. Most deals pin the same few. */
  readonly #files = new LRUCache<string, Uint8Array>({
    maxSize: CACHED_FILE_BYTES,
    sizeCalculation: ({ length }) => length + 256,
  });
  readonly #commit = grouped((works: Work<unknown>[]) => this.#commitTogether(works));
  #isClosed = false;

  private constructor(
    private readonly database: Database,
    private readonly where: string,
  ) {}

  /** In a folder of the party's domain, so that two parties that are given one evidence folder share nothing. */
  static async open(folder: string, domain: string, store: string | undefined): Promise<Ledger> {
    const file = join(folder, domain, "ledger.sqlite");
    await mkdir(store ? folder : join(folder, domain), { recursive: true, mode: 0o700 });
    await flush(folder);
    const where = store ? `in PostgreSQL at ${new URL(store).host}` : file;
    let database: Database | undefined;
    try {
      database = await (store ? openPostgres(store, domain) : openSqlite(file));
      await database.transaction(createTables);
      return new Ledger(database, where);
    } catch (error) {
      await database?.close();
      throw new LedgerError(where, error);
    }
  }

  /**
   * Runs `work` alone on the ledger, and resolves once its changes are durable. If it throws, it changes nothing.
   * Simultaneous calls share one commit, so `work` must wait for nothing but its books.
   */
  async transaction<T>(work: Work<T>): Promise<T> {
    return (await this.#commit(work))() as T;
  }

  /** A deal that is in the ledger, as it is now. */
  deal(key: string): Promise<DealEntry> {
    return this.change(key, () => {});
  }

  /** Changes a deal that is in the ledger, and gives it as it then is. */
  change(key: string, change: (entry: DealEntry, books: Books) => unknown): Promise<DealEntry> {
    return this.transaction(async (books) => {
      const entry = await books.deal(key);
      if (!entry) throw new InputError("not_found", `The ledger no longer has the deal ${key}.`);
      await change(entry, books);
      await books.save(entry);
      return entry;
    });
  }

  async keepFiles(files: Uint8Array[]): Promise<void> {
    const fresh = files
      .map((content) => ({ sha256: sha256Hex(content), content }))
      .filter(({ sha256 }) => !this.#files.has(sha256));
    if (fresh.length === 0) return;
    await this.transaction(async (books) => {
      for (const { sha256, content } of fresh) await books.keepFile(sha256, content);
    });
    for (const { sha256, content } of fresh) this.#files.set(sha256, content);
  }

  /** Those of the files that the ledger holds. */
  async files(hashes: string[]): Promise<Uint8Array[]> {
    const files = [...new Set(hashes)].map(async (sha256) => {
      const content = this.#files.get(sha256) ?? (await this.transaction((books) => books.file(sha256)));
      this.#files.set(sha256, content);
      return content;
    });
    return (await Promise.all(files)).filter((file) => file !== undefined);
  }

  /** Values that all of the party's processes must agree on, such as its cards. */
  readonly shared = {
    read: (name: string) => this.transaction((books) => books.shared(name)),
    update: (name: string, change: (old: string | undefined) => string) =>
      this.transaction(async (books) => {
        const value = change(await books.shared(name));
        await books.share(name, value);
        return value;
      }),
  };

  /** Lets the transactions that were begun end first. */
  async close(): Promise<void> {
    if (this.#isClosed) return;
    await this.transaction(async () => {}).catch(() => {});
    this.#isClosed = true;
    await this.database.close();
  }

  async #commitTogether(works: Work<unknown>[]): Promise<Outcome[]> {
    if (this.#isClosed) throw new LedgerError(this.where, "the party was closed");
    return this.database
      .transaction(async (sql) => {
        const outcomes: Outcome[] = [];
        for (const work of works) outcomes.push(await attempt(sql, work));
        return outcomes;
      })
      .catch((error) => {
        throw new LedgerError(this.where, error);
      });
  }
}

/** A refusal undoes only its own work. Any other error is the database's, and fails the whole commit. */
async function attempt(sql: Sql, work: Work<unknown>): Promise<Outcome> {
  let hasWritten = false;
  const run: Sql["run"] = async (...statement) => {
    if (!hasWritten) await sql.run("savepoint attempt");
    hasWritten = true;
    await sql.run(...statement);
  };
  const outcome = await work(new Books({ ...sql, run })).then(
    (result) => () => result,
    async (error) => {
      if (!(error instanceof ChirographError)) throw error;
      if (hasWritten) await sql.run("rollback to attempt");
      return () => Promise.reject(error);
    },
  );
  if (hasWritten) await sql.run("release attempt");
  return outcome;
}

async function createTables(sql: Sql): Promise<void> {
  await sql.run("create table if not exists shared (name text primary key, value text not null)");
  const books = new Books(sql);
  const version = await books.shared("schema");
  if (version === SCHEMA_VERSION) return;
  if (version) throw new Error("a later release of Chirograph wrote it");
  for (const statement of SCHEMA) await sql.run(statement);
  await books.share("schema", SCHEMA_VERSION);
}
