// Real servers of our own, on free loopback ports.
import { execFile, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  renameSync,
  rmSync,
  statfsSync,
  writeFileSync,
} from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream";
import { promisify } from "node:util";
import { Redis } from "ioredis";
import postgres from "postgres";
import { requireProgram } from "./programs.js";
import { until } from "./waiting.js";

export const newFolder = (parent = tmpdir()) => mkdtempSync(join(parent, "chirograph-test-"));

/** For databases that need not last. A run copies and removes about 100,000 of their files, which is slow on a disk. */
export function newFolderInMemory() {
  const { bavail = 0, bsize = 0 } = existsSync("/dev/shm") ? statfsSync("/dev/shm") : {};
  return newFolder(bavail * bsize > 6 * 2 ** 30 ? "/dev/shm" : undefined);
}

export const removeFolder = (folder) => rmSync(folder, { recursive: true, force: true });

/** Below the range that outgoing connections use, so that a server can be restarted on it. */
export async function freePort() {
  for (;;) {
    const port = 11_000 + (randomBytes(2).readUInt16BE() % 20_000);
    const server = createServer();
    const isFree = await once(server.listen(port, "127.0.0.1"), "listening").catch(() => false);
    if (!isFree) continue;
    await once(server.close(), "close");
    return port;
  }
}

function restartable(launch, isUp) {
  let running: { child: ReturnType<typeof spawn>; exited: Promise<unknown> };
  return {
    async start() {
      const child = launch();
      running = { child, exited: once(child, "exit") };
      await until(isUp, `${child.spawnfile} to start`);
    },
    /** Waits until it answers, and starts it again if it has exited. */
    async revive() {
      await until(async () => running.child.exitCode !== null || (await isUp()));
      if (running.child.exitCode !== null) await this.start();
    },
    signal: (signal) => running.child.kill(signal),
    async stop(signal) {
      running.child.kill(signal);
      await running.exited;
    },
  };
}

export async function query(url, text, parameters = []) {
  const sql = postgres(url, { max: 1, onnotice: false, connect_timeout: 2 });
  return sql.unsafe(text, parameters).finally(() => sql.end());
}

/** With `templateUrl`, it is a copy of that database, which nobody may be using. */
export async function newDatabase(serverUrl, templateUrl) {
  const name = `test_${randomBytes(6).toString("hex")}`;
  const template = templateUrl ? `template ${new URL(templateUrl).pathname.slice(1)}` : "";
  await query(serverUrl, `create database ${name} ${template} strategy file_copy`);
  return serverUrl.replace(/postgres$/, name);
}

const IS_ROOT = process.getuid() === 0;

/** PostgreSQL and PgBouncer refuse to run as root. Gives the options with which to start them in `folder`. */
function unprivilegedIn(folder) {
  const user = IS_ROOT ? { uid: 65_534, gid: 65_534 } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  return { ...user, cwd: folder, env: { LC_ALL: "C" } };
}

/** Only root can mount a file system. In CI nothing is skipped, so there it is done with sudo. */
export const CAN_MOUNT = Boolean(process.env.CI) || (IS_ROOT && process.platform === "linux");

/** A file system of its own, in memory, which a test can make full. */
export function smallDisk(mebibytes) {
  const folder = newFolder();
  const asRoot = (...command) => execFileSync(IS_ROOT ? "env" : "sudo", command, { stdio: "pipe" });
  const resize = (size) => asRoot("mount", "-o", `remount,size=${size}`, folder);
  asRoot("mount", "-t", "tmpfs", "-o", `size=${mebibytes}m,uid=${process.getuid()}`, "tmpfs", folder);
  // A size of zero would mean no limit, so it is never empty.
  writeFileSync(join(folder, "first"), "x");
  return {
    folder,
    /** Shrinks it to what it holds. That fails if it has just grown, and is then tried again. */
    fill: (bytesLeft = 0) =>
      until(() => {
        const { blocks, bfree, bsize } = statfsSync(folder);
        return resize((blocks - bfree) * bsize + bytesLeft);
      }),
    free: () => resize(`${mebibytes}m`),
    close() {
      asRoot("umount", "--lazy", folder);
      removeFolder(folder);
    },
  };
}

/** For a server that no test crashes. It holds hundreds of short-lived databases. */
const THROWAWAY = ["fsync=off", "autovacuum=off", "full_page_writes=off", "max_connections=200"];

/** With default settings, unless it is a throwaway. With `disk`, the tables are there, and the write-ahead log is not. */
export async function startPostgres({ disk, isThrowaway = false } = {}) {
  const bin = dirname(realpathSync(requireProgram("initdb")));
  const folder = isThrowaway ? newFolderInMemory() : newFolder();
  const options = unprivilegedIn(folder);
  const data = join(disk ? unprivilegedIn(disk.folder).cwd : folder, "data");
  await promisify(execFile)(
    join(bin, "initdb"),
    ["-D", data, "-X", join(folder, "wal"), "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"],
    options,
  );

  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const flags = ["-D", data, "-p", String(port), "-h", "127.0.0.1", "-k", ""];
  if (isThrowaway) flags.push(...THROWAWAY.flatMap((setting) => ["-c", setting]));
  const server = restartable(
    () => spawn(join(bin, "postgres"), flags, { ...options, stdio: "ignore" }),
    () => query(url, "select 1"),
  );
  await server.start();
  return {
    url,
    data,
    start: server.start,
    revive: () => server.revive(),
    /** Every process quits at once, and the next start recovers from the WAL. */
    crash: () => server.stop("SIGQUIT"),
    /** Gives the folder of a copy, made by pg_basebackup. */
    async baseBackup() {
      const copy = join(folder, "base-backup");
      await promisify(execFile)(
        join(bin, "pg_basebackup"),
        ["-D", copy, "-d", url, "-c", "fast", "--no-sync"],
        options,
      );
      return copy;
    },
    /** Ends on a new timeline, as a failover does. Without a base backup, nothing is lost. */
    async recover(baseBackup) {
      await server.stop("SIGQUIT");
      if (baseBackup) {
        removeFolder(data);
        renameSync(baseBackup, data);
      }
      writeFileSync(join(data, "standby.signal"), "");
      await server.start();
      await query(url, "select pg_promote()");
    },
    async close() {
      await server.stop("SIGQUIT");
      removeFolder(folder);
    },
  };
}

/** With its default settings, but for transaction mode. Gives the URL of the same database through it. */
export async function startPgBouncer(databaseUrl) {
  const [folder, port, target] = [newFolder(), await freePort(), new URL(databaseUrl)];
  writeFileSync(join(folder, "users"), '"postgres" ""\n');
  writeFileSync(
    join(folder, "pgbouncer.ini"),
    `[databases]\n* = host=127.0.0.1 port=${target.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}
unix_socket_dir =\nauth_type = trust\nauth_file = users\npool_mode = transaction\n`,
  );
  const url = databaseUrl.replace(`:${target.port}`, `:${port}`);
  const server = restartable(
    () =>
      spawn(requireProgram("pgbouncer"), ["pgbouncer.ini"], { ...unprivilegedIn(folder), stdio: "ignore" }),
    () => query(url, "select 1"),
  );
  await server.start();
  return { url, close: () => server.stop("SIGKILL").then(() => removeFolder(folder)) };
}

/** `site` is the text of a file in conf.d, which must listen on `port`. */
export async function startNginx(site, port) {
  const folder = newFolder();
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (use) => `${use}_temp_path ${use};`,
  );
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid pid; events {} http { ${temporary.join(" ")}\n${site} }`,
  );
  const server = restartable(
    () =>
      spawn(requireProgram("nginx"), ["-p", folder, "-e", "errors", "-c", "nginx.conf"], {
        stdio: "inherit",
      }),
    async () => {
      const socket = connect(port, "127.0.0.1");
      return once(socket, "connect").finally(() => socket.destroy());
    },
  );
  await server.start();
  return { close: () => server.stop("SIGKILL").then(() => removeFolder(folder)) };
}

export async function startRedis(...flags) {
  const program = requireProgram("redis-server");
  const [folder, port] = [newFolder(), await freePort()];
  const url = `redis://127.0.0.1:${port}`;
  const command = async (...words) => {
    const redis = new Redis(url, { retryStrategy: null, maxRetriesPerRequest: 0 }).on("error", () => {});
    return redis.call(...words).finally(() => redis.disconnect());
  };
  const server = restartable(
    () =>
      spawn(program, ["--port", String(port), "--bind", "127.0.0.1", "--save", "", ...flags], {
        // It may be started again after it was closed.
        cwd: mkdirSync(folder, { recursive: true }) ?? folder,
        stdio: "ignore",
      }),
    () => command("ping"),
  );
  await server.start();
  return {
    url,
    port,
    command,
    start: server.start,
    signal: server.signal,
    close: () => server.stop("SIGKILL").then(() => removeFolder(folder)),
  };
}

/** Two Redis servers behind one address. A failover sends only new connections to the new primary. */
export async function startRedisPair() {
  const servers = await Promise.all([startRedis(), startRedis()]);
  const address = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: "127.0.0.1", port: servers[0].port, noDelay: true });
    pipeline(client, server, () => {});
    pipeline(server, client, () => {});
  });
  await once(address.listen(0, "127.0.0.1"), "listening");
  return {
    url: `redis://127.0.0.1:${address.address().port}`,
    primary: () => servers[0],
    async failOver() {
      const [promoted, demoted] = servers.reverse();
      await promoted.command("replicaof", "no", "one");
      await demoted.command("replicaof", "127.0.0.1", promoted.port);
    },
    async close() {
      address.close();
      await Promise.all(servers.map((server) => server.close()));
    },
  };
}
