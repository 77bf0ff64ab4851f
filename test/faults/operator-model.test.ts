// An operator who makes every move. To add stories in random order: OPERATOR_RUNS=200 OPERATOR_SEED=7.
import { cpSync } from "node:fs";
import fc from "fast-check";
import { expect, inject, test } from "vitest";
import { toHex } from "../../src/core/base/encoding.js";
import { ChirographError } from "../../src/core/base/errors.js";
import { sha256Hex } from "../../src/core/base/platform.js";
import { parseCheckpoint } from "../../src/core/log/checkpoint.js";
import { withDatabase } from "../../src/server/operator/access.js";
import { backUp, moveOut } from "../../src/server/operator/backup.js";
import { eraseRecord } from "../../src/server/operator/erase.js";
import { continueLog, planRotation, resumeLog, rotateKey } from "../../src/server/operator/log.js";
import { restore } from "../../src/server/operator/restore.js";
import {
  copyFiles,
  dumpAndRestore,
  JOURNAL,
  KEY,
  LAST_CHECKPOINT,
  startMachines,
} from "../support/machines.js";
import { newDatabase, query } from "../support/servers.js";
import { witnessesForTest } from "../support/witnesses.js";
import { NO_SERVERS } from "../support/world.js";

const RUNS = Number(process.env.OPERATOR_RUNS ?? 1);
const SEED = Number(process.env.OPERATOR_SEED ?? 1);
const STEPS = 16;

/** What an operator may bring to another machine. */
const LUGGAGE = [[KEY], [KEY, JOURNAL], [KEY, LAST_CHECKPOINT], [KEY, JOURNAL, LAST_CHECKPOINT]];

/** The product may refuse a step, with a message. Any other error is a fault. */
const unlessRefused = (step) =>
  step.catch((error) => {
    if (!(error instanceof ChirographError) || error.code === "log_fault") throw error;
  });

/**
 * The model knows of each store which records got a 201 and which were erased, and whether it must be halted. It knows
 * of each DATA_DIR which erasures its journal has.
 */
class Operator {
  machines = [];
  backups = [];
  /** Processes that were left running. */
  lingering = [];
  /** By origin: the longest list of entries that a checkpoint was signed for. */
  histories = new Map();
  journals = new Map();
  texts = new Map();

  constructor(site, hasWitnesses) {
    Object.assign(this, { site, hasWitnesses });
  }

  add(machine, { accepted = [], erased = [] }, isHalted) {
    const added = { ...machine, store: { accepted: new Set(accepted), erased: new Set(erased), isHalted } };
    this.machines.push(added);
    return added;
  }

  journalOf({ dataDir }) {
    if (!this.journals.has(dataDir)) this.journals.set(dataDir, new Set());
    return this.journals.get(dataDir);
  }

  /** Brings files to another DATA_DIR. */
  bring(from, dataDir, files) {
    copyFiles(from.dataDir, dataDir, files);
    if (files.includes(JOURNAL)) this.journals.set(dataDir, new Set(this.journalOf(from)));
    return dataDir;
  }

  async stopProcessesOf({ store }) {
    for (const { service, machine } of this.lingering) if (machine.store === store) await service.stop();
    this.lingering = this.lingering.filter(({ machine }) => machine.store !== store);
  }

  /** Starts a process and tries to file. Gives whether that worked. */
  async serve(machine, { lingers = false } = {}) {
    const running = !machine.url && this.lingering.find((each) => each.machine.store === machine.store);
    const service = running?.service ?? (await unlessRefused(machine.start()));
    if (!service) return false;
    for (const address of this.journalOf(machine)) machine.store.erased.add(address);
    const isFiled = await this.use(service, machine);
    if (running) return isFiled;
    // Witnesses catch a twin only when a process starts, so one that runs on could still sign beside its twin.
    if (lingers && !this.hasWitnesses) this.lingering.push({ service, machine });
    else await service.stop();
    return isFiled;
  }

  async use(service, { store }) {
    await service.get("/readyz");
    await service.work("witness");
    const text = this.site.newRecord();
    const { status, headers } = await service.post(text);
    expect(store.isHalted ? [503] : [201, 503]).toContain(status);
    if (status === 503) expect(headers.get("retry-after")).toBe("60");
    else store.accepted.add(sha256Hex(text));
    this.texts.set(sha256Hex(text), text);
    await service.seal();
    await this.requireOneHistory(service.sql);

    for (const address of store.accepted) {
      const served = (await service.get(`/agreement/${address}.json`)).status;
      expect([200, 410], "a record that got a 201 is lost").toContain(served);
    }
    for (const address of store.erased) {
      expect((await service.get(`/agreement/${address}.json`)).status).toBe(410);
      expect([410, 503]).toContain((await service.post(this.texts.get(address))).status);
    }
    return status === 201;
  }

  async signedIn(sql) {
    const entries = (await sql`select entry from log_entries order by index`).map(({ entry }) =>
      toHex(entry),
    );
    const rows = await sql`select checkpoint from checkpoints union select checkpoint from batches`;
    return rows
      .map(({ checkpoint }) => parseCheckpoint(String(checkpoint)))
      .map(({ origin, size }) => ({ origin, history: entries.slice(0, size).join() }));
  }

  async requireOneHistory(sql) {
    for (const { origin, history } of await this.signedIn(sql)) {
      const [shorter, longer] = [history, this.histories.get(origin) ?? ""].sort(
        (a, b) => a.length - b.length,
      );
      expect(longer.startsWith(shorter), `${origin} has two histories`).toBe(true);
      this.histories.set(origin, longer);
    }
  }

  async backUp(machine, isMove) {
    const path = this.site.newPath();
    if (!(await unlessRefused((isMove ? moveOut : backUp)(machine.settings, path)))) return undefined;
    const { accepted, erased, isHalted } = machine.store;
    expect(isMove && isHalted).toBe(false);
    const files = { dataDir: this.bring(machine, this.site.newPath(), LUGGAGE.at(-1)) };
    this.backups.push({ path, isMove, files, accepted: [...accepted], erased: [...erased] });
    if (isMove) machine.store.isHalted = true;
    return this.backups.at(-1);
  }

  async restoreOn(backup, backend, from, files) {
    // Only witnesses can catch a move that is restored twice.
    if (backup.isMove && !this.hasWitnesses) this.backups = this.backups.filter((each) => each !== backup);
    const machine = await this.site.machine(backend);
    this.bring(from, machine.dataDir, files);
    await restore(machine.settings, backup.path);
    return this.add(machine, backup, !backup.isMove);
  }
}

const pick = (list, n) => list[n % list.length];
/** The embedded database takes a second to open, so it is the rarer. */
const backendFor = (n) => (n % 5 === 0 ? "embedded" : "postgresql");

/** Each gets a machine, and two numbers with which to choose the rest. */
const MOVES = {
  serve: (it, machine, n) => it.serve(machine, { lingers: n % 2 === 0 }),
  backUp: (it, machine) => it.backUp(machine, false),

  async restoreElsewhere(it, machine, n, m) {
    const backup = pick(it.backups, n) ?? (await it.backUp(machine, false));
    const from = m % 2 ? machine : backup?.files;
    if (backup) await it.serve(await it.restoreOn(backup, backendFor(m), from, pick(LUGGAGE, m >> 1)));
  },

  /** With the same DATA_DIR, into PostgreSQL. From an embedded database, that may be a hand-over. */
  async restoreBeside(it, machine, n) {
    await it.stopProcessesOf(machine);
    const backup =
      n % 2
        ? await it.backUp(machine, false)
        : pick(
            it.backups.filter(({ isMove }) => !isMove),
            n >> 1,
          );
    const target = machine.with({ DATABASE_URL: await newDatabase(inject("postgresUrl")) });
    const result = backup && (await unlessRefused(restore(target.settings, backup.path)));
    if (!result) return;
    const source =
      result.retired && it.machines.find(({ dataDir, url }) => dataDir === machine.dataDir && !url);
    if (!result.halt) expect(result.retired && !source?.store.isHalted).toBe(true);
    const accepted = [...backup.accepted, ...(source?.store.accepted ?? [])];
    if (source) source.store.isHalted = true;
    await it.serve(it.add(target, { ...backup, accepted }, result.halt !== null));
  },

  async move(it, machine, n) {
    const wasWorking = await it.serve(machine, { lingers: true });
    const backup = await it.backUp(machine, true);
    if (!backup) return expect(wasWorking).toBe(false);
    const isWorking = await it.serve(
      await it.restoreOn(backup, backendFor(n), machine, pick(LUGGAGE, n >> 2)),
    );
    if (wasWorking) expect(isWorking).toBe(true);
  },

  /** A copied folder, pg_restore, or a database made from a template. With witnesses, also a volume's snapshot. */
  async copy(it, machine, n, m) {
    await it.stopProcessesOf(machine);
    const DATA_DIR = it.bring(machine, it.site.newPath(), pick(LUGGAGE, m));
    let DATABASE_URL = "";
    if (!machine.url) cpSync(`${machine.dataDir}/database`, `${DATA_DIR}/database`, { recursive: true });
    else if (n % 3 === 0) DATABASE_URL = await dumpAndRestore(machine.url);
    else DATABASE_URL = await newDatabase(inject("postgresUrl"), machine.url);
    const isSnapshot = it.hasWitnesses && Boolean(machine.url) && n % 3 === 2 && !machine.store.isHalted;
    // A snapshot is in the very place that its original was.
    if (isSnapshot) await query(DATABASE_URL, "select take_custody()");
    const copy = it.add(machine.with({ DATA_DIR, DATABASE_URL }), machine.store, !isSnapshot);
    for (const each of [machine, copy]) await it.serve(each);
  },

  async lose(it, machine) {
    if (it.machines.length === 1) return;
    await it.stopProcessesOf(machine);
    it.machines = it.machines.filter((each) => each !== machine);
  },

  /** A process with only the key, or with the files of some earlier time. */
  async startSpare(it, machine, n) {
    if (!machine.url) return;
    const old = pick(it.backups, n)?.files;
    const DATA_DIR = it.bring(
      machine,
      old ? it.bring(old, it.site.newPath(), LUGGAGE.at(-1)) : it.site.newPath(),
      [KEY],
    );
    await it.serve({ ...machine.with({ DATA_DIR }), store: machine.store }, { lingers: true });
  },

  /** The statements with which release 0.2.0 files and signs. */
  async runOldRelease(_it, { url }) {
    if (!url) return;
    for (const statement of [
      "insert into unsealed select 1e9, sha256('')",
      "insert into checkpoints (size, key_number, signed_at, checkpoint) values (1e9, 1, now(), '')",
    ])
      await expect(query(url, statement)).rejects.toThrow(/newer release|is halted/);
  },

  async rotate(it, machine) {
    const change = await unlessRefused(planRotation(machine.settings));
    if (!change) return;
    expect(machine.store.isHalted).toBe(false);
    await rotateKey(machine.settings, change);
    await it.serve(machine);
  },

  async erase(it, machine, n) {
    const address = pick([...machine.store.accepted], n);
    if (!address || !(await unlessRefused(eraseRecord(machine.settings, address, "Order 7")))) return;
    for (const known of [machine.store.erased, it.journalOf(machine)]) known.add(address);
  },

  async continue(it, machine) {
    await continueLog(machine.settings, { evenIfRetired: true });
    machine.store.isHalted = false;
    expect(await it.serve(machine)).toBe(true);
  },

  /** The operator resumes only what is in truth the newest copy, and first gets rid of the others. */
  async resume(it, machine) {
    const signed = await withDatabase(machine.settings, ({ sql }) => it.signedIn(sql), { accepts: "any" });
    const isNewest = signed.every(({ origin }) =>
      signed.some((own) => own.origin === origin && own.history === it.histories.get(origin)),
    );
    if (!isNewest) return;
    for (const other of it.machines) if (other.store !== machine.store) await MOVES.lose(it, other);
    it.backups = it.backups.filter(({ isMove }) => !isMove);
    const { objection } = await resumeLog(machine.settings, { lifts: true });
    if (!objection) machine.store.isHalted = false;
    await it.serve(machine);
  },
};

const Step = fc.tuple(fc.constantFrom(...Object.keys(MOVES)), fc.nat(999), fc.nat(999), fc.nat(999));
const Story = fc.noBias(fc.tuple(fc.nat(4), fc.array(Step, { minLength: STEPS, maxLength: STEPS })));

/** Played first, so that a short run too has every move, a snapshot, and a move's backup that is restored twice. */
const EVERY_MOVE = [
  ["move", 0, 1, 0],
  ["restoreElsewhere", 1, 0, 1],
  ["copy", 1, 2, 0],
  ["backUp", 1, 0, 0],
  ["erase", 1, 0, 0],
  ["rotate", 1, 0, 0],
  ["startSpare", 1, 0, 0],
  ["runOldRelease", 1, 0, 0],
  ["restoreBeside", 1, 1, 0],
  ["continue", 3, 0, 0],
  ["serve", 1, 0, 0],
  ["lose", 1, 0, 0],
  ["resume", 3, 0, 0],
];

test.skipIf(NO_SERVERS).each([false, true])(
  "no origin has two histories, no 201 is lost and nothing erased is served (witnesses: %s)",
  { timeout: RUNS * 120_000 },
  async (hasWitnesses) => {
    const env = hasWitnesses ? (await witnessesForTest()).env : {};
    const play = async ([first, steps]) => {
      const it = new Operator(await startMachines(env), hasWitnesses);
      try {
        const machine = it.add(await it.site.machine(backendFor(first)), {}, false);
        expect(await it.serve(machine)).toBe(true);
        for (const [name, which, n, m] of steps) {
          await MOVES[name](it, pick(it.machines, which), n, m);
          for (const { service, machine } of it.lingering) await it.use(service, machine);
        }
        for (const machine of it.machines) await it.serve(machine);
      } finally {
        await it.site.close();
      }
    };
    const seed = SEED + Number(hasWitnesses);
    await fc.assert(fc.asyncProperty(Story, play), {
      seed,
      numRuns: RUNS,
      // One story starts on PostgreSQL, and the other on the embedded database.
      examples: [[[hasWitnesses ? 1 : 0, EVERY_MOVE]]],
      endOnFailure: true,
    });
  },
);
