// Real PostgreSQL and Redis servers of our own, on free loopback ports.
import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chownSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Redis } from "ioredis";
import postgres from "postgres";
import { requireProgram } from "./programs.js";
import { until } from "./waiting.js";

export const newFolder = () => mkdtempSync(join(tmpdir(), "chirograph-test-"));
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

export async function newDatabase(serverUrl) {
  const name = `test_${randomBytes(6).toString("hex")}`;
  await query(serverUrl, `create database ${name}`);
  return serverUrl.replace(/postgres$/, name);
}

/** With default settings, fsync included. */
export async function startPostgres() {
  const bin = dirname(realpathSync(requireProgram("initdb")));
  const folder = newFolder();
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, env: { LC_ALL: "C" } };
  await promisify(execFile)(
    join(bin, "initdb"),
    ["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"],
    options,
  );

  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const server = restartable(
    () =>
      spawn(join(bin, "postgres"), ["-D", "data", "-p", String(port), "-h", "127.0.0.1", "-k", ""], {
        ...options,
        stdio: "ignore",
      }),
    () => query(url, "select 1"),
  );
  await server.start();
  return {
    url,
    start: server.start,
    /** Every process quits at once, and the next start recovers from the WAL. */
    crash: () => server.stop("SIGQUIT"),
    async close() {
      await server.stop("SIGQUIT");
      removeFolder(folder);
    },
  };
}

export async function startRedis() {
  const program = requireProgram("redis-server");
  const port = await freePort();
  const url = `redis://127.0.0.1:${port}`;
  const command = async (name) => {
    const redis = new Redis(url, { retryStrategy: null, maxRetriesPerRequest: 0 }).on("error", () => {});
    return redis.call(name).finally(() => redis.disconnect());
  };
  const server = restartable(
    () =>
      spawn(program, ["--port", String(port), "--bind", "127.0.0.1", "--save", ""], {
        cwd: tmpdir(),
        stdio: "ignore",
      }),
    () => command("ping"),
  );
  await server.start();
  return {
    url,
    start: server.start,
    signal: server.signal,
    empty: () => command("flushall"),
    close: () => server.stop("SIGKILL"),
  };
}
