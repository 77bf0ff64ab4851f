// PGlite is PostgreSQL compiled to run inside this process. This file makes it durable, and notices its death.
import { fstatSync, fsyncSync, writeSync } from "node:fs";
import { readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { messageOf } from "../../../core/base/display.js";
import { InputError } from "../../../core/base/errors.js";
import { cannotSyncFolders, flush, readIfPresent } from "../../../disk/durable.js";
import { packageFile } from "../../../disk/package-files.js";
import { databaseFolderId } from "../../custody/folder-id.js";
import { PLANNER_SETTINGS } from "../database.js";

const SETTINGS = {
  ...PLANNER_SETTINGS,
  // The default, fdatasync, does nothing in this build.
  wal_sync_method: "fsync",
  shared_buffers: "32MB",
};

/** A kill during the first start would leave a folder that cannot be opened, so it is made aside and renamed. */
export async function createFolder(folder: string): Promise<void> {
  const aside = `${folder}.new`;
  await rm(aside, { recursive: true, force: true });
  // Making a database from nothing takes seconds and nearly a gibibyte, so the build has made one.
  const empty = await readIfPresent(packageFile("dist/empty-database.tar.gz"));
  await (
    await PGlite.create(aside, {
      loadDataDir: empty && new Blob([new Uint8Array(empty)], { type: "application/x-gzip" }),
    })
  ).close();
  for (const name of ["", ...(await readdir(aside, { recursive: true }))]) await flush(join(aside, name));
  await rename(aside, folder);
  await flush(dirname(folder));
}

/** `original` is given for a copy that will be thrown away. It answers as its original would, and needs no `fsync`. */
export async function startEngine(folder: string, original?: string): Promise<PGlite> {
  const { inode, birth } = databaseFolderId(original ?? folder);
  const settings = {
    ...SETTINGS,
    fsync: !original,
    "chirograph.folder_inode": inode,
    "chirograph.folder_birth": birth,
  };
  let fatalMessage: string | undefined;
  const engine = await PGlite.create(folder, {
    startParams: [
      ...PGlite.defaultStartParams,
      ...Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${value}`]),
    ],
    onStderr(line) {
      fatalMessage = /\] (?:PANIC|FATAL): +(.*)/.exec(line)?.[1] ?? fatalMessage;
      return false;
    },
    extensions: {
      fsync: {
        name: "fsync",
        setup: async (_engine, options) => ({
          emscriptenOpts: { ...options, preRun: [...(options.preRun ?? []), supplyFsync] },
        }),
      },
    },
  }).catch((error) => {
    throw new InputError(
      "unreadable_file",
      `The embedded database in ${folder} cannot be opened: ${fatalMessage ?? messageOf(error)}.`,
    );
  });
  onDeath(engine, (error) => {
    try {
      writeSync(
        process.stderr.fd,
        `chirograph: The embedded database stopped: ${fatalMessage ?? messageOf(error)}. Every record that was acknowledged is on disk. Remove the cause, and start again.\n`,
      );
    } finally {
      process.exit(2);
    }
  });
  return engine;
}

interface NodeFileSystem {
  stream_ops: { fsync?(stream: { nfd?: number }): number };
}

/** Emscripten's file system has no fsync. It is supplied before PostgreSQL starts, since recovery syncs too. */
function supplyFsync(module: object): void {
  (module as { NODEFS: NodeFileSystem }).NODEFS.stream_ops.fsync = ({ nfd }) => {
    if (nfd === undefined) return 0;
    try {
      fsyncSync(nfd);
    } catch (error) {
      if (!cannotSyncFolders(error) || !fstatSync(nfd).isDirectory()) throw error;
    }
    return 0;
  };
}

/** The status with which PostgreSQL leaves its main loop after an ordinary SQL error. */
const SQL_ERROR = 100;

/** PGlite swallows every other exception too and calls the dead engine again, which can loop for ever. */
function onDeath({ Module: module }: PGlite, die: (error: unknown) => void): void {
  const step = module._PostgresMainLoopOnce;
  module._PostgresMainLoopOnce = () => {
    try {
      step();
    } catch (error) {
      if ((error as { status?: number }).status !== SQL_ERROR) die(error);
      throw error;
    }
  };
}
