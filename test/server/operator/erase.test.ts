import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { sampleAgreement } from "../../../src/sandbox/samples.js";
import { withDatabase } from "../../../src/server/operator/access.js";
import { eraseRecord } from "../../../src/server/operator/erase.js";
import { readSettings } from "../../../src/server/settings.js";
import { call } from "../../support/http.js";
import { withSignaturesSwapped } from "../../support/records.js";
import { contentOf } from "../../support/tables.js";
import { until } from "../../support/waiting.js";
import { BACKENDS, folderForTest, siteForTest, worldForTest } from "../../support/world.js";

const erase = (site, address, ...flags) => site.command(["erase", address, "--reason", "Order 7", ...flags]);

async function attach(world, address, content) {
  const url = `${world.url}/agreement/${address}/pinned/${sha256Hex(content)}`;
  expect((await call(url, { method: "PUT", body: content })).status).toBe(201);
}

describe.each(BACKENDS)("on %s", (backend) => {
  test("erase leaves only hashes, here and in an export, and every proof still holds", async () => {
    const world = await worldForTest({ backend, workers: false });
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

    const exportAll = () => world.command(["export", "out", "--all-records", "held", "--json"]);
    const exported = (address) =>
      join(world.folder, "out/agreement", address, "pinned", sha256Hex(sharedFile));
    expect((await exportAll()).json).toMatchObject({ records: 2, pinned_files: 3 });
    const proofs = async () =>
      Promise.all(
        [`${doomed}.json.ots`, `${kept}.bundle.json?pinned=1`].map(
          async (name) => (await world.get(`/agreement/${name}`)).bytes,
        ),
      );
    const before = await proofs();

    expect((await erase(world, doomed.toUpperCase(), "--yes", "--json")).json).toMatchObject({
      already_erased: false,
    });
    const stored = JSON.stringify(await contentOf(world.environment));
    for (const trace of ["plaintiff", Buffer.from("plaintiff").toString("hex")])
      expect(stored).not.toContain(trace);
    expect(await proofs()).toEqual(before);
    expect(await world.check()).toMatchObject({ filings: 2, erasures: 1, faults: [] });

    expect((await exportAll()).json).toMatchObject({ records: 1, pinned_files: 1, all_records: 1 });
    expect(readFileSync(exported(kept), "utf8")).toBe(sharedFile);
    expect(JSON.parse(readFileSync(join(world.folder, "out/log/erasures"), "utf8"))).toEqual(
      (await world.get("/log/erasures")).json,
    );
    const paths = ["out", "held"].flatMap((folder) =>
      readdirSync(join(world.folder, folder), { recursive: true }).map((name) =>
        join(world.folder, folder, name),
      ),
    );
    expect(
      paths.filter((path) => statSync(path).isFile() && readFileSync(path).includes("plaintiff")),
    ).toEqual([]);

    for (const statement of [
      "delete from erasures",
      "update erasures set reason = 'x'",
      "update filings set record = ''",
    ])
      await expect(world.sql.unsafe(statement)).rejects.toThrow("append-only");
  });
});

test("erase asks for what it needs, and keeps the first tombstone", async () => {
  const world = await worldForTest({ workers: false });
  const address = await world.file(await world.agreement());
  const unreachable = world.sandbox.agent("away.example");
  world.sandbox.keyHost.down.add(unreachable.domain);
  const parked = (await world.post(await sampleAgreement(world.buyer, unreachable))).json.canonical_sha256;
  const slips = [
    [erase(world, parked, "--yes"), "is parked"],
    [erase(world, address), "--yes"],
    [erase(world, address.slice(1), "--yes"), "63 hex digits"],
    [erase(world, sha256Hex("other"), "--yes"), "No record"],
    [erase(world, address, "--yes", "--reason", " "), "one line"],
  ];
  for (const [result, why] of slips)
    expect(await result).toMatchObject({ status: 2, stderr: expect.stringContaining(why) });
  expect((await world.check()).erasures).toBe(0);

  await erase(world, address, "--yes");
  expect((await erase(world, address, "--yes", "--json", "--reason", "Another")).json).toMatchObject({
    already_erased: true,
    reason: "Order 7",
  });
  // It had no place in the log yet, and still gets one.
  await world.anchorAll();
  expect(await world.check()).toMatchObject({ entries: 1, faults: [] });
});

test("an erasure outlasts a restore from before it, whichever tool restores", async () => {
  const world = await worldForTest({ workers: false });
  const address = await world.file(await world.agreement());
  await world.command(["backup", "before"]);
  await erase(world, address, "--yes");
  const { DATA_DIR } = world.environment;
  const restore = (site, env) => site.command(["restore", join(world.folder, "before"), "--json"], env);
  const { erasures, filings } = await contentOf(world.environment);

  const [first, second] = [await siteForTest(), await siteForTest()];
  for (const { environment } of [first, second]) environment.LOG_KEY_FILE = join(DATA_DIR, "log-key.pem");
  const keepList = ({ environment }) =>
    cpSync(join(DATA_DIR, "erasures.jsonl"), join(environment.DATA_DIR, "erasures.jsonl"));
  keepList(first);
  expect((await restore(first)).json).toMatchObject({ erased_again: 1, faults: [] });

  // As after pg_restore: only the start of the service sees the list.
  expect((await restore(second)).json).toMatchObject({ erasures: 0 });
  keepList(second);
  await second.spawn(["serve", "--no-workers"]).ready;
  for (const { environment } of [first, second])
    expect(await contentOf(environment)).toMatchObject({ erasures, filings });
});

test("a running service lists an erasure made elsewhere, and erases a listed record that is filed again", async () => {
  const world = await worldForTest({ workers: false });
  const text = await world.agreement();
  const address = await world.file(text);
  await withDatabase(readSettings(world.environment), (database) =>
    eraseRecord(database, folderForTest(), address, "Order 7"),
  );
  const list = await until(() => readFileSync(join(world.environment.DATA_DIR, "erasures.jsonl")));

  const successor = await worldForTest({
    workers: false,
    env: world.sandbox.environment,
    ca: world.sandbox.keyHost.certificate,
  });
  writeFileSync(join(successor.environment.DATA_DIR, "erasures.jsonl"), list);
  const { status, json } = await successor.post(withSignaturesSwapped(text));
  expect([status, json.canonical_sha256 === address]).toEqual([201, false]);
  await until(async () => (await successor.get(`/agreement/${json.canonical_sha256}.json`)).status === 410);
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
