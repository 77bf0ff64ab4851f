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
import { exportLog } from "../../../src/server/operator/export.js";
import { resumeLog } from "../../../src/server/operator/log.js";
import { restore as restoreBackup } from "../../../src/server/operator/restore.js";
import { eraseRecord } from "../../../src/server/operator/take-back.js";
import { readSettings } from "../../../src/server/settings.js";
import { embeddedFolder } from "../../../src/server/store/open.js";
import { chirograph } from "../../support/command.js";
import { unpackEmbeddedSample } from "../../support/embedded-sample.js";
import { ROOT } from "../../support/examples.js";
import { callsTo } from "../../support/http.js";
import { serveForTest } from "../../support/machines.js";
import { partyForTest } from "../../support/parties.js";
import { recordMaker } from "../../support/records.js";
import { newDatabase, query } from "../../support/servers.js";
import { until } from "../../support/waiting.js";
import { BACKENDS, folderForTest, NO_SERVERS, siteForTest, worldForTest } from "../../support/world.js";

const check = (settings) => checkStore((read) => withSnapshot(settings, read), settings.dataDir);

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

  test.each(BACKENDS)("on %s its database gives the same evidence, and its log grows on", async (backend) => {
    const world = await worldForTest({ backend, workers: false, rewire: restore });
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

  test.skipIf(NO_SERVERS)(
    "its embedded log goes through an upgrade, an erasure, a backup under load and a move to PostgreSQL",
    async () => {
      const site = await siteForTest();
      const { DATABASE_URL, REDIS_URL, DATA_DIR } = site.environment;
      Object.assign(site.environment, { DATABASE_URL: "", REDIS_URL: "" });
      const { bundles, unsealed } = unpackEmbeddedSample(samples, site.folder);
      await vouchFor(site.environment);
      const settings = readSettings(site.environment);
      const [underLoad, last] = ["under-load", "last"].map((name) => join(site.folder, name));
      const [erased, ...kept] = Object.keys(bundles);

      /** The auditor carries one saved state through every step, and the old bundles never change. */
      async function expectEvidence(url, addresses, state = "audit-state.json") {
        expect((await auditLog(url, { stateFile: join(site.folder, state) })).extends).toBeGreaterThan(0);
        for (const address of addresses)
          expect((await callsTo(url).get(`/agreement/${address}.bundle.json`)).json).toEqual(
            bundles[address],
          );
      }

      const files = () =>
        readdirSync(DATA_DIR, { recursive: true }).map((name) => [
          name,
          statSync(join(DATA_DIR, name)).mtimeMs,
        ]);
      const untouched = files();
      expect(await check(settings)).toMatchObject({ filings: 4, faults: [] });
      expect(files()).toEqual(untouched);

      const { url, get, post, stop } = await serveForTest(site);
      await until(async () => (await get(`/agreement/${unsealed}.json.ots`)).status === 200);
      await expectEvidence(url, [erased, ...kept]);

      await eraseRecord(settings, erased, "Order 7");
      await expectEvidence(url, kept);

      const make = recordMaker(site.buyer, site.seller);
      const acknowledged = [];
      let isLoaded = true;
      const load = Array.from({ length: 2 }, async () => {
        while (isLoaded) {
          const { status, json } = await post(make());
          expect(status).toBe(201);
          acknowledged.push(json.canonical_sha256);
        }
      });
      await until(() => acknowledged.length > 20);
      await expectEvidence(url, kept);
      cpSync(join(site.folder, "audit-state.json"), join(site.folder, "state-at-backup.json"));
      const filedBefore = acknowledged.length + 4;
      const { filings } = await backUp(settings, underLoad);
      isLoaded = false;
      await Promise.all(load);
      expect(filings).toBeGreaterThanOrEqual(filedBefore);
      expect(filings).toBeLessThan(acknowledged.length + 4);
      await expectEvidence(url, kept);

      const rehearsal = {
        DATABASE_URL: await newDatabase(inject("postgresUrl")),
        DATA_DIR: join(site.folder, "rehearsal"),
        LOG_KEY_FILE: join(DATA_DIR, "log-key.pem"),
      };
      expect((await restoreBackup(readSettings(rehearsal), underLoad)).faults).toEqual([]);
      await expectEvidence((await serveForTest(site, rehearsal)).url, kept, "state-at-backup.json");

      await stop();
      await backUp(settings, last);
      Object.assign(site.environment, { DATABASE_URL, REDIS_URL });
      expect(await restoreBackup(readSettings(site.environment), last)).toMatchObject({
        filings: acknowledged.length + 4,
        erasures: 1,
        faults: [],
      });
      const moved = await serveForTest(site);
      const { json } = await moved.post(make());
      await until(
        async () => (await moved.get(`/agreement/${json.canonical_sha256}.bundle.json`)).status === 200,
      );
      await expectEvidence(moved.url, kept);
      expect([
        (await moved.get(`/agreement/${erased}.json`)).status,
        (await moved.post(bundles[erased].record)).status,
      ]).toEqual([410, 410]);

      const { log, bitcoin } = bundles[erased];
      const block = { height: bitcoin.height, hash: parseHeader(bitcoin.header).hash };
      expect((await verifyBundle(JSON.stringify(bundles[erased]), { logKey: log.key, block })).verdict).toBe(
        "ok",
      );
    },
  );
});
