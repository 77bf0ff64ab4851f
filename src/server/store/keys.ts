import { randomBytes } from "node:crypto";
import type { KeyList } from "../../core/api/documents.js";
import { type Checkpoint, type LogKey, namesKey, parseLogKey } from "../../core/log/checkpoint.js";
import { LogFault } from "../../core/log/tiles.js";
import { Batches } from "./batches.js";
import type { Sql } from "./database.js";

export interface NumberedKey extends LogKey {
  /** 1 for the log's first key. */
  number: number;
  /** 1 for the log's first origin. */
  originNumber: number;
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
      select 1 as number, 1 as origin_number, log_key, 0::bigint as from_size, null as started_at from log_identity
      union all select number, origin_number, log_key, from_size, started_at from later_keys order by number`;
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
      origin: keys.at(-1)?.origin ?? "",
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

  async addFirst({ text }: LogKey): Promise<void> {
    await this.sql`insert into log_identity (log_key) values (${text})`;
  }

  /** Makes this the current key, from the latest checkpoint on. Must run under the sealer's lock. */
  async add({ text, origin }: LogKey, startedAt = new Date()): Promise<NumberedKey> {
    const before = await this.current();
    const originNumber = before.originNumber + Number(origin !== before.origin);
    // No batch spans two keys, so a record's bundle keeps its key when it is stamped.
    await new Batches(this.sql).closeAtLatestCheckpoint();
    await this.sql`
      insert into later_keys (number, origin_number, log_key, from_size, started_at)
      select ${before.number + 1}, ${originNumber}, ${text}, coalesce(max(size), 0), ${startedAt} from checkpoints`;
    // To a witness, a new origin is a new log.
    await this.sql`
      update witnesses set origin_number = ${originNumber}, reported_size = 0, cosigned_size = 0, asked_size = null,
        is_inconsistent = false, is_asked = false, failures = 0, problem = null
      where origin_number <> ${originNumber}`;
    return this.current();
  }

  /** It keys the hashes that stand for clients' addresses. The first process to ask makes it. */
  async clientSecret(): Promise<Uint8Array> {
    const [row] = await this.sql<{ secret: Uint8Array }[]>`select secret from client_secret`;
    if (row) return row.secret;
    await this.sql`insert into client_secret (secret) values (${randomBytes(32)}) on conflict do nothing`;
    return this.clientSecret();
  }
}
