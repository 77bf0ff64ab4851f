// Erasing a record, and keeping it erased when the database is restored from before that day.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import * as v from "valibot";
import { InputError } from "../../core/base/errors.js";
import { readIfPresent, replaceFile } from "../../disk/durable.js";
import { withLock } from "../../disk/lock.js";
import { type Database, inTransaction } from "../store/database.js";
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

const add = ({ sql: pool }: Database, erasure: Erasure) =>
  inTransaction(pool, (sql) => new Erasures(sql).add(erasure));

/** Doing it again changes nothing, and gives the first tombstone. */
export async function eraseRecord(
  database: Database,
  dataDir: string,
  address: string,
  reason: string,
): Promise<Erasure & { isNew: boolean }> {
  const isNew = await add(database, { address, reason, erasedAt: new Date() });
  await reconcileErasures(database, dataDir);
  const erasure = (await new Erasures(database.sql).all()).find((each) => each.address === address);
  if (!erasure) throw new InputError("not_found", `No record with the hash ${address} is on file.`);
  return { ...erasure, isNew };
}

export const erasuresFile = (dataDir: string): string => join(dataDir, "erasures.jsonl");

/** Gives the database and the erasures file each other's erasures. Returns how many the database lacked. */
export async function reconcileErasures(database: Database, dataDir: string): Promise<number> {
  const path = erasuresFile(dataDir);
  const [inDatabase, inFile] = [await new Erasures(database.sql).all(), await readErasures(path)];
  let erasedAgain = 0;
  for (const erasure of missingFrom(inDatabase, inFile)) if (await add(database, erasure)) erasedAgain++;

  if (missingFrom(inFile, inDatabase).length > 0) {
    await mkdir(dataDir, { recursive: true, mode: 0o700 });
    await withLock(`${path}.lock`, async () => {
      const current = await readErasures(path);
      await replaceFile(path, [...current, ...missingFrom(current, inDatabase)].map(lineOf).join(""));
    });
  }
  return erasedAgain;
}

function missingFrom(held: Erasure[], others: Erasure[]): Erasure[] {
  const addresses = new Set(held.map(({ address }) => address));
  return others.filter(({ address }) => !addresses.has(address));
}

const lineOf = ({ address, erasedAt, reason }: Erasure) =>
  `${JSON.stringify({ canonical_sha256: address, erased_at: erasedAt, reason })}\n`;

const Line = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    canonical_sha256: v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/)),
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
    return { address: output.canonical_sha256, erasedAt: new Date(output.erased_at), reason: output.reason };
  });
}
