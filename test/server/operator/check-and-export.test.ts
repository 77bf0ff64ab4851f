import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { auditLog } from "../../../src/auditor/log-audit.js";
import { issueReceipt } from "../../../src/index.js";
import { sampleReceipt } from "../../../src/sandbox/samples.js";
import { withSnapshot } from "../../../src/server/operator/access.js";
import { checkAnchors } from "../../../src/server/operator/check-anchors.js";
import { exportLog } from "../../../src/server/operator/export.js";
import { readSettings } from "../../../src/server/settings.js";
import { chirograph } from "../../support/command.js";
import { ROOT } from "../../support/examples.js";
import { serveFolder } from "../../support/file-server.js";
import { recordMaker } from "../../support/records.js";
import { witnessesForTest } from "../../support/witnesses.js";
import { folderForTest, NO_SERVERS, worldForTest } from "../../support/world.js";
import { expectAppendOnly, HISTORY } from "./append-only.js";

const fileInBulk = (world, count) =>
  world.post(
    Array.from({ length: count }, recordMaker(world.buyer, world.seller)).join("\n"),
    "/agreements",
    {
      "content-type": "application/x-ndjson",
    },
  );

test("an export holds only what is public, and is audited and verified from a plain file server", async () => {
  const world = await worldForTest({ workers: false });
  const open = await world.file(await world.agreement({ publication: "public" }));
  await world.file(await world.agreement({ publication: "private" }));
  await world.anchorAll();
  const state = join(world.folder, "state.json");
  expect(await auditLog(world.url, { stateFile: state })).toMatchObject({
    size: 2,
    extends: null,
    key_source: "server",
  });
  await fileInBulk(world, 298);
  await world.work("seal");
  await fileInBulk(world, 2);
  await world.anchorAll();
  await world.stop();

  const out = join(world.folder, "export");
  expect(await exportLog(readSettings(world.environment), out)).toMatchObject({
    log_size: 302,
    records: 1,
    unanchored_batches: 0,
  });
  expect(readdirSync(join(out, "agreement"))).toEqual([
    `${open}.bundle.json`,
    `${open}.json`,
    `${open}.json.ots`,
  ]);
  // The saved checkpoint of 2 entries is proved from the newest one's tiles.
  expect(readdirSync(join(out, "log/tile/0"), { recursive: true }).sort()).toEqual([
    "000",
    "001.p",
    "001.p/46",
  ]);
  const url = await serveFolder(out);
  expect(await auditLog(url, { logKey: world.logKey, stateFile: state })).toMatchObject({
    size: 302,
    extends: 2,
  });
  const verify = () =>
    chirograph(
      [
        "verify",
        join(out, "agreement", `${open}.bundle.json`),
        "--log-key",
        world.logKey,
        "--online",
        "--log-url",
        url,
      ],
      { env: world.environment },
    );
  expect(await verify()).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("of 302 entries, extends"),
  });

  const tile = join(out, "log/tile/0/000");
  writeFileSync(tile, readFileSync(tile).fill(1, 64, 96));
  await expect(auditLog(url)).rejects.toMatchObject({
    code: "log_fault",
    message: expect.stringContaining("tile/0/000 does not match"),
  });
  expect((await verify()).status).toBe(1);
  rmSync(tile);
  await expect(auditLog(url)).rejects.toThrow("says nothing against the log");
  expect((await verify()).status).toBe(2);
});

test("before the first checkpoint, export still writes every record", async () => {
  const world = await worldForTest({ workers: false });
  const address = await world.file(await world.agreement());
  await expect(
    exportLog(readSettings(world.environment), world.folder, join(world.folder, "held")),
  ).rejects.toThrow("must lie outside");
  const { status, json } = await world.command(["export", "out", "--all-records", "held", "--json"]);
  expect([status, json.log_size, json.all_records]).toEqual([0, 0, 1]);
  expect(readdirSync(join(world.folder, "held"))).toEqual([`agreement-${address}.json`]);
});

test("check --online exits 2 while the Bitcoin source is down, and 1 for a block that was replaced", async () => {
  const world = await worldForTest({ workers: false });
  const { chain } = world.sandbox;
  await world.file(await world.agreement());
  await world.anchorAll();
  const online = () => world.command(["check", "--online", "--json"]);
  expect(await checkAnchors(world, readSettings(world.environment))).toMatchObject({
    checked: 2,
    unchecked: 0,
  });
  chain.fault = "down";
  expect(await online()).toMatchObject({ status: 2, json: { faults: [], blocks: { unchecked: 2 } } });
  chain.fault = undefined;
  chain.replaceBlock(Math.max(...chain.headers.keys()));
  expect([(await world.check()).faults, (await online()).status]).toEqual([[], 1]);
});

test("the database refuses to change history, and check names each row that was damaged all the same", async () => {
  const world = await worldForTest({ workers: false });
  const merchant = world.sandbox.merchant("shop.example");
  for (let i = 0; i < 4; i++) await world.file(await world.agreement());
  await world.post(await issueReceipt(sampleReceipt(merchant), merchant), "/receipt");
  await world.anchorAll();
  await world.file(await world.agreement());
  await expectAppendOnly(world);
  for (const table of Object.keys(HISTORY))
    await world.sql.unsafe(`alter table ${table} disable trigger append_only`);

  const flip = (column, at) => `${column} = set_byte(${column}, ${at}, get_byte(${column}, ${at}) # 1)`;
  const toggles = [
    [`update filings set ${flip("record", 50)} where id = 2`, "filings id 2"],
    [`update filings set ${flip("note", 14)} where id = 3`, "filings id 3"],
    [`update filings set ${flip("identity", 0)} where id = 1`, "filings id 1"],
    [
      "update filings set visibility = case visibility when 'public' then 'unlisted' else 'public' end where id = 4",
      "filings id 4",
    ],
    [`update receipt_versions set ${flip("history", 0)}`, "filings id 5"],
    [`update unsealed set ${flip("entry", 0)}`, "filings id 6"],
    ["update unsealed set filing_id = 105 - filing_id", "unsealed filing_id 99"],
    [`update log_entries set ${flip("entry", 0)} where index = 4`, "filings id 5"],
    [`update log_entries set ${flip("nodes", 40)} where index = 3`, "log_entries index 3"],
    ["update log_entries set index = 11 - index where filing_id = 3", "log_entries index 2"],
    [`update batches set ${flip("checkpoint", "length(checkpoint) - 9")}`, "batches size 5"],
    [`update proofs set ${flip("proof", 5)}`, "proofs size 5"],
    ["update branches set height = 1000 - height", "proofs size 5"],
  ];
  for (const [statement, row] of toggles) {
    await world.sql.unsafe(statement);
    expect(
      (await world.check()).faults.map((fault) => fault.row.replace(/ \(.*/, "")),
      statement,
    ).toContain(row);
    await world.sql.unsafe(statement);
    expect((await world.check()).faults).toEqual([]);
  }

  await world.sql.unsafe(toggles[8][0]);
  const [{ address }] = await world.sql`select encode(address, 'hex') as address from filings where id = 5`;
  expect((await world.get(`/receipt/${address}.json.ots`)).status).toBe(500);
  await world.stop();
  expect(await chirograph(["check"], { env: world.environment })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("log_entries index 3"),
  });
  await expect(withSnapshot({ dataDir: folderForTest() }, expect.unreachable)).rejects.toThrow(
    "There is no log",
  );
});

test("check finds the same on its threads, in the order of the rows", async () => {
  const world = await worldForTest({ workers: false });
  await fileInBulk(world, 1000);
  await world.sql`alter table filings disable trigger append_only`;
  await world.sql`update filings set filed_at = filed_at + interval '1 day' where id in (7, 930)`;
  expect(await world.check()).toMatchObject({
    filings: 1000,
    faults: [7, 930].map((id) => ({
      row: expect.stringContaining(`id ${id} `),
      why: expect.stringContaining("filed_at"),
    })),
  });
});

test("the alert rules use only metrics that exist, and the metrics tell outcomes and backlog", async () => {
  const world = await worldForTest({ workers: false, env: (await witnessesForTest()).env });
  await world.work("witness");
  await world.file(await world.agreement());
  await world.anchorAll();
  await world.file(await world.agreement());
  await world.post("[]");
  const { text } = await world.get("/metrics");
  const used = new Set(readFileSync(`${ROOT}deploy/alerts.yaml`, "utf8").match(/chirograph_\w+/g));
  expect([...used].filter((name) => !text.includes(`\n${name}`))).toEqual(
    // This process runs no jobs. The fault tests see that metric.
    [...(NO_SERVERS ? ["chirograph_redis_up"] : []), "chirograph_job_failing"],
  );
  for (const line of [
    'intake_total{kind="agreement",outcome="filed"} 2',
    'refusals_total{kind="agreement",code="bad_json"} 1',
    'backlog_records{step="seal"} 1',
    "log_size 1",
  ]) {
    expect(text).toContain(`chirograph_${line}\n`);
  }
  expect(Number(/backlog_oldest_seconds\{step="seal"\} (\S+)/.exec(text)[1])).toBeGreaterThan(0);
});
