import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { sampleAgreement } from "../../../src/sandbox/samples.js";
import { eraseRecord, readReason } from "../../../src/server/operator/erase.js";
import { exportLog } from "../../../src/server/operator/export.js";
import { readSettings } from "../../../src/server/settings.js";
import { call } from "../../support/http.js";
import { contentOf } from "../../support/tables.js";
import { until } from "../../support/waiting.js";
import { folderForTest, worldForTest } from "../../support/world.js";

const erase = ({ environment }, address) => eraseRecord(readSettings(environment), address, "Order 7");

async function attach(world, address, content) {
  const url = `${world.url}/agreement/${address}/pinned/${sha256Hex(content)}`;
  expect((await call(url, { method: "PUT", body: content })).status).toBe(201);
}

test("erase leaves only hashes, here and in an export, and every proof still holds", async () => {
  const world = await worldForTest({ workers: false });
  const other = world.sandbox.agent("plaintiff.example");
  const [ownFile, sharedFile] = ["agent card of plaintiff.example", "agent card of buyer.example"];
  const doomed = await world.file(await sampleAgreement(world.buyer, other, { publication: "public" }));
  const kept = await world.file(await world.agreement({ publication: "public" }));
  for (const [address, file] of [
    [doomed, ownFile],
    [doomed, sharedFile],
    [kept, sharedFile],
  ])
    await attach(world, address, file);
  const hook = JSON.stringify({ url: "https://plaintiff.example/hook" });
  expect((await world.post(hook, `/agreement/${doomed}/subscriptions`)).status).toBe(201);
  await world.anchorAll();

  const exportAll = () =>
    exportLog(readSettings(world.environment), join(world.folder, "out"), join(world.folder, "held"));
  const exported = (address) => join(world.folder, "out/agreement", address, "pinned", sha256Hex(sharedFile));
  expect(await exportAll()).toMatchObject({ records: 2, pinned_files: 3 });
  const proofs = async () =>
    Promise.all(
      [`${doomed}.json.ots`, `${kept}.bundle.json?pinned=1`].map(
        async (name) => (await world.get(`/agreement/${name}`)).bytes,
      ),
    );
  const before = await proofs();

  expect(await erase(world, doomed)).toMatchObject({ isNew: true });
  const stored = JSON.stringify(await contentOf(world.environment));
  for (const trace of ["plaintiff", Buffer.from("plaintiff").toString("hex")])
    expect(stored).not.toContain(trace);
  expect(await proofs()).toEqual(before);
  expect(await world.check()).toMatchObject({ filings: 2, erasures: 1, faults: [] });

  expect(await exportAll()).toMatchObject({ records: 1, pinned_files: 1, all_records: 1 });
  expect(readFileSync(exported(kept), "utf8")).toBe(sharedFile);
  expect(JSON.parse(readFileSync(join(world.folder, "out/log/erasures"), "utf8"))).toEqual(
    (await world.get("/log/erasures")).json,
  );
  const paths = ["out", "held"].flatMap((folder) =>
    readdirSync(join(world.folder, folder), { recursive: true }).map((name) =>
      join(world.folder, folder, name),
    ),
  );
  expect(paths.filter((path) => statSync(path).isFile() && readFileSync(path).includes("plaintiff"))).toEqual(
    [],
  );

  for (const statement of [
    "delete from erasures",
    "update erasures set reason = 'x'",
    "update filings set record = ''",
  ])
    await expect(world.sql.unsafe(statement)).rejects.toThrow("append-only");
});

test("erase asks for what it needs, and keeps the first tombstone", async () => {
  const world = await worldForTest({ workers: false });
  const address = await world.file(await world.agreement());
  const unreachable = world.sandbox.agent("away.example");
  world.sandbox.keyHost.down.add(unreachable.domain);
  const parked = (await world.post(await sampleAgreement(world.buyer, unreachable))).json.canonical_sha256;
  const command = (hash, ...flags) => world.command(["erase", hash, "--reason", "Another", ...flags]);
  await expect(erase(world, parked)).rejects.toThrow("is parked");
  await expect(erase(world, sha256Hex("other"))).rejects.toThrow("No record");
  expect(() => readReason(" ")).toThrow("one line");
  expect(await command(address)).toMatchObject({ status: 2, stderr: expect.stringContaining("--yes") });
  expect((await world.check()).erasures).toBe(0);

  await erase(world, address);
  expect((await command(address.toUpperCase(), "--yes", "--json")).json).toMatchObject({
    already_erased: true,
    reason: "Order 7",
  });
  // It had no place in the log yet, and still gets one.
  await world.anchorAll();
  expect(await world.check()).toMatchObject({ entries: 1, faults: [] });
});

test("a running service adds an erasure that was made on another machine to its own journal", async () => {
  const world = await worldForTest({ workers: false });
  const address = await world.file(await world.agreement());
  await erase({ environment: { ...world.environment, DATA_DIR: folderForTest() } }, address);
  await until(() =>
    readFileSync(join(world.environment.DATA_DIR, "journal.jsonl"), "utf8").includes(address),
  );
});

test("an erasure that was typed with the record's hash alone keeps out a record that this database never held", async () => {
  const world = await worldForTest({ workers: false });
  const record = await world.agreement();
  const erasure = { canonical_sha256: sha256Hex(record), erased_at: new Date(), reason: "Order 7" };
  writeFileSync(join(world.environment.DATA_DIR, "erasures.jsonl"), JSON.stringify(erasure));
  await until(async () => (await world.get(`/agreement/${sha256Hex(record)}`)).status === 410);
  expect(await world.post(record)).toMatchObject({ status: 410, json: { error: "erased" } });
});

test("check names a pinned file that is damaged, stray or not the record's", async () => {
  const world = await worldForTest({ workers: false });
  await attach(world, await world.file(await world.agreement()), "agent card of buyer.example");
  const steps = [
    ["update pins set size = 1", /pinned_files.*wrong size/],
    ["update pinned_files set content = 'x'", /pinned_files.*does not have this hash/],
    ["insert into pinned_files values (sha256('y'), 'y')", /pinned_files.*No record holds it/],
    ["insert into pins values (1, sha256('y'), 1)", /filings id 1.*row in pins/],
  ];
  for (const [statement, fault] of steps) {
    await world.sql.unsafe(statement);
    expect((await world.check()).faults.map(({ row, why }) => `${row}: ${why}`).join("\n")).toMatch(fault);
  }
});
