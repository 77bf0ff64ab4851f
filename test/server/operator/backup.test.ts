import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { issueReceipt } from "../../../src/index.js";
import { sampleAgreement, sampleReceipt } from "../../../src/sandbox/samples.js";
import { verifyBackup } from "../../../src/server/operator/backup.js";
import { callsTo } from "../../support/http.js";
import { recordMaker } from "../../support/records.js";
import { contentOf } from "../../support/tables.js";
import { BACKENDS, siteForTest, startWorld } from "../../support/world.js";

let world;
let file;

// A log with something at every stage.
beforeAll(async () => {
  world = await startWorld({ workers: false });
  const { sandbox } = world;
  const [merchant, away] = [sandbox.merchant("shop.example"), sandbox.agent("away.example")];
  const make = recordMaker(world.buyer, world.seller, { publication: "public" });
  const [erased] = await Promise.all(Array.from({ length: 70 }, () => world.file(make())));
  await world.post(await issueReceipt(sampleReceipt(merchant), merchant), "/receipt");
  await world.anchorAll();
  await world.command(["erase", erased, "--reason", 'Order "7" \\ of the court', "--yes"]);
  await world.file(make());
  sandbox.keyHost.down.add(away.domain);
  await world.post(await sampleAgreement(world.buyer, away));
  file = join(world.folder, "backup");
  expect((await world.command(["backup", file, "--json"])).json).toMatchObject({ filings: 72 });
});
afterAll(() => world.close());

test.each(BACKENDS)("a backup restores on %s row for row, and the log goes on there", async (backend) => {
  const LOG_KEY_FILE = join(world.environment.DATA_DIR, "log-key.pem");
  const site = await siteForTest({ backend, env: { ...world.sandbox.environment, LOG_KEY_FILE } });
  expect(await site.command(["restore", file, "--json"])).toMatchObject({
    status: 0,
    json: { filings: 72, erasures: 1, entries: 71, faults: [] },
  });
  expect(await contentOf(site.environment)).toEqual(await contentOf(world.environment));

  const { post } = callsTo(await site.spawn(["serve", "--no-workers"]).ready);
  expect((await post(await world.agreement())).status).toBe(201);
  expect(await site.command(["restore", file])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("not empty"),
  });
  expect((await site.command(["check", "--json"])).json).toMatchObject({ filings: 73, faults: [] });
});

test("restoring a backup that the log has outgrown halts even a worker that has no last checkpoint", async () => {
  const site = await siteForTest({ env: { LOG_KEY_FILE: join(world.environment.DATA_DIR, "log-key.pem") } });
  await world.work("seal");
  cpSync(
    join(world.environment.DATA_DIR, "last-checkpoint"),
    join(site.environment.DATA_DIR, "last-checkpoint"),
  );
  expect(await site.command(["restore", file])).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("last-checkpoint"),
  });
  rmSync(join(site.environment.DATA_DIR, "last-checkpoint"));
  expect((await callsTo(await site.spawn().ready).get("/readyz")).json.error).toBe("sealing_halted");
});

test("a backup is private, replaces an earlier one, and replaces nothing else", async () => {
  const key = join(world.environment.DATA_DIR, "log-key.pem");
  expect(await world.command(["backup", key])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("left alone"),
  });
  expect(readFileSync(key, "utf8")).toContain("PRIVATE KEY");
  expect([(await world.command(["backup", file])).status, statSync(file).mode & 0o777]).toEqual([0, 0o600]);
  expect(readdirSync(world.folder).filter((name) => name.startsWith("backup"))).toEqual(["backup"]);
});

test("every kind of damage is refused, with its cause", async () => {
  const bytes = readFileSync(file);
  const lines = gunzipSync(bytes)
    .toString()
    .split(/(?<=\n)/);
  const places = Array.from({ length: 20 }, (_, i) => Math.floor(10 + ((bytes.length - 11) * i) / 19));
  const cases = [
    ...places.map((at) => [bytes.subarray(0, at), /cut short/]),
    ...places.map((at) => [bytes.with(at, bytes[at] ^ 0x10), /damaged|cut short/]),
    [Buffer.concat([bytes, Buffer.from("more")]), /damaged/],
    [Buffer.concat([bytes, bytes]), /damaged/],
    [gzipSync(lines.slice(0, -1).join("")), /cut short/],
    [gzipSync(lines.toSpliced(2, 1).join("")), /damaged/],
    ["", /cut short|not a backup/],
    ["PGDMP, or any other file", /not a backup/],
    [resealed(lines, (text) => text.replace("001-filings", "999-future")), /newer release/],
    [resealed(lines, (text) => text.replace("\nfilings ", "\npg_authid ")), /not one of Chirograph's/],
  ];
  const damaged = join(world.folder, "damaged");
  for (const [content, why] of cases) {
    writeFileSync(damaged, content);
    await expect(verifyBackup(damaged, () => {})).rejects.toThrow(why);
  }
  const DATA_DIR = join(world.folder, "new");
  expect(
    (await world.command(["restore", damaged], { DATA_DIR, DATABASE_URL: "", REDIS_URL: "" })).status,
  ).toBe(2);
  expect(existsSync(DATA_DIR)).toBe(false);
});

/** An edited backup, with the right hash at its end. */
function resealed(lines, edit) {
  const text = edit(lines.slice(0, -1).join(""));
  return gzipSync(`${text}end "${createHash("sha256").update(text).digest("hex")}"\n`);
}

test("a load that fails halfway leaves the store empty, and the check after a load finds a bad row", async () => {
  const site = await siteForTest();
  const lines = gunzipSync(readFileSync(file))
    .toString()
    .split(/(?<=\n)/);
  const restore = (edit) => {
    writeFileSync(join(site.folder, "edited"), resealed(lines, edit));
    return site.command(["restore", "edited"]);
  };
  expect((await restore((text) => text.replace('"index": 70', '"index": 69'))).status).toBe(2);
  expect((await site.command(["check"])).stderr).toContain("There is no log");
  expect(await restore((text) => text.replace('"party_a": "', '"party_a": "x'))).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("parties does not follow"),
  });
});
