// The three ways to open the embedded database. Each gives the same driver as a PostgreSQL server does.

import { existsSync, rmSync, statfsSync } from "node:fs";
import { mkdir, mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Duplex } from "node:stream";
import postgres from "postgres";
import { hasCode, InputError } from "../../core/base/errors.js";
import { createFile } from "../../disk/durable.js";
import { tryLock, type Unlock } from "../../disk/lock.js";
import { retrying } from "../../net/retry.js";
import { watchFolder } from "../custody/folder-id.js";
import { type Database, DRIVER_OPTIONS } from "./database.js";
import { checkpointLockOf, copyFolder } from "./embedded/copy.js";
import { createFolder, startEngine } from "./embedded/engine.js";
import { admitGuests, connectAsGuest } from "./embedded/guests.js";
import { Sessions } from "./embedded/sessions.js";
import { allMigrations, appliedMigrations } from "./migrate.js";

const MIB = 2 ** 20;
/** The engine dies if it cannot start a new 16 MiB file of its write-ahead log. The rest is for one large write. */
const RESERVE_MIB = 32;
/** What a new, empty database takes. */
const NEW_FOLDER_MIB = 40;
const UPKEEP_MS = 30_000;
/** Long enough for the process that holds the lock to start. */
const GUEST_PATIENCE_SECONDS = 20;

/** For the service: opens the folder, or refuses if another process has it. */
export async function openEmbedded(folder: string): Promise<Database> {
  const unlock = await tryLockFolder(folder);
  if (!unlock) throw inUse(folder);
  return openLocked(folder, unlock);
}

/** For a command that writes: opens the folder, or joins the process that has it. */
export function openOrJoinEmbedded(
  folder: string,
  patienceSeconds = GUEST_PATIENCE_SECONDS,
): Promise<Database> {
  const attempt = async () => {
    const unlock = await tryLockFolder(folder);
    if (unlock) return openLocked(folder, unlock);
    requireSpace(folder);
    // The host's own statements have names, which a guest's would clash with.
    const sql = driverOn(() => connectAsGuest(folder), { prepare: false });
    const close = () => sql.end({ timeout: 5 });
    const applied = await appliedMigrations(sql).catch(() => undefined);
    // Only the host migrates. The engine of an older release does not know its folder, so it would look like a copy.
    if (applied && applied.length >= (await allMigrations()).length) return { sql, close };
    await close();
    throw applied ? inUse(folder, "an older release. Stop it") : inUse(folder);
  };
  const shouldRetry = (error: Error) => hasCode(error, "locked");
  return retrying(attempt, { patienceSeconds, maxSeconds: 0.5, shouldRetry });
}

/** For a command that only reads: opens a private copy, so that it neither writes nor holds up a service. */
export async function openCopyOfEmbedded(folder: string): Promise<Database> {
  const temporary = await mkdtemp(join(tmpdir(), "chirograph-copy-"));
  const remove = () => {
    process.off("exit", remove);
    rmSync(temporary, { recursive: true, force: true });
  };
  process.on("exit", remove);
  try {
    const copy = join(temporary, "database");
    await copyFolder(folder, copy);
    const engine = await startEngine(copy, folder);
    const sessions = new Sessions(engine);
    const sql = driverOn(() => sessions.open());
    return {
      sql,
      async close() {
        await sql.end({ timeout: 5 });
        await engine.close();
        remove();
      },
    };
  } catch (error) {
    remove();
    if (!hasCode(error, "ENOSPC")) throw error;
    throw new InputError(
      "not_ready",
      `This command reads a copy of ${folder}, and ${tmpdir()} has no room for it. Set TMPDIR to a folder that has.`,
    );
  }
}

/** Two processes on one folder would silently lose rows. */
async function tryLockFolder(folder: string): Promise<Unlock | undefined> {
  await mkdir(dirname(folder), { recursive: true, mode: 0o700 });
  return tryLock(`${folder}.lock`);
}

const inUse = (
  folder: string,
  by = "another chirograph process. Stop it, or use PostgreSQL to run several",
) => new InputError("locked", `${dirname(folder)} is in use by ${by}.`);

async function openLocked(folder: string, unlock: Unlock): Promise<Database> {
  try {
    if (!existsSync(folder)) {
      requireSpace(folder, NEW_FOLDER_MIB + RESERVE_MIB);
      await createFolder(folder);
    }
    requireSpace(folder);
    await createFile(checkpointLockOf(folder), "");
    const engine = await startEngine(folder);
    // The engine opens its files by their paths, so it must not run on in whatever has taken the folder's place.
    const whyGone = watchFolder(folder);
    const sessions = new Sessions(engine, () =>
      whyGone() ? "nothing" : lackOfSpace(folder) ? "read" : "write",
    );
    const dismissGuests = await admitGuests(folder, sessions);
    const sql = driverOn(() => sessions.open());
    // A failure is tried again next time, and whatever causes it also shows in /readyz.
    const timer = setInterval(() => upkeep(sql, folder).catch(() => {}), UPKEEP_MS).unref();
    return {
      sql,
      lackOfSpace: () => lackOfSpace(folder),
      whyGone,
      async close() {
        clearInterval(timer);
        await dismissGuests();
        await sql.end({ timeout: 5 });
        // Closing makes a checkpoint, which needs room. Without one, the next start replays the write-ahead log.
        if (!whyGone() && !lackOfSpace(folder)) await engine.close();
        await unlock();
      },
    };
  } catch (error) {
    await unlock();
    throw error;
  }
}

const driverOn = (socket: () => Duplex | Promise<Duplex>, { prepare = true } = {}) =>
  postgres({
    ...DRIVER_OPTIONS,
    host: "embedded",
    user: "postgres",
    database: "postgres",
    ssl: false,
    max: 1,
    max_lifetime: null,
    idle_timeout: null,
    connect_timeout: null,
    prepare,
    socket,
  });

function lackOfSpace(folder: string, neededMib = RESERVE_MIB): string | undefined {
  const { bavail, bsize } = statfsSync(existsSync(folder) ? folder : dirname(folder));
  const freeMib = Math.floor((bavail * bsize) / MIB);
  return freeMib < neededMib
    ? `The disk of the embedded database is nearly full: it has ${freeMib} MiB of free space, and writing needs ${neededMib} MiB.`
    : undefined;
}

function requireSpace(folder: string, neededMib?: number): void {
  const why = lackOfSpace(folder, neededMib);
  if (why) throw new InputError("not_ready", `${dirname(folder)}: ${why}`);
}

/** The engine has no background processes, so without this its write-ahead log and dead rows would only grow. */
async function upkeep(sql: postgres.Sql, folder: string): Promise<void> {
  if (lackOfSpace(folder)) return;
  // An append-only table has no dead rows, but must still be vacuumed before transaction ids wrap around.
  const tables = await sql<{ name: string }[]>`
    select oid::regclass::text as name from pg_class where relkind = 'r' and (
      age(relfrozenxid) > current_setting('autovacuum_freeze_max_age')::int
      or relnamespace = 'public'::regnamespace
        and not exists (select from pg_trigger where tgrelid = pg_class.oid and tgname = 'append_only'))`;
  for (const { name } of tables) await sql.unsafe(`vacuum ${name}`);
  const unlock = await tryLock(checkpointLockOf(folder));
  if (unlock) await sql`checkpoint`.finally(unlock);
}
