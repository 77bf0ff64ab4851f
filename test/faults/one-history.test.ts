// The accidents that could make a log sign two histories, one by one. operator-model.test.ts mixes them.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, test } from "vitest";
import { auditLog } from "../../src/auditor/log-audit.js";
import { sha256Hex } from "../../src/core/base/platform.js";
import { parseCheckpoint, signCheckpoint } from "../../src/core/log/checkpoint.js";
import { ChirographClient, generatePrivateKey, verifyBundle } from "../../src/index.js";
import { loadKey } from "../../src/server/custody/log-key.js";
import { withSnapshot } from "../../src/server/operator/access.js";
import { backUp, moveOut } from "../../src/server/operator/backup.js";
import { checkStore } from "../../src/server/operator/check.js";
import { eraseRecord } from "../../src/server/operator/erase.js";
import { exportLog } from "../../src/server/operator/export.js";
import { continueLog, initLog, planRotation, resumeLog, rotateKey } from "../../src/server/operator/log.js";
import { restore } from "../../src/server/operator/restore.js";
import { revokeToken } from "../../src/server/operator/tokens.js";
import { storeOn, tablesOn } from "../../src/server/store/store.js";
import { Tokens } from "../../src/server/store/tokens.js";
import {
  copyFiles,
  dumpAndRestore,
  JOURNAL,
  KEY,
  LAST_CHECKPOINT,
  machinesForTest,
} from "../support/machines.js";
import { withSignaturesSwapped } from "../support/records.js";
import { newDatabase, query, startPostgres } from "../support/servers.js";
import { skipSeconds } from "../support/stopped-clock.js";
import { until } from "../support/waiting.js";
import { witnessesForTest } from "../support/witnesses.js";
import { forTest, NO_SERVERS } from "../support/world.js";

const headAt = async ({ get }) => parseCheckpoint((await get("/log/checkpoint")).text);
const keyAt = async ({ get }) => (await get("/log/key")).text.trim();
const resume = ({ settings }) => resumeLog(settings, { lifts: true });
const rotate = async ({ settings }) => rotateKey(settings, await planRotation(settings));
const check = ({ settings }) => checkStore((read) => withSnapshot(settings, read), settings.dataDir);

async function expectHalted(site, { get, post }, why) {
  const { status, json } = await get("/readyz");
  expect([status, json.error, json.why]).toEqual([503, "sealing_halted", expect.stringMatching(why)]);
  for (const route of ["/agreement", "/agreements"]) {
    const refusal = await post(site.newRecord(), route);
    expect([refusal.status, refusal.json.error, refusal.headers.get("retry-after")]).toEqual([
      503,
      "sealing_halted",
      "60",
    ]);
  }
}

/** A log of two entries, and a backup that has only the first. */
async function outgrownBackup(env) {
  const site = await machinesForTest(env);
  const original = await site.machine("postgresql");
  const service = await original.start();
  const [first, backup] = [await service.grow(), site.newPath()];
  await backUp(original.settings, backup);
  const second = await service.grow();
  async function restored(files) {
    const machine = await site.machine("postgresql", original, files);
    return { ...machine, result: await restore(machine.settings, backup) };
  }
  return { site, original, service, first, second, backup, restored };
}

describe.skipIf(NO_SERVERS)("after the machine is lost", () => {
  test("the restored store serves reads and takes nothing, until it goes on under a new origin", async () => {
    const {
      site,
      service: old,
      first,
      second,
      restored,
    } = await outgrownBackup({ LOG_ORIGIN: "records.example/log" });
    const [oldKey, issued] = [await keyAt(old), (await old.get(`/agreement/${first}.bundle.json`)).json];
    const lost = (await old.get(`/agreement/${second}.bundle.json`)).json;
    const [stateOfTwo, stateOfOne] = [site.newPath(), site.newPath()];
    await auditLog(old.url, { stateFile: stateOfTwo });

    const machine = await restored();
    expect(machine.result).toMatchObject({
      faults: [],
      unknown_since: machine.result.made_at,
      halt: expect.stringContaining("log continue"),
    });
    const service = await machine.start();
    await expectHalted(site, service, /restored from a backup.*log continue --yes.*log resume --yes/);
    expect((await service.get("/metrics")).text).toContain("chirograph_sealing_halted 1");
    expect((await service.post(issued.record)).status).toBe(503);
    const client = new ChirographClient(service.url, { patienceSeconds: 0 });
    await expect(client.feed(site.buyer)).rejects.toThrow("halted");
    await expect(rotate(machine)).rejects.toThrow("log continue");
    await auditLog(service.url, { stateFile: stateOfOne });

    const { status, json } = await machine.command("log", "continue", "--yes", "--json");
    expect([status, json.origin, json.notice]).toEqual([
      0,
      expect.stringMatching(/^records\.example\/log\/[0-9a-f]{16}$/),
      expect.stringContaining(json.log_key),
    ]);
    await service.grow();
    await service.grow();
    expect(await headAt(service)).toMatchObject({ origin: json.origin, size: 3 });
    expect((await service.get(`/agreement/${first}.bundle.json`)).json).toEqual(issued);
    expect((await service.get(`/agreement/${second}`)).status).toBe(404);
    expect((await client.feed(site.buyer)).filings).toHaveLength(3);
    expect(await check(machine)).toMatchObject({ halt: null, faults: [] });
    await machine.grow();

    const logKey = [oldKey, json.log_key];
    for (const [bundle, result, why] of [
      [issued, "ok", "extends that checkpoint"],
      [lost, "unchecked", "went on under a new origin"],
    ]) {
      const file = `${site.newPath()}.json`;
      writeFileSync(file, JSON.stringify(bundle));
      const flags = [...logKey.flatMap((key) => ["--log-key", key]), "--online", "--log-url", service.url];
      const { checks } = (await machine.command("verify", file, ...flags, "--json")).json;
      expect(checks.log).toMatchObject({ result, why: expect.stringContaining(why) });
    }
    await expect(auditLog(service.url, { stateFile: stateOfOne })).rejects.toMatchObject({
      code: "wrong_key",
      message: expect.stringMatching(/under a new origin.*give both keys/s),
    });
    expect(await auditLog(service.url, { stateFile: stateOfOne, logKey })).toMatchObject({
      result: "ok",
      extends: 1,
      earlier_key: oldKey,
    });
    await expect(auditLog(service.url, { stateFile: stateOfTwo, logKey })).rejects.toMatchObject({
      code: "log_fault",
      message: expect.stringContaining("kept the first 1, so it lost 1 entry"),
    });
  });

  test("evidence that one process finds keeps every machine from resuming", async () => {
    const { site, original, restored } = await outgrownBackup();
    const machine = await restored();
    await (await machine.with({ DATA_DIR: original.dataDir }).start()).stop();
    expect(await machine.command("log", "resume", "--yes")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("a checkpoint was signed for 2"),
    });
    await expectHalted(site, await machine.start(), "a checkpoint was signed for 2");
    expect((await check(machine)).faults).toMatchObject([{ row: "halts" }]);
    expect(await continueLog(machine.settings)).toMatchObject({ size: 1, largestKnown: 2 });
  });

  test("the only and newest copy resumes under its origin, and an exact copy of that is halted again", async () => {
    const site = await machinesForTest();
    const original = await site.machine("postgresql");
    await original.grow();
    // Each is the first database of a new server, which hands out the same OIDs.
    const servers = await Promise.all([forTest(startPostgres()), forTest(startPostgres())]);
    const first = original.with({ DATABASE_URL: await dumpAndRestore(original.url, servers[0].url) });
    await expectHalted(site, await first.start(), "is a copy");
    expect((await first.command("log", "resume")).stderr).toContain("Nothing was changed");
    expect(await resume(first)).toMatchObject({ objection: undefined });
    await first.grow();
    const second = original.with({ DATABASE_URL: await dumpAndRestore(first.url, servers[1].url) });
    await expectHalted(site, await second.start(), "is a copy");
  });

  test("a supplied key starts an empty store under a fixed origin only after log init", async () => {
    const site = await machinesForTest({ LOG_ORIGIN: "records.example/log" });
    const original = await site.machine("postgresql");
    await Promise.all([original.grow(), original.start()]);
    const backup = site.newPath();
    await backUp(original.settings, backup);

    const rebuilt = await site.machine("postgresql", original);
    await expect(rebuilt.start()).rejects.toThrow(/a backup is still to be restored.*log init --yes/);
    expect((await restore(rebuilt.settings, backup)).filings).toBe(1);
    await expect(initLog(rebuilt.settings)).rejects.toThrow("already holds a log");

    const wrongDatabase = original.with({ DATABASE_URL: await newDatabase(inject("postgresUrl")) });
    for (const attempt of [wrongDatabase.start, () => initLog(wrongDatabase.settings)])
      await expect(attempt()).rejects.toThrow("names the wrong database");

    const another = (await site.machine("postgresql", original)).with({ LOG_ORIGIN: "records.example/2" });
    expect((await another.command("log", "init", "--yes")).stdout).toContain("records.example/2+");
    await another.grow();
    await expect(another.with({ DATA_DIR: original.dataDir }).start()).rejects.toThrow("belongs to the log");
  });
});

describe.skipIf(NO_SERVERS)("what was taken back stays taken back", () => {
  test.each(["restore", "pg_restore"])("after %s", async (tool) => {
    const site = await machinesForTest();
    const original = await site.machine("postgresql");
    const before = await original.start();
    const [older, newer] = [site.newRecord(), site.newRecord()];
    await before.grow(older);
    const authorization = `Bearer ${await new Tokens(before.sql).add("acme", null)}`;
    const [backup, leaked] = [site.newPath(), await site.machine("postgresql", original)];
    const machine =
      tool === "restore" ? leaked : leaked.with({ DATABASE_URL: await dumpAndRestore(original.url) });
    await backUp(original.settings, backup);

    await rotate(original);
    await before.post(newer);
    for (const text of [older, newer]) await eraseRecord(original.settings, sha256Hex(text), "Order 7");
    await revokeToken(original.settings, "acme");
    const currentKey = await keyAt(before);

    copyFiles(original.dataDir, machine.dataDir, [JOURNAL]);
    if (tool === "restore")
      expect(await restore(machine.settings, backup)).toMatchObject({
        erased_again: 2,
        revoked_again: 1,
        keys_changed_again: 1,
        unknown_since: null,
        faults: [],
      });
    expect((await exportLog(machine.settings, site.newPath())).records).toBe(0);
    await resume(machine);
    await expect(machine.start()).rejects.toThrow("holds a key that the log has replaced");

    copyFiles(original.dataDir, machine.dataDir, [KEY]);
    const service = await machine.start();
    await service.seal();
    expect((await auditLog(service.url, { logKey: currentKey })).size).toBe(1);
    for (const text of [older, newer, withSignaturesSwapped(newer)])
      expect((await service.post(text)).status).toBe(410);
    expect((await service.get(`/agreement/${sha256Hex(newer)}.json.ots`)).status).toBe(410);
    expect((await service.post(site.newRecord(), "/agreement", { authorization })).status).toBe(401);
    await service.grow();
    expect((await check(machine)).faults).toEqual([]);
  });

  test("log continue never signs with a key that was replaced, and a store from before it cannot resume", async () => {
    const { site, original, backup, restored } = await outgrownBackup();
    const machine = await site.machine("postgresql", original);
    await rotate(original);
    copyFiles(original.dataDir, machine.dataDir, [JOURNAL]);
    await restore(machine.settings, backup);
    expect(await continueLog(machine.settings)).toMatchObject({
      isGenerated: true,
      retiredFile: expect.any(String),
    });
    await machine.grow();

    const again = await restored();
    copyFiles(machine.dataDir, again.dataDir, [JOURNAL]);
    expect((await resume(again)).objection).toContain("The journal shows");
  });

  test("a journal that comes after log continue still takes back the key that it lists as replaced", async () => {
    const { original, restored } = await outgrownBackup();
    const machine = await restored();
    await rotate(original);
    expect((await continueLog(machine.settings)).isGenerated).toBe(false);
    copyFiles(original.dataDir, machine.dataDir, [JOURNAL]);
    expect((await resume(machine)).objection).toContain("The journal shows");
    expect((await continueLog(machine.settings)).isGenerated).toBe(true);
    await machine.grow();
    expect((await check(machine)).faults).toEqual([]);
  });

  test("the erasure of a later entry keeps a store from resuming, but not from going on under a new origin", async () => {
    const { original, second, restored } = await outgrownBackup();
    await eraseRecord(original.settings, second, "Order 7");
    const [early, late] = [await restored([KEY, JOURNAL]), await restored()];
    expect((await resume(early)).objection).toContain("had signed for at least 2 entries");
    await continueLog(late.settings);
    copyFiles(original.dataDir, late.dataDir, [JOURNAL]);
    await late.grow();
  });

  test("the erasures.jsonl of release 0.2.0 is taken in, also as an editor saves it", async () => {
    const site = await machinesForTest();
    const machine = await site.machine("postgresql");
    const address = await machine.grow();
    const line = { canonical_sha256: address, erased_at: "2026-10-01T09:30:00.000Z", reason: "Order 7" };
    writeFileSync(join(machine.dataDir, "erasures.jsonl"), `\uFEFF${JSON.stringify(line)}\r\n\r\n`);
    const { json } = await (await machine.start()).get(`/agreement/${address}.json`);
    expect(json).toMatchObject({ error: "erased", erased_at: line.erased_at });
    expect(readFileSync(join(machine.dataDir, JOURNAL), "utf8")).toContain(address);
  });
});

describe.skipIf(NO_SERVERS)("a hand-over", () => {
  test("by backup --move keeps every 201, and retires its source", async () => {
    const site = await machinesForTest();
    const source = await site.machine("postgresql");
    const service = await source.start({ workers: true });
    await expect(moveOut(source.settings, join(site.newPath(), "no-such-folder"))).rejects.toThrow("ENOENT");

    const accepted = [];
    const senders = Array.from({ length: 8 }, async () => {
      for (let text = site.newRecord(); (await service.post(text)).status === 201; text = site.newRecord())
        accepted.push(text);
    });
    await until(() => accepted.length > 20);
    const backup = site.newPath();
    await moveOut(source.settings, backup);
    await Promise.all(senders);

    const where = `moved to the backup ${backup}`;
    await expectHalted(site, service, where);
    const { settings } = source;
    for (const command of [
      () => backUp(settings, site.newPath()),
      () => moveOut(settings, site.newPath()),
      () => exportLog(settings, site.newPath()),
      () => revokeToken(settings, "acme"),
      () => rotate(source),
      () => continueLog(settings),
    ])
      await expect(command()).rejects.toThrow(where);
    expect((await resume(source)).objection).toContain(where);

    const target = await site.machine("postgresql", source);
    expect(await restore(target.settings, backup)).toMatchObject({
      filings: accepted.length,
      halt: null,
      faults: [],
    });
    await target.grow();
    await continueLog(settings, { evenIfRetired: true });
    expect((await service.post(site.newRecord())).status).toBe(201);
  });

  test("that was cut short is finished by its source, and by no copy of it", async () => {
    const site = await machinesForTest();
    const source = await site.machine("postgresql");
    await source.grow();
    await query(source.url, "insert into halts (cause, why) values ('moving', 'It was cut short.')");
    const copy = source.with({ DATABASE_URL: await newDatabase(inject("postgresUrl"), source.url) });
    await expect(moveOut(copy.settings, site.newPath())).rejects.toThrow("is a copy");
    expect((await moveOut(source.settings, site.newPath())).filings).toBe(1);
  });

  test("from the embedded database of the same folder needs it stopped, and all of it in the backup", async () => {
    const site = await machinesForTest();
    const source = await site.machine("embedded");
    const target = source.with({ DATABASE_URL: await newDatabase(inject("postgresUrl")) });
    const [lacksFiling, lacksCheckpoint, whole, foreign] = Array.from({ length: 4 }, site.newPath);
    const service = await source.start();
    await backUp(source.settings, lacksFiling);
    await service.post(site.newRecord());
    await backUp(source.settings, lacksCheckpoint);
    await service.seal();
    await backUp(source.settings, whole);
    await expect(restore(target.settings, whole)).rejects.toThrow("is in use");
    await service.stop();

    const other = await site.machine("postgresql");
    await other.grow();
    await backUp(other.settings, foreign);
    for (const [backup, why] of [
      [foreign, "holds another log"],
      [lacksFiling, "holds 1 filing that the backup lacks"],
      [lacksCheckpoint, "has signed a checkpoint since"],
    ])
      await expect(restore(target.settings, backup)).rejects.toThrow(why);

    expect(await restore(target.settings, whole)).toMatchObject({
      halt: null,
      retired: join(source.dataDir, "database"),
    });
    await target.grow();
    await expectHalted(site, await source.start(), "moved to the PostgreSQL database");
  });

  test("a backup never replaces that of a larger or another log, nor does an export", async () => {
    const { site, original, restored } = await outgrownBackup();
    const [good, published] = [site.newPath(), site.newPath()];
    await backUp(original.settings, good);
    await exportLog(original.settings, published);
    const [stale, other] = [await restored(), await site.machine("postgresql")];
    await other.grow();
    await expect(backUp(stale.settings, good)).rejects.toThrow(
      "It holds 2 filings, and this database only 1",
    );
    await expect(backUp(other.settings, good)).rejects.toThrow("of another log");
    await continueLog(stale.settings);
    await stale.grow();
    await expect(backUp(stale.settings, good)).rejects.toThrow("not those that a checkpoint was signed for");
    for (const { settings } of [stale, other])
      await expect(exportLog(settings, published)).rejects.toThrow("left alone");
  });
});

describe("an embedded database", () => {
  test("is halted as a copy, even in its old place, and not after its folder is renamed", async () => {
    const site = await machinesForTest();
    const original = await site.machine("embedded");
    await original.grow();
    const renamed = original.with({ DATA_DIR: site.newPath() });
    renameSync(original.dataDir, renamed.dataDir);
    await renamed.grow();

    const [folder, copy] = [join(renamed.dataDir, "database"), site.newPath()];
    cpSync(folder, copy, { recursive: true });
    rmSync(folder, { recursive: true });
    cpSync(copy, folder, { recursive: true, preserveTimestamps: true });
    await expectHalted(site, await renamed.start(), "is a copy");
  });

  test("is halted when an older copy is unpacked over its folder", async () => {
    const site = await machinesForTest();
    const machine = await site.machine("embedded");
    const archive = site.newPath();
    const tar = (mode) => execFileSync("tar", [mode, archive, "-C", machine.dataDir, "."]);
    await machine.grow();
    tar("cf");
    await machine.grow();
    tar("xf");
    await expectHalted(site, await machine.start(), "is a copy");
  });

  test("that is moved away stops its service, which writes nothing in its place", async () => {
    const site = await machinesForTest();
    const machine = await site.machine("embedded");
    const service = await machine.start();
    const [address, DATA_DIR] = [await service.grow(), site.newPath()];
    renameSync(machine.dataDir, DATA_DIR);
    expect((await service.post(site.newRecord())).status).toBe(503);
    expect(await service.failed).toContain("was moved");
    await service.stop();
    expect(existsSync(machine.dataDir)).toBe(false);
    const again = await machine.with({ DATA_DIR }).start();
    expect((await again.get(`/agreement/${address}.json`)).status).toBe(200);
    await again.grow();
  });
});

describe.skipIf(NO_SERVERS)("a new timeline", () => {
  test("halts the log, unless a worker saw that nothing was lost, or failovers are synchronous", async () => {
    const site = await machinesForTest();
    const server = await forTest(startPostgres());
    const machine = (await site.machine("postgresql")).with({ DATABASE_URL: server.url });
    await machine.grow();
    await server.crash();
    await server.start();
    await machine.grow();

    await server.recover();
    const unaware = await machine.start();
    skipSeconds(60);
    await expectHalted(site, unaware, "failed over or recovered");
    await unaware.stop();
    await machine.with({ DATABASE_FAILOVER: "synchronous" }).grow();

    const worker = await machine.start({ workers: true });
    await server.recover();
    await until(async () => (await worker.post(site.newRecord())).status === 201);

    await until(async () => (await headAt(worker)).size === 4);
    const goBack = await server.baseBackup();
    await until(async () => (await worker.post(site.newRecord())).status === 201);
    await until(async () => (await headAt(worker)).size === 5);
    await until(() => readFileSync(join(machine.dataDir, LAST_CHECKPOINT), "utf8").includes("\n5\n"));
    rmSync(join(machine.dataDir, LAST_CHECKPOINT));
    await server.recover(goBack);
    await until(async () => (await worker.get("/readyz")).json.error === "sealing_halted");
    await expectHalted(site, worker, "a checkpoint was signed for 5");
  });
});

describe.skipIf(NO_SERVERS)("witnesses", () => {
  /** A volume's snapshot at one entry, of a log that has two. Its last checkpoint file is as old as it is. */
  async function snapshot() {
    const { witnesses, policy, env } = await witnessesForTest();
    const { site, service, restored } = await outgrownBackup(env);
    await service.stop();
    const machine = (await restored()).with({ WITNESS_POLICY_FILE: "" });
    await query(
      machine.url,
      "update halts set lifted_at = now(); update witnesses set reported_size = 1; select take_custody()",
    );
    await (await machine.start()).work("seal");
    return { site, witnesses, policy, unwitnessed: machine, machine: machine.with(env) };
  }

  test("are heard before a process first signs, and a quorum that is ahead halts the log", async () => {
    const { site, witnesses, policy, machine } = await snapshot();
    const service = await machine.start();
    await service.post(site.newRecord());
    for (const witness of witnesses) witness.fault = "fail";
    await service.seal();
    expect((await headAt(service)).size).toBe(1);

    for (const witness of witnesses.slice(1)) witness.fault = undefined;
    await service.sql`update witnesses set next_try_at = now()`;
    await service.seal();
    await expectHalted(site, service, "simulated-witness-3.example has seen 2");
    expect((await resume(machine)).objection).toContain("has seen 2");
    await expect(resume(machine.with({ WITNESS_POLICY_FILE: "" }))).rejects.toThrow("must be asked first");

    // To them a new origin is a new log. The size that both origins signed has cosignatures under each.
    witnesses[0].fault = undefined;
    const { newKey } = await continueLog(machine.settings);
    await service.get("/readyz");
    await service.sql`update witnesses set next_try_at = now()`;
    await service.work("witness");
    expect((await auditLog(service.url, { logKey: newKey.text, policy })).witnessed).toMatchObject({
      size: 1,
      quorum_met: true,
    });
    await service.seal();
    for (const { address } of await service.sql`select encode(address, 'hex') as address from filings`) {
      const { text, json } = await service.get(`/agreement/${address}.bundle.json`);
      expect((await verifyBundle(text, { logKey: json.log.key, policy })).checks.log.result).toBe("ok");
    }
    expect((await check(machine)).faults).toEqual([]);
  });

  test("that answer 422 halt the log as a quorum, and never as one among several", async () => {
    const { site, witnesses, unwitnessed, machine } = await snapshot();
    await unwitnessed.grow();
    for (const witness of witnesses.slice(1)) witness.fault = "fail";
    const service = await machine.start();
    await service.seal();
    skipSeconds(11);
    await service.grow();

    witnesses[1].fault = undefined;
    await service.sql`update witnesses set next_try_at = now()`;
    await service.seal();
    await expectHalted(site, service, "simulated-witness-2.example has cosigned another history");
  });

  test("are asked by restore and log resume: their agreement clears nothing, and one objection counts", async () => {
    const { witnesses, env } = await witnessesForTest();
    const { restored } = await outgrownBackup(env);
    expect((await restored()).result).toMatchObject({
      fault_count: 1,
      halt: expect.stringContaining("has seen 2"),
    });
    for (const witness of witnesses.slice(1)) witness.seen.clear();
    const machine = await restored();
    expect(machine.result).toMatchObject({ fault_count: 0, halt: expect.stringContaining("restored") });
    expect((await resume(machine)).objection).toContain("simulated-witness-1.example has seen 2");
    witnesses[0].seen.clear();
    witnesses[1].fault = "fail";
    expect(await resume(machine)).toMatchObject({
      objection: undefined,
      unanswered: ["simulated-witness-2.example"],
    });
  });
});

describe.skipIf(NO_SERVERS)("a sound store", () => {
  test("is joined by a worker with an empty folder, and a bad last checkpoint file stops only its own process", async () => {
    const site = await machinesForTest();
    const original = await site.machine("postgresql");
    await original.grow();
    const spare = original.with({ DATA_DIR: site.newPath(), LOG_KEY_FILE: join(original.dataDir, KEY) });
    const service = await spare.start();
    await service.grow();

    const file = join(spare.dataDir, LAST_CHECKPOINT);
    const saved = readFileSync(file, "utf8");
    for (const [text, why] of [
      [saved.slice(0, 20), "is damaged"],
      [saved.replace("\n2\n", "\n7\n"), "is damaged"],
      [saved.replace(/^.*\n2\n/, "other.example/log\n7\n"), "belongs to another log"],
    ]) {
      writeFileSync(file, text);
      expect((await service.get("/readyz")).json.why).toContain(why);
    }
    await original.grow();
    writeFileSync(file, saved);
    expect((await service.get("/readyz")).status).toBe(200);
  });

  test("refuses what an older release would file or sign, and check finds a checkpoint by a replaced key", async () => {
    const site = await machinesForTest();
    const machine = await site.machine("postgresql");
    const service = await machine.start();
    await service.grow();
    for (const statement of [
      "insert into unsealed select 9, sha256('')",
      "insert into log_entries values (9, 9, '', '')",
      "insert into checkpoints (size, key_number, signed_at, checkpoint) values (9, 1, now(), '')",
      "insert into batches (size, first_index, checkpoint) values (9, 1, '')",
    ])
      await expect(service.sql.unsafe(statement)).rejects.toThrow("A newer release has migrated");

    const { keys, checkpoints } = tablesOn(service.sql);
    const { key, signer } = await loadKey(join(machine.dataDir, KEY), await keys.all());
    writeFileSync(join(machine.dataDir, KEY), generatePrivateKey());
    await rotate(machine);
    await service.grow();
    const stray = await signCheckpoint(await checkpoints.latest(), key, signer);
    await storeOn(service.database).asOnlySealer((locked) => locked.checkpoints.add(2, key, stray));
    expect((await check(machine)).faults).toEqual([
      { row: "checkpoints size 2", why: "It was signed by a key that had been replaced." },
    ]);
  });
});
