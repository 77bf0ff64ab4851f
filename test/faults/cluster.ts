// Two intakes and two workers on one PostgreSQL and one Redis, and the things that can be done to them.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startSandbox } from "../../src/sandbox/sandbox.js";
import { spawnService } from "../../src/sandbox/service-process.js";
import { freePort, newFolder, query, removeFolder, startPostgres, startRedis } from "../support/servers.js";

export async function startCluster() {
  const folder = newFolder();
  const [sandbox, postgres, redis] = await Promise.all([startSandbox(folder), startPostgres(), startRedis()]);
  const environment = {
    ...sandbox.environment,
    DATA_DIR: join(folder, "data"),
    DATABASE_URL: postgres.url,
    REDIS_URL: redis.url,
    BATCH_SECONDS: "0.3",
    RETRY_SECONDS: "0.3",
    UPGRADE_SECONDS: "0.3",
    RATE_LIMIT: "1000000000",
    NODE_OPTIONS: "--max-old-space-size=256",
  };
  const member = (args, port) => {
    const start = () => spawnService(args, { ...environment, PORT: String(port) });
    return { url: `http://127.0.0.1:${port}`, start, running: start() };
  };
  // All at once on an empty database: migrations and the log key must survive the race.
  const intakes = [
    member(["serve", "--no-workers"], await freePort()),
    member(["serve", "--no-workers"], await freePort()),
  ];
  const workers = [member(["worker"], 0), member(["worker"], 0)];
  const members = [...intakes, ...workers];
  const mining = setInterval(sandbox.mine, 500);
  const close = async () => {
    clearInterval(mining);
    await Promise.all(members.map(({ running }) => running.stop("SIGKILL")));
    await Promise.all([sandbox.close(), postgres.close(), redis.close()]);
    removeFolder(folder);
  };
  return { folder, sandbox, postgres, redis, environment, intakes, workers, members, close };
}

async function restart(signal, ...members) {
  const statuses = await Promise.all(members.map(({ running }) => running.stop(signal)));
  if (signal === "SIGTERM" && statuses.some((status) => status !== 0))
    throw new Error(`SIGTERM ended in the status ${statuses}`);
  for (const member of members) member.running = member.start();
  await Promise.all(members.map(({ running }) => running.ready));
}

/** Each does its harm, lets it last a while, and heals it. */
export function faultsOf({ sandbox, postgres, redis, intakes, workers }, { pick, pause }) {
  const lasting = async (harm, heal) => {
    await harm();
    await pause(300, 1500);
    await heal();
  };
  const setting = (targets, fault) => () => {
    const set = (value) => () => targets.map((target) => Object.assign(target, { fault: value }));
    return lasting(set(fault), set(undefined));
  };
  const freeze = (signal) =>
    lasting(
      () => signal("SIGSTOP"),
      () => signal("SIGCONT"),
    );

  /** Waits a little for a worker to be inside a write to this table. */
  const killWhileWriting = (table) => async () => {
    const lock = query(
      postgres.url,
      `begin; lock table ${table} in share mode; select pg_sleep(1.5); commit`,
    ).catch(() => {});
    await sleep(1200);
    await Promise.all([restart("SIGKILL", ...workers), lock]);
  };

  return {
    "kill -9 an intake": () => restart("SIGKILL", pick(intakes)),
    "kill -9 both intakes": () => restart("SIGKILL", ...intakes),
    "kill -9 a worker": () => restart("SIGKILL", pick(workers)),
    "kill -9 the workers while appending": killWhileWriting("log_entries"),
    "kill -9 the workers while signing": killWhileWriting("batches"),
    "kill -9 the workers while storing a proof": killWhileWriting("branches"),
    "SIGTERM an intake and a worker": () => restart("SIGTERM", pick(intakes), pick(workers)),
    "freeze a worker": () => {
      const { child } = pick(workers).running;
      return freeze((signal) => child.kill(signal));
    },
    "empty Redis": () => redis.command("flushall"),
    "kill -9 Redis": () => lasting(redis.close, redis.start),
    "freeze Redis": () => freeze(redis.signal),
    "crash PostgreSQL": () => lasting(postgres.crash, postgres.start),
    "drop every database connection": () =>
      query(
        postgres.url,
        "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'chirograph'",
      ),
    ...Object.fromEntries(
      ["hang", "fail", "truncate", "lie", "foreign_uri"].map((fault) => [
        `calendars: ${fault}`,
        setting(sandbox.calendars, fault),
      ]),
    ),
    ...Object.fromEntries(
      ["rate_limit", "behind"].map((fault) => [`Bitcoin source: ${fault}`, setting([sandbox.chain], fault)]),
    ),
  };
}
