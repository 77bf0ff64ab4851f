// An operator's machines, each a DATA_DIR and a database, around one sandbox. Everything runs in this process.
import { cpSync, existsSync, mkdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { startSandbox } from "../../src/sandbox/sandbox.js";
import { readSettings } from "../../src/server/settings.js";
import { startService } from "../../workers/service.js";
import { chirograph, run } from "./command.js";
import { callsTo } from "./http.js";
import { requireProgram } from "./programs.js";
import { recordMaker } from "./records.js";
import { newDatabase, newFolder, removeFolder } from "./servers.js";
import { QUICK } from "./world.js";

export const KEY = "log-key.pem";
export const JOURNAL = "journal.jsonl";
export const LAST_CHECKPOINT = "last-checkpoint";

export const postgresProgram = (name) => join(dirname(realpathSync(requireProgram("initdb"))), name);

/** Gives the URL of a new database, to which pg_dump and pg_restore have copied this one. */
export async function dumpAndRestore(url, serverUrl = inject("postgresUrl")) {
  const target = await newDatabase(serverUrl);
  const script = '"$0" --format=custom "$2" | "$1" --exit-on-error --dbname "$3"';
  const programs = ["pg_dump", "pg_restore"].map(postgresProgram);
  expect(await run("sh", ["-c", script, ...programs, url, target])).toMatchObject({ status: 0, stderr: "" });
  return target;
}

/** Copies those of the named files that exist from one DATA_DIR to another. */
export function copyFiles(from, to, names) {
  mkdirSync(to, { recursive: true });
  for (const name of names) if (existsSync(join(from, name))) cpSync(join(from, name), join(to, name));
}

export async function startMachines(shared = {}) {
  const folder = newFolder();
  const sandbox = await startSandbox(folder);
  const buyer = sandbox.agent("buyer.example");
  const newRecord = recordMaker(buyer, sandbox.agent("seller.example"), { publication: "public" });
  const running = new Set();
  let paths = 0;
  const newPath = () => join(folder, `path-${++paths}`);

  function machineAt(own) {
    const environment = {
      ...sandbox.environment,
      ...QUICK,
      LOG_LEVEL: "silent",
      ...shared,
      ...own,
    };
    const settings = readSettings(environment);
    return {
      environment,
      settings,
      dataDir: settings.dataDir,
      url: settings.databaseUrl,
      with: (changes) => machineAt({ ...own, ...changes }),
      command: (...args) => chirograph(args, { env: environment, cwd: folder }),
      start: (options) => start(settings, options),
      /** Starts the service, files and seals a record, and stops. Gives the record's address. */
      async grow() {
        const service = await start(settings);
        return service.grow().finally(service.stop);
      },
    };
  }

  /** Its jobs run only when told to, unless `workers` is set. */
  async function start(settings, { workers = false } = {}) {
    const service = await startService(settings, { intake: true, workers, ca: sandbox.keyHost.certificate });
    const { get, post } = callsTo(service.url);
    running.add(service);
    async function work(...names) {
      for (const name of names)
        for (const job of service.jobs.filter((each) => each.name === name))
          await Promise.all((await job.due()).map((id) => job.run(id)));
    }
    const seal = () => work("witness", "seal", "witness");
    return {
      ...service,
      sql: service.database.sql,
      get,
      post,
      work,
      seal,
      stop: () => running.delete(service) && service.stop(),
      async grow(text = newRecord()) {
        expect((await post(text)).status).toBe(201);
        await seal();
        expect((await get(`/agreement/${sha256Hex(text)}.bundle.json`)).status).toBe(200);
        return sha256Hex(text);
      },
    };
  }

  return {
    folder,
    sandbox,
    buyer,
    newRecord,
    newPath,
    /** With an empty store. `files` of the machine `from` are brought along. */
    async machine(backend, from, files = [KEY]) {
      const DATA_DIR = newPath();
      if (backend === "embedded") cpSync(inject("template"), DATA_DIR, { recursive: true });
      if (from) copyFiles(from.dataDir, DATA_DIR, files);
      const DATABASE_URL = backend === "embedded" ? "" : await newDatabase(inject("postgresUrl"));
      return machineAt({ DATA_DIR, DATABASE_URL });
    },
    async close() {
      await Promise.all([...running].map((service) => service.stop()));
      await sandbox.close();
      removeFolder(folder);
    },
  };
}

export async function machinesForTest(shared) {
  const machines = await startMachines(shared);
  onTestFinished(machines.close);
  return machines;
}

/** A service with its workers, in this process, with the settings that a site has just now. It stops with the test. */
export async function serveForTest({ environment, sandbox }, changes = {}) {
  const settings = readSettings({ ...environment, LOG_LEVEL: "silent", INTAKE_THREADS: "0", ...changes });
  const service = await startService(settings, {
    intake: true,
    workers: true,
    ca: sandbox.keyHost.certificate,
  });
  onTestFinished(service.stop);
  return { ...service, ...callsTo(service.url) };
}
