import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { auditLog } from "../../../src/auditor/log-audit.js";
import { parseCheckpoint } from "../../../src/core/log/checkpoint.js";
import { judgeCosignatures } from "../../../src/core/log/cosignature.js";
import { parsePolicy } from "../../../src/core/log/policy.js";
import { verifyBundle } from "../../../src/index.js";
import { serveOnLoopback } from "../../../src/sandbox/loopback.js";
import { WitnessPanel } from "../../../src/server/jobs/witness-panel.js";
import { backUp } from "../../../src/server/operator/backup.js";
import { writeLog } from "../../../src/server/operator/export.js";
import { planRotation, rotateKey } from "../../../src/server/operator/log.js";
import { restore } from "../../../src/server/operator/restore.js";
import { readSettings } from "../../../src/server/settings.js";
import { tablesOn } from "../../../src/server/store/store.js";
import { passTime } from "../../support/clock.js";
import { recordMaker } from "../../support/records.js";
import { witnessesForTest } from "../../support/witnesses.js";
import { forTest, siteForTest, worldForTest } from "../../support/world.js";

/** Jobs run only when told to, and the witnesses have answered the start's question. */
async function witnessedWorld({ rewrite, more, ...options } = {}) {
  const { witnesses, policy, env } = await witnessesForTest(rewrite);
  const world = await worldForTest({ workers: false, env: { ...env, ...more }, ...options });
  await world.work("witness");
  const make = recordMaker(world.buyer, world.seller);
  const tables = tablesOn(world.sql);
  const panel = new WitnessPanel(parsePolicy(policy));

  /** The size, and the number of each witness that cosigned. */
  async function summaryOf(text) {
    const checkpoint = parseCheckpoint(text);
    const { cosigned, wrong } = await judgeCosignatures(checkpoint, parsePolicy(policy));
    expect([wrong, checkpoint.signatures[0].name]).toEqual([[], checkpoint.origin]);
    return `${checkpoint.size}: ${cosigned.map(({ witness }) => /\d/.exec(witness.name)).join("")}`;
  }
  return {
    ...world,
    witnesses,
    policy,
    tables,
    settings: readSettings(world.environment),
    summaryOf,
    states: () => panel.states(tables),
    async seal() {
      const address = await world.file(make());
      await world.work("seal");
      return address;
    },
    async witness() {
      await passTime(world, 60);
      await world.work("witness");
    },
    async served(path) {
      const { status, text } = await world.get(path);
      return status === 200 ? summaryOf(text) : status;
    },
    bundleOf: (address) => world.get(`/agreement/${address}.bundle.json`),
  };
}

test("cosignatures are served beside the checkpoint, and a bundle gains them from the quorum on", async () => {
  const it = await witnessedWorld();
  const published = async () => [await it.served("/log/checkpoint"), await it.served("/log/witnessed")];
  const first = await it.seal();
  await it.work("stamp");
  const { json: before } = await it.bundleOf(first);
  expect(await published()).toEqual(["1: ", 404]);

  it.witnesses[1].fault = "fail";
  it.witnesses[2].fault = "forge";
  await it.witness();
  expect([await published(), (await it.bundleOf(first)).json]).toEqual([["1: 1", 404], before]);
  expect(await it.states()).toMatchObject([
    { lagEntries: 0, lagSeconds: 0, problem: null },
    {
      lagEntries: 1,
      lagSeconds: expect.toSatisfy((lag) => lag >= 60),
      problem: "The witness answered 500.",
    },
    { lagEntries: 1, problem: "The witness's cosignature does not verify." },
  ]);

  // The third has moved on without our learning of it, so it starts with a size conflict.
  it.witnesses[2].fault = undefined;
  await it.witness();
  const second = await it.seal();
  expect([await published(), (await it.bundleOf(second)).json.witnessed]).toEqual([
    ["2: ", "1: 13"],
    undefined,
  ]);
  await it.witness();
  const { text, json } = await it.bundleOf(first);
  const { witnessed, ...rest } = json;
  expect([await it.summaryOf(witnessed.checkpoint), rest]).toEqual(["1: 13", before]);
  expect((await verifyBundle(text, { logKey: it.logKey, policy: it.policy })).checks.log.result).toBe("ok");

  // An auditor whose policy needs the second witness can now get a bundle with it.
  it.witnesses[1].fault = undefined;
  await it.witness();
  expect(await it.summaryOf((await it.bundleOf(first)).json.witnessed.checkpoint)).toBe("2: 123");
  expect([await it.jobs.witness.due(), (await it.check()).faults]).toEqual([[], []]);

  const exported = {};
  await writeLog(it.tables, async (path, content) => {
    exported[`/${path}`] = content;
  });
  for (const path of [
    "/log/checkpoint",
    "/log/witnessed",
    "/log/key",
    "/log/tile/0/000.p/2",
    "/log/tile/entries/000.p/2",
  ])
    expect(Buffer.from(exported[path])).toEqual((await it.get(path)).bytes);

  await it.sql`alter table cosignatures disable trigger never_changed`;
  await it.sql`update cosignatures set size = 1 where witness = ${it.witnesses[1].key.text}`;
  expect((await it.check()).faults).toMatchObject([{ row: "cosignatures size 1" }]);
});

test("a witness that forgot the log, or hangs, or claims a larger one, delays nothing", async () => {
  const it = await witnessedWorld({ rewrite: (policy) => policy.replace("majority 2", "majority any") });
  await it.seal();
  await it.witness();
  it.witnesses[0].seen.clear();
  it.witnesses[1].fault = "hang";
  it.witnesses[2].fault = "claim_more";
  await it.seal();
  const stopping = new AbortController();
  const [forgot, hung, lied] = (await it.jobs.witness.due()).map((id) =>
    it.jobs.witness.run(id, stopping.signal),
  );
  await Promise.all([forgot, lied]);
  const third = await it.seal();
  await it.work("stamp");
  expect([await it.served("/log/witnessed"), (await it.bundleOf(third)).json.ots]).toEqual([
    "2: 1",
    expect.any(String),
  ]);
  expect((await it.get("/readyz")).status).toBe(200);
  expect((await it.states())[2]).toMatchObject({
    isAhead: true,
    problem: expect.stringContaining("1,002 entries"),
  });
  stopping.abort();
  await hung;

  for (const witness of it.witnesses) witness.fault = undefined;
  // The two that lag may first join the third on the checkpoint that it has.
  await it.witness();
  await it.witness();
  expect([await it.served("/log/witnessed"), (await it.states())[2].isAhead]).toEqual(["3: 123", false]);
});

test("witnesses that are slower than the log still meet on one checkpoint", async () => {
  const it = await witnessedWorld({ rewrite: (policy) => policy.replace("majority 2", "majority all") });
  const turns = [];
  const releases = [];
  // The log grows between one witness's request and the next's, and none has answered yet.
  for (const [i, witness] of it.witnesses.entries()) {
    await it.seal();
    const id = (await it.jobs.witness.due())[i];
    await new Promise((arrived) => {
      witness.beforeAnswer = () => new Promise((release) => arrived(releases.push(release)));
      turns.push(it.jobs.witness.run(id));
    });
    witness.beforeAnswer = undefined;
  }
  for (const release of releases) release();
  await Promise.all(turns);
  expect(await it.served("/log/witnessed")).toBe("1: 123");
  await it.witness();
  expect(await it.served("/log/witnessed")).toBe("3: 123");
});

test("a witness is asked once in WITNESS_SECONDS, and those whose turns lie apart still meet", async () => {
  const it = await witnessedWorld({ more: { WITNESS_SECONDS: "300" } });
  let requests = 0;
  for (const witness of it.witnesses) witness.beforeAnswer = async () => void requests++;
  await it.seal();
  await it.witness();
  await it.tables.witnesses.askAgain(it.witnesses.map(({ key }) => key.text));
  await it.work("witness");
  expect(requests).toBe(0);

  await passTime(it, 240);
  for (const id of await it.jobs.witness.due()) {
    await it.jobs.witness.run(id);
    await it.seal();
  }
  await it.work("witness");
  expect([requests, await it.served("/log/witnessed")]).toEqual([3, "1: 123"]);
});

test("a witness that names a time in Retry-After is left alone until then", async () => {
  let requests = 0;
  const busy = await forTest(
    serveOnLoopback(createServer(), async (_request, response) => {
      requests++;
      response.writeHead(429, { "retry-after": "100" }).end();
    }),
  );
  const it = await witnessedWorld({
    rewrite: (policy) => policy.replace(/http:\S+/, `http://127.0.0.1:${busy.port}`),
  });
  await it.seal();
  await it.witness();
  expect([requests, await it.served("/log/witnessed")]).toEqual([1, "1: 23"]);
  await it.witness();
  expect(requests).toBe(2);
});

test("old checkpoints go, and every bundle and audit state still holds", async () => {
  const it = await witnessedWorld({ more: { BATCH_SECONDS: "100" } });
  const [addresses, stateFile] = [[], join(it.folder, "state.json")];
  for (let size = 1; size <= 12; size++) {
    // The batches end at 1, 5, 7 and 9. The witnesses miss 5, 6 and 7, and the key changes at 7.
    await passTime(it, size % 4 === 1 ? 100 : 1);
    addresses.push(await it.seal());
    if (size < 5 || size > 7) await it.work("witness");
    if (size === 3) await auditLog(it.url, { stateFile });
    if (size === 7) await rotateKey(it.settings, await planRotation(it.settings));
  }
  await passTime(it, 100);
  await it.work("seal");

  const sizesIn = async (table) =>
    (await it.sql`select size from ${it.sql(table)} order by size`).map(({ size }) => size);
  expect([await sizesIn("checkpoints"), await sizesIn("witnessed")]).toEqual([
    [1, 4, 7, 7, 8, 9, 10, 11, 12],
    [1, 4, 8, 9, 10, 11, 12],
  ]);
  const { keys } = (await it.get("/log/keys")).json;
  const logKey = keys.map(({ key }) => key);
  expect(keys).toMatchObject([
    { first_size: 1, last_size: 7 },
    { first_size: 7, last_size: 12 },
  ]);
  for (const address of addresses) {
    const { text } = await it.bundleOf(address);
    expect((await verifyBundle(text, { logKey, policy: it.policy })).checks.log.result).toBe("ok");
  }
  expect(await auditLog(it.url, { stateFile, logKey })).toMatchObject({ result: "ok", extends: 3 });
  await expect(it.sql`delete from checkpoints where size = 1`).rejects.toThrow("append-only");

  const [backup, copy] = [join(it.folder, "backup"), await siteForTest()];
  await backUp(it.settings, backup);
  expect((await restore(readSettings(copy.environment), backup)).faults).toEqual([]);
});

test("a policy that the service cannot use is refused with its cause", async () => {
  const { policy, env } = await witnessesForTest();
  const open = (text) => {
    writeFileSync(env.WITNESS_POLICY_FILE, text);
    return WitnessPanel.open(env.WITNESS_POLICY_FILE);
  };
  await expect(open(policy.replace("http://", ""))).rejects.toThrow("must start with https://");
  await expect(open(policy.replaceAll("\n", "\r\n"))).rejects.toThrow(/WITNESS_POLICY_FILE.*Line 1.*CRLF/);
  await expect(WitnessPanel.open(`${env.WITNESS_POLICY_FILE}.absent`)).rejects.toThrow("cannot be read");
});
