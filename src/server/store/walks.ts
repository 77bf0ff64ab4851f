import { fromHex } from "../../core/base/encoding.js";
import { sha256Hex } from "../../core/base/platform.js";
import { generatePrivateKey } from "../../core/base/private-key.js";
import type { AgreementKey, SignedWalk } from "../../core/conduct/walk.js";
import type { Sql } from "./database.js";

interface StoredWalk {
  walk: SignedWalk;
  /** A hash of the keys and the declaration that were walked. */
  setUp: string;
  /** Each assertion's result, in order. */
  results: string;
  passed: boolean;
}

interface Lease {
  /** Rises whenever the lease is taken or ended. */
  turn: number;
  wasJustTried: boolean;
}

type Row = Omit<StoredWalk, "walk"> & { wrapper: string };

/** The walks that this service has signed, and the key that it signs them with. */
export class Walks {
  constructor(private readonly sql: Sql) {}

  /** In PEM. The first process to ask makes it. */
  async measurerKey(): Promise<string> {
    const [row] = await this.sql<{ pem: string }[]>`select pem from measurer_key`;
    if (row) return row.pem;
    await this.sql`insert into measurer_key (pem) values (${generatePrivateKey()}) on conflict do nothing`;
    return this.measurerKey();
  }

  async find(domain: string, sha256: string): Promise<SignedWalk | undefined> {
    const [row] = await this.sql<Row[]>`
      select wrapper from walks where sha256 = ${fromHex(sha256)} and domain = ${domain}`;
    return row && JSON.parse(row.wrapper);
  }

  /** `recent` is the newest walk, if it is young enough to reuse. */
  async stateOf(domain: string, seconds: { reuseSeconds: number; retrySeconds: number }) {
    // The turn is read first, so that a walk which ends between the two statements makes `takeLease` fail.
    const [lease = { turn: 0, wasJustTried: false }] = await this.sql<Lease[]>`
      select turn, ends_at between now() - make_interval(secs => ${seconds.retrySeconds}) and now() as was_just_tried
      from walk_leases where domain = ${domain}`;
    const [row] = await this.sql<(Row & { walksToday: number })[]>`
      select wrapper, set_up, results, passed, count(*) over () as walks_today from walks
      where domain = ${domain} and made_at > now() - make_interval(secs => ${seconds.reuseSeconds})
      order by id desc limit 1`;
    const recent: StoredWalk | undefined = row && { ...row, walk: JSON.parse(row.wrapper) };
    return { ...lease, recent, walksToday: row?.walksToday ?? 0 };
  }

  /** False if another process is walking the domain, or has done so since `turn` was read. */
  async takeLease(domain: string, turn: number, seconds: number): Promise<boolean> {
    const { count } = await this.sql`
      insert into walk_leases as lease values (${domain}, 1, now() + make_interval(secs => ${seconds}))
      on conflict (domain) do update set turn = lease.turn + 1, ends_at = excluded.ends_at
      where lease.turn = ${turn} and lease.ends_at <= now()`;
    return count > 0;
  }

  async endLease(domain: string): Promise<void> {
    await this.sql`update walk_leases set turn = turn + 1, ends_at = now() where domain = ${domain}`;
  }

  async firstSeen(domain: string, publicKey: string): Promise<Date | undefined> {
    const [row] = await this.sql<{ first: Date | null }[]>`
      select min(key_first_seen) as first from walks where domain = ${domain} and agreement_key = ${publicKey}`;
    return row?.first ?? undefined;
  }

  async add(domain: string, { walk, setUp, results, passed }: StoredWalk, key?: AgreementKey): Promise<void> {
    await this.sql`
      insert into walks (sha256, domain, wrapper, set_up, results, passed, agreement_key, key_first_seen)
      values (${fromHex(sha256Hex(walk.record_canonical))}, ${domain}, ${JSON.stringify(walk)}, ${setUp}, ${results},
        ${passed}, ${key?.public_key_ed25519_b64 ?? null}, ${key ? new Date(key.first_seen) : null})`;
  }
}
