// Erasing a record, and keeping it erased when the database is restored from before that day.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Logger } from "pino";
import * as v from "valibot";
import { InputError } from "../../core/base/errors.js";
import { readIfPresent, replaceFile } from "../../disk/durable.js";
import { withLock } from "../../disk/lock.js";
import { causeOf } from "../../net/unreachable.js";
import { type Database, inTransaction, isUnavailable, type Sql } from "../store/database.js";
import { type Erasure, Erasures } from "../store/erasures.js";

const MAX_REASON_LENGTH = 500;

export function readReason(text: string): string {
  const reason = text.trim();
  if (!reason || reason.length > MAX_REASON_LENGTH || /\p{Cc}/u.test(reason))
    throw new InputError(
      "bad_option",
      `The reason must be one line of 1 to ${MAX_REASON_LENGTH} characters. It will be public for good.`,
    );
  return reason;
}

/** Doing it again changes nothing, and gives the first tombstone. */
export async function eraseRecord(
  { sql: pool }: Database,
  dataDir: string,
  address: string,
  reason: string,
): Promise<Erasure & { isNew: boolean }> {
  const erasures = new Erasures(pool);
  if (await erasures.isOnlyParked(address))
    throw new InputError(
      "not_ready",
      `${address} is parked: it waits for a key, and is served to nobody. Erase it if it is filed. Otherwise it is dropped when its wait ends.`,
    );
  const isNew = await inTransaction(pool, (sql) =>
    new Erasures(sql).add({ address, reason, erasedAt: new Date() }),
  );
  await updateList(pool, dataDir);
  const erasure = (await erasures.all()).find((each) => each.address === address);
  if (!erasure) throw new InputError("not_found", `No record with the hash ${address} is on file.`);
  return { ...erasure, isNew };
}

export const erasuresFile = (dataDir: string): string => join(dataDir, "erasures.jsonl");

/** Erases what the file lists and the database holds, and says how many. Must run in a transaction. */
export async function eraseListed(sql: Sql, dataDir: string): Promise<number> {
  const erasures = new Erasures(sql);
  let erased = 0;
  for (const erasure of missingFrom(await erasures.all(), await readErasures(erasuresFile(dataDir))))
    if (await erasures.add(erasure)) erased++;
  return erased;
}

/** Adds the database's erasures to the file. */
async function updateList(sql: Sql, dataDir: string): Promise<void> {
  const path = erasuresFile(dataDir);
  const inDatabase = await new Erasures(sql).all();
  if (missingFrom(await readErasures(path), inDatabase).length === 0) return;
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  await withLock(`${path}.lock`, async () => {
    const listed = await readErasures(path);
    await replaceFile(path, [...listed, ...missingFrom(listed, inDatabase)].map(lineOf).join(""));
  });
}

const INTERVAL_MS = 5000;

/**
 * Keeps the database and the file in step while the service runs: `erase` may have been run on another machine,
 * and a record that a restore lost may be sent again. Returns the function that stops it.
 */
export async function keepErasures(
  { sql: pool }: Database,
  dataDir: string,
  logger: Logger,
): Promise<() => void> {
  const eraseAgain = async () => {
    const records = await inTransaction(pool, (sql) => eraseListed(sql, dataDir));
    if (records > 0) logger.warn({ records }, "erased again what a restore brought back");
  };
  let lastProblem: string | undefined;
  const warnOnce = (error: unknown) => {
    const why = causeOf(error);
    // The health monitor reports a database that is down.
    if (why !== lastProblem && !isUnavailable(error))
      logger.warn({ why }, "erasures.jsonl could not be kept in step");
    lastProblem = why;
  };
  // The service must not start if it could serve an erased record.
  await eraseAgain();
  await updateList(pool, dataDir).catch(warnOnce);
  const timer = setInterval(
    () =>
      eraseAgain()
        .then(() => updateList(pool, dataDir))
        .catch(warnOnce),
    INTERVAL_MS,
  ).unref();
  return () => clearInterval(timer);
}

function missingFrom(held: Erasure[], others: Erasure[]): Erasure[] {
  const addresses = new Set(held.map(({ address }) => address));
  return others.filter(({ address }) => !addresses.has(address));
}

const lineOf = ({ address, identity, erasedAt, reason }: Erasure) =>
  `${JSON.stringify({ canonical_sha256: address, identity, erased_at: erasedAt, reason })}\n`;

const Hash = v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/));
const Line = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    canonical_sha256: Hash,
    identity: v.optional(Hash),
    erased_at: v.pipe(v.string(), v.isoTimestamp()),
    reason: v.pipe(v.string(), v.nonEmpty()),
  }),
);

async function readErasures(path: string): Promise<Erasure[]> {
  const lines = String((await readIfPresent(path)) ?? "").split("\n");
  return lines.flatMap((line, i) => {
    if (!line.trim()) return [];
    const { success, output } = v.safeParse(Line, line.trim());
    if (!success)
      throw new InputError("bad_shape", `Line ${i + 1} of ${path} is damaged. Repair it from your copy.`);
    const { canonical_sha256: address, identity, erased_at: erasedAt, reason } = output;
    return { address, identity, erasedAt: new Date(erasedAt), reason };
  });
}
