import { type Checkpoint, type LogKey, namesKey, parseLogKey } from "../../core/log/checkpoint.js";
import type { KeyList } from "../../core/log/key-list.js";
import { LogFault } from "../../core/log/tiles.js";
import type { Sql } from "./database.js";

export interface NumberedKey extends LogKey {
  /** 1 for the log's first key. */
  number: number;
  /** The size of the latest checkpoint when it took over. */
  fromSize: number;
  startedAt: Date | null;
}

/** The log's public keys. Private keys never reach the database. */
export class LogKeys {
  #known: NumberedKey[] = [];

  constructor(private readonly sql: Sql) {}

  /** Oldest first. Empty until a first start has named the log. */
  async all(): Promise<NumberedKey[]> {
    const rows = await this.sql<(Omit<NumberedKey, keyof LogKey> & { logKey: string })[]>`
      select 1 as number, log_key, 0::bigint as from_size, null as started_at from log_identity
      union all select number, log_key, from_size, started_at from later_keys order by number`;
    this.#known = rows.map(({ logKey, ...row }) => ({ ...parseLogKey(logKey), ...row }));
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

  async document(): Promise<KeyList> {
    const keys = await this.all();
    const [{ first, last }] = await this.sql<[{ first: number | null; last: number | null }]>`
      select min(size) as first, max(size) as last from checkpoints`;
    return {
      origin: keys[0]?.origin ?? "",
      keys: keys.map(({ text, fromSize, startedAt }, i) => {
        const lastSize = keys[i + 1]?.fromSize ?? last;
        return {
          key: text,
          first_size: lastSize ? fromSize || first : null,
          last_size: lastSize || null,
          current: i === keys.length - 1,
          started_at: startedAt?.toISOString() ?? null,
        };
      }),
    };
  }

  async add(number: number, { text }: LogKey, fromSize: number): Promise<void> {
    await this
      .sql`insert into later_keys (number, log_key, from_size) values (${number}, ${text}, ${fromSize})`;
  }

  /** The stored secret, which is `offered` if there was none. */
  async clientSecret(offered: Uint8Array): Promise<Uint8Array> {
    const [row] = await this.sql<{ secret: Uint8Array }[]>`select secret from client_secret`;
    if (row) return row.secret;
    await this.sql`insert into client_secret (secret) values (${offered}) on conflict do nothing`;
    return this.clientSecret(offered);
  }

  /** The first process to arrive names the log. */
  async nameOnce({ text }: LogKey): Promise<void> {
    await this.sql`insert into log_identity (log_key) values (${text}) on conflict do nothing`;
  }
}
