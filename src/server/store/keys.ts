import { type Checkpoint, type LogKey, namesKey, parseLogKey } from "../../core/log/checkpoint.js";
import { LogFault } from "../../core/log/tiles.js";
import type { Sql } from "./database.js";

export interface NumberedKey extends LogKey {
  /** 1 for the log's first key. */
  number: number;
}

/** The log's public keys. Private keys never reach the database. */
export class LogKeys {
  #known: NumberedKey[] = [];

  constructor(private readonly sql: Sql) {}

  /** Oldest first. Empty until a first start has named the log. */
  async all(): Promise<NumberedKey[]> {
    const rows = await this.sql<{ logKey: string }[]>`select log_key from log_identity`;
    this.#known = rows.map(({ logKey }, i) => ({ ...parseLogKey(logKey), number: i + 1 }));
    return this.#known;
  }

  async current(): Promise<NumberedKey> {
    const key = (await this.all()).at(-1);
    if (!key) throw new LogFault("The database holds no log key.");
    return key;
  }

  /** The key whose line a stored checkpoint bears. Keys are only ever added, so they are read only when one is new. */
  async signerOf(checkpoint: Checkpoint): Promise<NumberedKey> {
    const isSigner = (key: LogKey) => namesKey(checkpoint, key);
    const key = this.#known.find(isSigner) ?? (await this.all()).find(isSigner);
    if (!key) throw new LogFault(`The checkpoint of size ${checkpoint.size} is not by any key of this log.`);
    return key;
  }

  /** The first process to arrive names the log. */
  async nameOnce({ text }: LogKey): Promise<void> {
    await this.sql`insert into log_identity (log_key) values (${text}) on conflict do nothing`;
  }
}
