// What can be done to the cluster. Each fault does its harm, lets it last a while, and heals it.
import { setTimeout as sleep } from "node:timers/promises";
import { connectPostgres } from "../../src/server/store/database.js";
import { using } from "../../src/server/store/open.js";
import { passTime } from "../support/clock.js";
import { query } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { expectCleanLog } from "./judge.js";

/** A reorganisation replaces one of this many latest blocks. */
export const REORGANISATION_DEPTH = 5;
const HOUR_SECONDS = 3600;

async function restart(signal, ...members) {
  for (const { running } of members) expectCleanLog(running);
  const statuses = await Promise.all(members.map(({ running }) => running.stop(signal)));
  if (signal === "SIGTERM" && statuses.some((status) => status !== 0))
    throw new Error(`SIGTERM ended in the status ${statuses}`);
  for (const member of members) member.running = member.start();
  await Promise.all(members.map(({ running }) => running.ready));
}

export function faultsOf(cluster, receivers, { pick, pause }) {
  const { disk, sandbox, witnesses, postgres, redis, intakes, workers } = cluster;
  const lasting = async (harm, heal) => {
    await harm();
    await pause(300, 1200);
    await heal();
  };
  /** One fault for each way in which these servers can misbehave. */
  const misbehaving = (name, servers, ways) =>
    ways.map((fault) => {
      const set = (value) => () => servers.map((server) => Object.assign(server, { fault: value }));
      return [`${name}: ${fault}`, () => lasting(set(fault), set(undefined))];
    });
  const signalling = (signal, first, second) =>
    lasting(
      () => signal(first),
      () => signal(second),
    );
  const toWorker = () => {
    const { child } = pick(workers).running;
    return (signal) => child.kill(signal);
  };

  /** Waits a little for a worker to be inside a write to this table. */
  const killWhileWriting = (table) => async () => {
    const lock = query(postgres.url, `begin; lock table ${table} in share mode; select pg_sleep(1); commit`);
    await Promise.all([lock.catch(() => {}), sleep(800).then(() => restart("SIGKILL", ...workers))]);
  };

  const setReadOnly = (value) => async () => {
    await query(postgres.url, `alter system set default_transaction_read_only = ${value}`);
    await query(postgres.url, "select pg_reload_conf()");
  };

  // It may lose a deadlock to a worker, and is then tried again.
  const stepClock = (seconds) => () =>
    until(() =>
      using(connectPostgres(postgres.url), (database) => passTime(database, seconds)).then(() => true),
    );

  const reorganise = (keepTransactions) => () => {
    const { chain, calendars } = sandbox;
    const height = pick([...chain.headers.keys()].slice(-REORGANISATION_DEPTH));
    return lasting(
      () => height && chain.replaceBlock(height, { keepTransactions }),
      () => calendars.map((calendar) => calendar.confirmAgainOn(chain)),
    );
  };

  return {
    "kill -9 an intake": () => restart("SIGKILL", pick(intakes)),
    "kill -9 both intakes": () => restart("SIGKILL", ...intakes),
    "kill -9 a worker": () => restart("SIGKILL", pick(workers)),
    "kill -9 the workers while appending": killWhileWriting("log_entries"),
    "kill -9 the workers while signing": killWhileWriting("checkpoints"),
    "kill -9 the workers while storing a proof": killWhileWriting("branches"),
    "kill -9 the workers while delivering": killWhileWriting("deliveries"),
    "SIGTERM an intake and a worker": () => restart("SIGTERM", pick(intakes), pick(workers)),
    "freeze a worker": () => signalling(toWorker(), "SIGSTOP", "SIGCONT"),

    "empty Redis": () => until(() => redis.primary().command("flushall")),
    "kill -9 Redis": () => lasting(redis.primary().close, redis.primary().start),
    "freeze Redis": () => signalling(redis.primary().signal, "SIGSTOP", "SIGCONT"),
    "Redis fails over": redis.failOver,

    "crash PostgreSQL": () => lasting(postgres.crash, postgres.start),
    "PostgreSQL is read-only": () => lasting(setReadOnly("on"), setReadOnly("off")),
    "drop every database connection": () =>
      query(
        postgres.url,
        "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'chirograph'",
      ),
    ...(disk && {
      "PostgreSQL's disk is full": () =>
        lasting(disk.fill, () => {
          disk.free();
          return postgres.revive();
        }),
    }),

    "the database's clock steps back": stepClock(-HOUR_SECONDS),
    "the database's clock steps forward, and right again": () =>
      lasting(stepClock(HOUR_SECONDS), stepClock(-HOUR_SECONDS)),
    "a worker's clock steps back, and right again": () => signalling(toWorker(), "SIGUSR2", "SIGUSR2"),

    "a reorganisation drops our transaction": reorganise(false),
    "a reorganisation keeps our transaction": reorganise(true),
    ...Object.fromEntries([
      ...misbehaving("calendars", sandbox.calendars, ["hang", "fail", "truncate", "lie", "foreign_uri"]),
      ...misbehaving("Bitcoin source", [sandbox.chain], ["rate_limit", "behind"]),
      ...misbehaving("witnesses", witnesses, ["hang", "fail", "forge"]),
      // Two that said so would rightly halt the log.
      ...misbehaving("one witness", witnesses.slice(0, 1), ["claim_more"]),
      ...misbehaving("webhook receivers", [receivers], ["hang", "fail"]),
    ]),
  };
}
