// What each release stored and issued must open whole. The samples in test/released are never edited.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { describe, expect, inject, test } from "vitest";
import { auditLog } from "../../../src/auditor/log-audit.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { parseHeader } from "../../../src/core/ots/block-header.js";
import { ChirographClient, signerFromPem, verify, verifyBundle } from "../../../src/index.js";
import { withSnapshot } from "../../../src/server/operator/access.js";
import { backUp } from "../../../src/server/operator/backup.js";
import { checkStore } from "../../../src/server/operator/check.js";
import { eraseRecord } from "../../../src/server/operator/erase.js";
import { exportLog } from "../../../src/server/operator/export.js";
import { resumeLog } from "../../../src/server/operator/log.js";
import { restore as restoreBackup } from "../../../src/server/operator/restore.js";
import { readSettings } from "../../../src/server/settings.js";
import { embeddedFolder } from "../../../src/server/store/open.js";
import { inSnapshot } from "../../../src/server/store/scan.js";
import { chirograph } from "../../support/command.js";
import { unpackEmbeddedSample } from "../../support/embedded-sample.js";
import { ROOT } from "../../support/examples.js";
import { machinesForTest } from "../../support/machines.js";
import { partyForTest } from "../../support/parties.js";
import { newDatabase, query } from "../../support/servers.js";
import {
  BACKENDS,
  folderForTest,
  migratedDatabase,
  NO_SERVERS,
  siteForTest,
  worldForTest,
} from "../../support/world.js";

const check = (settings) => checkStore((read) => withSnapshot(settings, read), settings.dataDir);

/** A machine whose DATA_DIR is exactly as the release left it. */
async function embeddedSample(version) {
  const machines = await machinesForTest();
  const { bundles, unsealed } = unpackEmbeddedSample(join(ROOT, "test/released", version), machines.folder);
  const DATA_DIR = join(machines.folder, "data");
  const embedded = (await machines.machine(BACKENDS.at(-1))).with({ DATA_DIR, DATABASE_URL: "" });

  /** The auditor carries one saved state through every step, and the old bundles never change. */
  async function expectEvidence({ url, get }, addresses) {
    const stateFile = join(machines.folder, "audit-state.json");
    expect((await auditLog(url, { stateFile })).extends).toBeGreaterThan(0);
    for (const address of addresses)
      expect((await get(`/agreement/${address}.bundle.json`)).json).toEqual(bundles[address]);
  }
  return { machines, embedded, bundles, unsealed, expectEvidence };
}

describe.each(readdirSync(`${ROOT}test/released`))("from release %s", (version) => {
  const samples = join(ROOT, "test/released", version);
  const sample = (name) => readFileSync(join(samples, name), "utf8");
  const manifest = JSON.parse(sample("manifest.json"));

  /** A sample is a copy, and a store of 0.3.0 or later knows that. An earlier one must go on with nobody's help. */
  async function vouchFor(environment) {
    if (!Object.keys(manifest.migrations).some((name) => name.startsWith("015"))) return;
    const { halt, objection } = await resumeLog(readSettings(environment), { lifts: true });
    expect([halt?.cause, objection]).toEqual(["copied", undefined]);
  }

  async function restore(environment) {
    await load(environment);
    await vouchFor(environment);
  }

  async function load({ DATABASE_URL, DATA_DIR }) {
    cpSync(join(samples, "data"), DATA_DIR, { recursive: true });
    const statements = `drop schema public cascade; create schema public; ${sample("database.sql")}`;
    if (DATABASE_URL) return void (await query(DATABASE_URL, statements));
    const embedded = await PGlite.create(embeddedFolder(DATA_DIR));
    await embedded.exec(statements);
    await embedded.close();
  }

  test("its migrations are unchanged", () => {
    for (const [name, hash] of Object.entries(manifest.migrations))
      expect(sha256Hex(readFileSync(`${ROOT}sql/${name}`)), name).toBe(hash);
  });

  // PostgreSQL cannot open the folder of another major version, so such a PGlite needs a migration first.
  test("the embedded engine still reads folders of its version", () => {
    const written = readFileSync(join(embeddedFolder(inject("template")), "PG_VERSION"), "utf8");
    expect(written.trim()).toBe(manifest.embedded_folder_version);
  });

  test.each(Object.entries(manifest.bundles))("%s verifies", async (name, block) => {
    expect((await verifyBundle(sample(name), { logKey: manifest.log_key, block })).verdict).toBe("ok");
  });

  if (existsSync(join(samples, "deal")))
    test("its deal file verifies, its backup restores under its journal, and its ledger opens", async () => {
      const { log_key: logKey, erased, deals } = JSON.parse(sample("deal/issued.json"));
      const { checks } = await verify(sample("deal/poster.deal.json"), { logKey });
      for (const name of ["signatures", "log", "domains", "deal"])
        expect(checks[name].result, name).toBe("ok");

      const world = await worldForTest({
        workers: false,
        async rewire(environment) {
          rmSync(environment.DATA_DIR, { recursive: true, force: true });
          cpSync(join(samples, "deal/data"), environment.DATA_DIR, { recursive: true });
          const settings = readSettings(environment);
          expect((await restoreBackup(settings, join(samples, "deal/log.backup"))).faults).toEqual([]);
          await resumeLog(settings, { lifts: true });
        },
      });
      expect((await world.get(`/agreement/${erased}`)).status).toBe(410);

      const folder = folderForTest();
      cpSync(join(samples, "deal/evidence"), folder, { recursive: true });
      const signer = signerFromPem(sample("deal/buyer.pem"));
      world.sandbox.keyHost.routes.delete(world.buyer.keyUrl);
      const buyer = await partyForTest(world, { domain: "buyer.example", signer, folder });
      // The declined offer lapses ten minutes after the sample was made.
      const state = expect.stringMatching(/offered|lapsed/);
      expect(await buyer.deals()).toMatchObject(
        deals.map((deal) => (deal.address ? deal : { ...deal, state })),
      );
      expect((await buyer.exportDeal("poster")).address).toBe(
        deals.find(({ id }) => id === "poster").address,
      );
    });

  test("the issuer's folder goes on with its receipt", async () => {
    const cwd = folderForTest();
    cpSync(samples, cwd, { recursive: true });
    expect((await chirograph(["receipt", "append", "receipt.json", "reserved"], { cwd })).status).toBe(0);
    const keys = [
      "--keys",
      "issuer/public/.well-known/symbolon.json",
      "--keys-origin",
      "https://shop.example",
    ];
    expect((await chirograph(["verify", "receipt.json", ...keys], { cwd })).status).toBe(0);
  });

  test("its database gives the same evidence, and its log grows on", async () => {
    const world = await worldForTest({ workers: false, rewire: restore });
    expect(world.logKey).toBe(manifest.log_key);
    const client = new ChirographClient(world.url);
    for (const name of Object.keys(manifest.bundles)) {
      const issued = JSON.parse(sample(name));
      expect(JSON.parse(await client.fetchBundle(sha256Hex(issued.record), issued.record))).toEqual(issued);
    }
    expect((await world.statusOf(manifest.parked)).status).toBe("waiting_for_key");

    await world.work("seal");
    const agreements = [
      ...Object.keys(manifest.bundles).map((name) => JSON.parse(sample(name))),
      JSON.parse(await client.fetchBundle(manifest.unsealed)),
    ].filter(({ note }) => JSON.parse(note).kind === "agreement");
    const readers = agreements.flatMap(({ log, note }) =>
      JSON.parse(note).keys.map(({ url, public_key }) => [log.index, new URL(url).host, public_key]),
    );
    const feeds = await world.sql`select index, domain, public_key from feeds order by 1, 2`.values();
    expect([feeds.length, [...feeds]]).toEqual([8, readers.sort()]);

    await world.file(await world.agreement());
    await world.work("seal", "stamp");
    expect((await world.get(`/agreement/${manifest.unsealed}.json.ots`)).status).toBe(200);
    expect((await world.check()).faults).toEqual([]);

    const state = join(world.folder, "audit-state.json");
    cpSync(join(samples, "audit-state.json"), state);
    const sealed = Object.keys(manifest.bundles).length;
    expect(await auditLog(world.url, { stateFile: state })).toMatchObject({
      size: sealed + 2,
      extends: sealed,
    });
  });

  test.skipIf(NO_SERVERS)(
    "on PostgreSQL, commands that only read leave it unmigrated, and its backup restores",
    async () => {
      const site = await siteForTest();
      await restore(site.environment);
      const migrations = () =>
        query(site.environment.DATABASE_URL, "select name from migrations order by name");
      const before = await migrations();
      const [settings, backup] = [readSettings(site.environment), join(site.folder, "backup")];
      const isCurrent = before.length === readdirSync(`${ROOT}sql`).length;
      for (const command of [() => check(settings), () => exportLog(settings, join(site.folder, "out"))])
        await (isCurrent ? command() : expect(command()).rejects.toThrow("Start chirograph serve once"));
      await backUp(settings, backup);
      expect(await migrations()).toEqual(before);

      const databaseUrl = await newDatabase(inject("postgresUrl"));
      expect(await restoreBackup({ ...settings, databaseUrl }, backup)).toMatchObject({
        halt: expect.stringContaining("restored from a backup"),
        filings: Object.keys(manifest.bundles).length + 1,
        faults: [],
      });
    },
  );

  test("its embedded folder gives the same evidence, takes an erasure, and its log grows on", async () => {
    const { embedded, bundles, unsealed, expectEvidence } = await embeddedSample(version);
    await vouchFor(embedded.environment);
    const [erased, ...kept] = Object.keys(bundles);
    const service = await embedded.start();
    await service.work("seal", "stamp");
    expect((await service.get(`/agreement/${unsealed}.json.ots`)).status).toBe(200);
    await expectEvidence(service, [erased, ...kept]);

    await eraseRecord(embedded.settings, erased, "Order 7");
    await service.grow();
    await expectEvidence(service, kept);
    expect(await checkStore((read) => inSnapshot(service.database, read), embedded.dataDir)).toMatchObject({
      filings: 5,
      erasures: 1,
      faults: [],
    });

    const { log, bitcoin } = bundles[erased];
    const block = { height: bitcoin.height, hash: parseHeader(bitcoin.header).hash };
    expect((await verifyBundle(JSON.stringify(bundles[erased]), { logKey: log.key, block })).verdict).toBe(
      "ok",
    );
  });
});

// The oldest folder needs every migration that a later one does.
test.skipIf(NO_SERVERS)("an old embedded log is backed up untouched, and moves to PostgreSQL", async () => {
  const { machines, embedded, bundles, expectEvidence } = await embeddedSample("0.1.0");
  const { dataDir } = embedded;
  const [erased, ...kept] = Object.keys(bundles);
  const files = () =>
    readdirSync(dataDir, { recursive: true }).map((name) => [name, statSync(join(dataDir, name)).mtimeMs]);
  const [untouched, backup] = [files(), machines.newPath()];
  await backUp(embedded.settings, backup);
  expect(files()).toEqual(untouched);

  await eraseRecord(embedded.settings, erased, "Order 7");
  const onPostgres = embedded.with({ DATABASE_URL: await migratedDatabase() });
  expect(await restoreBackup(onPostgres.settings, backup)).toMatchObject({
    filings: 4,
    erasures: 1,
    halt: null,
    faults: [],
  });
  const moved = await onPostgres.start();
  await moved.grow();
  await expectEvidence(moved, kept);
  expect([
    (await moved.get(`/agreement/${erased}.json`)).status,
    (await moved.post(bundles[erased].record)).status,
  ]).toEqual([410, 410]);
});
