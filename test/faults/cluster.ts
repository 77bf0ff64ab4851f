// Two intakes and two workers on one PostgreSQL and one Redis address, with three witnesses.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { startSandbox } from "../../src/sandbox/sandbox.js";
import { COMMAND_FILE, spawnService } from "../../src/sandbox/service-process.js";
import { policyFor, startWitnesses } from "../../src/sandbox/witness.js";
import {
  CAN_MOUNT,
  freePort,
  newFolder,
  removeFolder,
  smallDisk,
  startPostgres,
  startRedisPair,
} from "../support/servers.js";

/** Loaded into each process. SIGUSR2 sets its clock back an hour, or right again. */
const STEPPED_CLOCK = `
  const RealDate = Date;
  let offset = 0;
  process.on("SIGUSR2", () => { offset = offset ? 0 : -3_600_000; });
  const now = () => RealDate.now() + offset;
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args, newTarget) => Reflect.construct(target, args.length ? args : [now()], newTarget),
    get: (target, name) => (name === "now" ? now : target[name]),
  });`;

export async function startCluster(nodeFlags) {
  const folder = newFolder();
  // It takes memory only as it fills.
  const disk = CAN_MOUNT ? smallDisk(8192) : undefined;
  const [sandbox, witnesses, postgres, redis] = await Promise.all([
    startSandbox(folder),
    startWitnesses(),
    startPostgres({ disk }),
    startRedisPair(),
  ]);
  const [policyFile, clockFile] = [join(folder, "witness.policy"), join(folder, "stepped-clock.mjs")];
  writeFileSync(policyFile, policyFor(witnesses));
  writeFileSync(clockFile, STEPPED_CLOCK);
  const environment = {
    ...sandbox.environment,
    DATA_DIR: join(folder, "data"),
    DATABASE_URL: postgres.url,
    REDIS_URL: redis.url,
    WITNESS_POLICY_FILE: policyFile,
    BATCH_SECONDS: "0.5",
    RETRY_SECONDS: "0.3",
    UPGRADE_SECONDS: "0.3",
    RATE_LIMIT: "1000000000",
    INTAKE_THREADS: "1",
    NODE_OPTIONS: `--max-old-space-size=256 --import=${pathToFileURL(clockFile)}`,
  };
  const member = (args, port) => {
    const start = () => spawnService(args, { ...environment, PORT: String(port) }, COMMAND_FILE, nodeFlags);
    return { url: `http://127.0.0.1:${port}`, start, running: start() };
  };
  // All at once on an empty database, so that the migrations and the log key must survive the race.
  const intakes = [
    member(["serve", "--no-workers"], await freePort()),
    member(["serve", "--no-workers"], await freePort()),
  ];
  const workers = [member(["worker"], 0), member(["worker"], 0)];
  const members = [...intakes, ...workers];
  const mining = setInterval(sandbox.mine, 1000);
  const close = async () => {
    clearInterval(mining);
    await Promise.all(members.map(({ running }) => running.stop("SIGKILL")));
    await Promise.all([sandbox, postgres, redis, ...witnesses].map((server) => server.close()));
    disk?.close();
    removeFolder(folder);
  };
  return {
    folder,
    disk,
    sandbox,
    witnesses,
    postgres,
    redis,
    environment,
    policyFile,
    intakes,
    workers,
    members,
    close,
  };
}
