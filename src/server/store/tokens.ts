import { fromHex, randomHex } from "../../core/base/encoding.js";
import { groupedLookUp } from "../../core/base/grouped.js";
import { sha256Hex } from "../../core/base/platform.js";
import type { Sql } from "./database.js";

/** Tells our tokens from others that a gateway may pass on, and lets a secret scanner find one. */
export const TOKEN_PREFIX = "chg_";

interface ValidToken {
  id: number;
  /** Null if the service's own limit applies. */
  rateLimit: number | null;
}

export interface ListedToken {
  name: string;
  rateLimit: number | null;
  createdAt: Date;
  revokedAt: Date | null;
  filingsByMonth: Record<string, number>;
}

export class Tokens {
  constructor(private readonly sql: Sql) {}

  /** Gives the new token, which is stored only as a hash. Undefined if a valid token has this name. */
  async add(name: string, rateLimit: number | null): Promise<string | undefined> {
    const token = TOKEN_PREFIX + randomHex(32);
    const { count } = await this.sql`
      insert into tokens (name, hash, rate_limit) values (${name}, ${fromHex(sha256Hex(token))}, ${rateLimit})
      on conflict do nothing`;
    return count > 0 ? token : undefined;
  }

  /** False if no token ever had this name. */
  async revoke(name: string): Promise<boolean> {
    const { count } = await this
      .sql`update tokens set revoked_at = coalesce(revoked_at, now()) where name = ${name}`;
    return count > 0;
  }

  revocations(): Promise<{ hash: string; name: string; revokedAt: Date }[]> {
    return this.sql`
      select encode(hash, 'hex') as hash, name, revoked_at from tokens where revoked_at is not null order by id`;
  }

  /** For a revocation that is newer than this database, which may never have held the token. */
  async addRevocation(hash: string, name: string, revokedAt: Date): Promise<void> {
    await this.sql`
      insert into tokens (name, hash, created_at, revoked_at) values (${name}, ${fromHex(hash)}, ${revokedAt}, ${revokedAt})
      on conflict (hash) do update set revoked_at = coalesce(tokens.revoked_at, excluded.revoked_at)`;
  }

  /** Never cached, so that a revocation takes effect at once in every process. */
  ifValid(token: string): Promise<ValidToken | undefined> {
    return this.#byHash(sha256Hex(token));
  }

  readonly #byHash = groupedLookUp(
    (hashes: string[]) => this.sql<(ValidToken & { hash: string })[]>`
      select id, rate_limit, encode(hash, 'hex') as hash from tokens
      where hash = any(${hashes.map(fromHex)}::bytea[]) and revoked_at is null`,
    ({ hash }) => hash,
  );

  /** Oldest first, with the revoked ones. */
  list(): Promise<ListedToken[]> {
    return this.sql<ListedToken[]>`
      select name, rate_limit, created_at, revoked_at, (
        select coalesce(json_object_agg(month, filings order by month), '{}') from token_filings where token_id = id
      ) as filings_by_month
      from tokens order by id`;
  }
}
