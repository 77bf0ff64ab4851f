// PGlite: PostgreSQL in this process, made durable and reached through the same driver as a server.
import { existsSync, fsyncSync } from "node:fs";
import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Duplex } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { PGlite } from "@electric-sql/pglite";
import postgres from "postgres";
import { InputError } from "../../core/base/errors.js";
import { flush } from "../../disk/durable.js";
import { tryLock } from "../../disk/lock.js";
import { type Database, DRIVER_OPTIONS, SESSION_SETTINGS } from "./database.js";

const SETTINGS = {
  ...SESSION_SETTINGS,
  // The default, fdatasync, is a no-op in this build.
  wal_sync_method: "fsync",
  shared_buffers: "32MB",
};
const START_PARAMS = [
  ...PGlite.defaultStartParams.filter((parameter) => parameter !== "-F"),
  ...Object.entries(SETTINGS).flatMap(([name, value]) => ["-c", `${name}=${value}`]),
];

const UPKEEP_MS = 30_000;

export async function openEmbedded(folder: string): Promise<Database> {
  await mkdir(dirname(folder), { recursive: true, mode: 0o700 });
  // Two processes on one folder would lose rows without a word.
  const unlock = await tryLock(`${folder}.lock`);
  if (!unlock)
    throw new InputError(
      "locked",
      `${dirname(folder)} is in use by another chirograph process. Stop it, or use PostgreSQL to run several.`,
    );

  if (!existsSync(folder)) await initialise(folder);
  const pglite = await start(folder);
  const sql = postgres({
    ...DRIVER_OPTIONS,
    host: "embedded",
    user: "postgres",
    database: "postgres",
    ssl: false,
    max: 1,
    max_lifetime: null,
    idle_timeout: null,
    connect_timeout: null,
    socket: () => wireTo(pglite),
  });

  // No background process runs here, so without this the WAL and the dead rows would only grow.
  const upkeep = setInterval(() => {
    Promise.all([sql`vacuum unsealed, parked, proofs, branches, sources`, sql`checkpoint`]).catch(() => {});
  }, UPKEEP_MS).unref();

  return {
    sql,
    async close() {
      clearInterval(upkeep);
      await sql.end({ timeout: 5 });
      await pglite.close();
      await unlock();
    },
  };
}

/** A kill during first start leaves a folder that cannot be opened, so it is made aside and then renamed. */
async function initialise(folder: string): Promise<void> {
  const aside = `${folder}.new`;
  await rm(aside, { recursive: true, force: true });
  await (await PGlite.create(aside)).close();
  for (const name of ["", ...(await readdir(aside, { recursive: true }))]) await flush(join(aside, name));
  await rename(aside, folder);
  await flush(dirname(folder));
}

interface NodeFileSystem {
  stream_ops: { fsync?(stream: { nfd?: number }): number };
}

/** Emscripten's file system has no fsync. It is supplied before PostgreSQL starts, since recovery syncs too. */
function start(folder: string): Promise<PGlite> {
  const supplyFsync = (module: object) => {
    (module as { NODEFS: NodeFileSystem }).NODEFS.stream_ops.fsync = (stream) => {
      syncStream(stream);
      return 0;
    };
  };
  return PGlite.create(folder, {
    startParams: START_PARAMS,
    extensions: {
      fsync: {
        name: "fsync",
        setup: async (_pglite, options) => ({
          emscriptenOpts: { ...options, preRun: [...(options.preRun ?? []), supplyFsync] },
        }),
      },
    },
  });
}

function syncStream({ nfd }: { nfd?: number }): void {
  if (nfd !== undefined) fsyncSync(nfd);
}

const TERMINATE = "X".charCodeAt(0);

function wireTo(pglite: PGlite): Duplex {
  const wire: Duplex = new Duplex({
    read() {},
    write(message: Buffer, _encoding, done) {
      if (message[0] === TERMINATE) return done();
      // PGlite answers at once. Without a pause, a busy job would keep HTTP requests from being read.
      nextTurn()
        .then(() =>
          pglite.execProtocolRawStream(message, { onRawData: (reply) => wire.push(Buffer.from(reply)) }),
        )
        .then(() => done(), done);
    },
    final(done) {
      done();
      wire.destroy();
    },
  });
  return wire;
}
