import { cpSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { expect, test } from "vitest";
import { auditLog } from "../../../src/auditor/log-audit.js";
import { parseCheckpoint, parseLogKey } from "../../../src/core/log/checkpoint.js";
import { verifyBundle } from "../../../src/index.js";
import { COMMAND_FILE } from "../../../src/sandbox/service-process.js";
import { startLog } from "../../../src/server/jobs/start.js";
import { withSnapshot } from "../../../src/server/operator/access.js";
import { checkStore } from "../../../src/server/operator/check.js";
import { planRotation } from "../../../src/server/operator/log.js";
import { readSettings } from "../../../src/server/settings.js";
import { storeOn } from "../../../src/server/store/store.js";
import { passTime } from "../../support/clock.js";
import { chirograph, run } from "../../support/command.js";
import { ROOT } from "../../support/examples.js";
import { machinesForTest } from "../../support/machines.js";
import { witnessesForTest } from "../../support/witnesses.js";
import { BACKENDS, NO_SERVERS, worldForTest } from "../../support/world.js";

/** The sh blocks under one heading of the runbook. */
function stepsUnder(heading) {
  const sections = readFileSync(`${ROOT}docs/witnesses.md`, "utf8").split(/^#+ /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  return [...section.matchAll(/^```sh\n(.*?)^```$/gms)].map(([, block]) => block);
}

test("the runbook's planned change, lost key and leaked key, on a witnessed log", async () => {
  const { witnesses, policy, env } = await witnessesForTest();
  const machines = await machinesForTest(env);
  const machine = await machines.machine(BACKENDS.at(-1));
  const [{ folder: cwd }, { environment }] = [machines, machine];
  const keyFile = join(environment.DATA_DIR, "log-key.pem");
  let http = await machine.start();
  async function type(script, values) {
    const command = `chirograph() { "${process.execPath}" "${COMMAND_FILE}" "$@"; }\n`;
    const variables = { ...environment, PATH: process.env.PATH, LOG_URL: http.url, ...values };
    const { status, stdout, stderr } = await run("bash", ["-euc", command + script], { cwd, env: variables });
    expect(status, stdout + stderr).toBe(0);
    return stdout;
  }
  const currentKey = async () => (await http.get("/log/key")).text.trim();
  const enrol = (...keys) => {
    for (const witness of witnesses) witness.logKeys = keys.map(parseLogKey);
  };
  /** Files a record, and takes it to where its bundle will change no more. */
  async function record() {
    // The witnesses may be waiting after a refusal.
    await passTime(http, 60);
    const address = await http.grow();
    await http.work("stamp");
    machines.sandbox.mine();
    await passTime(http, 60);
    await http.work("upgrade", "witness");
    const fetch = async () => (await http.get(`/agreement/${address}.bundle.json`)).json;
    const bundle = await fetch();
    expect(parseCheckpoint(bundle.witnessed.checkpoint).signatures).toHaveLength(4);
    return { fetch, bundle };
  }
  const audit = () => auditLog(http.url, { stateFile: join(cwd, "audit-state.json") });
  async function auditAcross(OLD_KEY, NEW_KEY) {
    await expect(audit()).rejects.toThrow(NEW_KEY);
    expect(await type(stepsUnder("What an auditor does")[0], { OLD_KEY, NEW_KEY })).toContain(
      "extends the saved",
    );
  }

  const keys = [await currentKey()];
  enrol(keys[0]);
  const records = [await record()];
  expect((await audit()).result).toBe("ok");

  const [prepare, change] = stepsUnder("A planned change");
  await type(prepare);
  keys.push(readFileSync(join(cwd, "next-key.txt"), "utf8").trim());
  expect(await currentKey()).toBe(keys[0]);
  enrol(...keys);
  expect(await type(change)).toContain(`"key":"${keys[1]}"`);
  await auditAcross(keys[0], keys[1]);
  enrol(keys[1]);
  records.push(await record());
  expect([(await http.get("/agreement")).json.log_key, statSync(keyFile).mode & 0o777]).toEqual([
    keys[1],
    0o600,
  ]);

  await http.stop();
  rmSync(keyFile);
  await expect(machine.start()).rejects.toThrow("log rotate");
  keys.push(/New key +(\S+)/.exec(await type(stepsUnder("A lost key")[0]))[1]);
  enrol(keys[2]);
  http = await machine.start();
  records.push(await record());
  await auditAcross(keys[1], keys[2]);

  const [replace, verify] = stepsUnder("A leaked key");
  enrol();
  await type(replace);
  keys.push(await currentKey());
  enrol(keys[3]);
  records.push(await record());
  writeFileSync(join(cwd, "record.bundle.json"), JSON.stringify(records[2].bundle));
  const trust = { OLD_KEY: keys[2], NEW_KEY: keys[3], HEIGHT: records[2].bundle.bitcoin.height };
  expect(await type(verify, trust)).toContain("Bundle verified");
  expect(await type(`${verify.trim()} || echo "exit $?"`, { ...trust, HEIGHT: trust.HEIGHT - 1 })).toContain(
    "exit 1",
  );

  for (const [i, { fetch, bundle }] of records.entries()) {
    expect([await fetch(), bundle.log.key]).toEqual([bundle, keys[i]]);
    expect((await verifyBundle(JSON.stringify(bundle), { logKey: keys[i], policy })).checks.log.result).toBe(
      "ok",
    );
  }
  expect((await http.get("/log/keys")).json.keys).toMatchObject([
    { key: keys[0], first_size: 1, last_size: 1, current: false, started_at: null },
    { key: keys[1], first_size: 1, last_size: 2, current: false },
    { key: keys[2], first_size: 2, last_size: 3, current: false },
    { key: keys[3], first_size: 3, last_size: 4, current: true },
  ]);
  const snapshot = (read) => withSnapshot(readSettings(environment), read);
  expect((await checkStore(snapshot, environment.DATA_DIR)).faults).toEqual([]);
});

test.skipIf(NO_SERVERS)(
  "a process with its own copy of the old key stops, says why, and follows the new one",
  async () => {
    const world = await worldForTest({ workers: false, env: { BATCH_SECONDS: "3600" } });
    const ownFile = join(world.environment.DATA_DIR, "log-key.pem");
    const otherMachine = join(world.folder, "other");
    mkdirSync(otherMachine);
    const LOG_KEY_FILE = join(otherMachine, "key.pem");
    cpSync(ownFile, LOG_KEY_FILE);
    const rotate = (flags, input) =>
      chirograph(["log", "rotate", ...flags], { env: { ...world.environment, LOG_KEY_FILE }, input });
    async function sharedNames() {
      const settings = readSettings(world.environment);
      const { redisPrefix, clientSecret } = await startLog(
        { sql: world.sql },
        storeOn({ sql: world.sql }),
        settings,
        { isWorker: false, logger: pino({ level: "silent" }) },
      );
      return [redisPrefix, clientSecret];
    }
    async function fileAndSeal() {
      const address = await world.file(await world.agreement());
      await passTime(world, 1);
      await world.work("seal", "stamp");
      return async () => (await world.get(`/agreement/${address}.bundle.json`)).json;
    }
    const before = await sharedNames();
    await fileAndSeal();
    const quick = await fileAndSeal();

    expect(await rotate([], "n\n")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("Nothing was changed"),
    });
    await expect(planRotation(readSettings(world.environment), ownFile)).rejects.toThrow(
      "has had that key before",
    );
    await expect(planRotation(readSettings(world.environment), "absent.pem")).rejects.toThrow(
      "does not exist",
    );
    expect((await world.get("/log/keys")).json.keys).toHaveLength(1);

    const { json: rotation } = await rotate(["--json"], "y\n");
    expect([rotation.size, readFileSync(rotation.retired_file)]).toEqual([2, readFileSync(ownFile)]);
    const waiting = await fileAndSeal();
    expect([(await waiting()).error, (await world.get("/readyz")).json.why]).toEqual([
      "not_sealed_yet",
      expect.stringContaining("holds a key that the log has replaced"),
    ]);
    // A record that had only a quick bundle is stamped under the key that signed that.
    expect(await quick()).toMatchObject({ log: { key: world.logKey }, ots: expect.any(String) });

    cpSync(LOG_KEY_FILE, ownFile);
    await world.work("seal");
    expect([(await waiting()).log.key, (await world.get("/readyz")).status]).toEqual([rotation.log_key, 200]);
    expect([await sharedNames(), (await world.check()).faults]).toEqual([before, []]);
  },
);
