// What each release stored and issued must open whole. The samples in test/released are never edited.
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { describe, expect, inject, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { ChirographClient, verifyBundle } from "../../../src/index.js";
import { embeddedFolder } from "../../../src/server/store/open.js";
import { chirograph } from "../../support/command.js";
import { ROOT } from "../../support/examples.js";
import { query } from "../../support/servers.js";
import { BACKENDS, folderForTest, worldForTest } from "../../support/world.js";

describe.each(readdirSync(`${ROOT}test/released`))("from release %s", (version) => {
  const samples = join(ROOT, "test/released", version);
  const sample = (name) => readFileSync(join(samples, name), "utf8");
  const manifest = JSON.parse(sample("manifest.json"));

  async function restore({ DATABASE_URL, DATA_DIR }) {
    cpSync(join(samples, "data"), DATA_DIR, { recursive: true });
    if (DATABASE_URL) return void (await query(DATABASE_URL, sample("database.sql")));
    const embedded = await PGlite.create(embeddedFolder(DATA_DIR));
    await embedded.exec(`drop schema public cascade; create schema public; ${sample("database.sql")}`);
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

    await world.file(await world.agreement());
    await world.work("seal", "stamp");
    expect((await world.get(`/agreement/${manifest.unsealed}.json.ots`)).status).toBe(200);
    expect((await world.check()).faults).toEqual([]);

    const state = join(world.folder, "audit-state.json");
    cpSync(join(samples, "audit-state.json"), state);
    const sealed = Object.keys(manifest.bundles).length;
    expect((await chirograph(["audit", world.url, "--state", state, "--json"])).json).toMatchObject({
      size: sealed + 2,
      extends: sealed,
    });
  });
});
