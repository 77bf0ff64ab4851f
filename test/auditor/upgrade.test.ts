import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeDealFile } from "../../src/core/records/bundle.js";
import { fileUpgrader, readOts, verifyBundle } from "../../src/index.js";
import { desk } from "../cli/desk.js";
import { worldForTest } from "../support/world.js";

const NAMES = ["r.json.ots", "r.bundle.json"];

/** A record's pending `.ots` and bundle, with the service gone. */
async function pendingFiles() {
  const world = await worldForTest({ workers: false });
  const { chain, environment } = world.sandbox;
  const address = await world.file(await world.agreement());
  await world.work("seal", "stamp");
  const { cwd, run } = desk(environment);
  for (const name of NAMES)
    writeFileSync(join(cwd, name), (await world.get(`/agreement/${address}${name.slice(1)}`)).bytes);
  await world.stop();
  const read = (name) => readFileSync(join(cwd, name), "latin1");
  return {
    ...world.sandbox,
    cwd,
    read,
    run,
    contents: () => NAMES.map(read),
    /** The result, which both files share, and the height of each one's block. */
    async upgrade(settings, names = NAMES) {
      const upgradeFile = fileUpgrader({ environment: { ...environment, ...settings } });
      const found = [];
      for (const name of names) found.push(await upgradeFile(join(cwd, name)));
      return [...new Set(found.map(({ result }) => result)), ...found.map(({ block }) => block?.height)];
    },
    /** Whether each file reaches a block of the chain as it is now. */
    async verified() {
      const claims = readOts(Buffer.from(read(NAMES[0]), "latin1")).attestations.filter(
        ({ kind }) => kind === "bitcoin",
      );
      const rootAt = (height) => Buffer.from(chain.headers.get(height).merkleRoot).reverse().toString("hex");
      const { height } = JSON.parse(read(NAMES[1])).bitcoin ?? {};
      const block = height && { height, hash: chain.headers.get(height).hash };
      const report = await verifyBundle(read(NAMES[1]), { logKey: world.logKey, block });
      return [
        claims.length > 0 && claims.every((claim) => claim.merkle_root === rootAt(claim.height)),
        report.verdict === "ok",
      ];
    },
  };
}

test("completes a .ots and a bundle without the service, and never with a lie", async () => {
  const { upgrade, contents, verified, run, chain, calendars, mine } = await pendingFiles();
  const [pending, noBlock] = [contents(), ["unchecked", undefined, undefined]];
  expect([await upgrade(), calendars[0].requests.timestamp]).toEqual([noBlock, 1]);
  mine();
  expect(await upgrade({ OTS_CALENDARS: chain.url })).toEqual(noBlock);
  for (const fault of ["lie", "truncate", undefined]) {
    for (const calendar of calendars) calendar.fault = fault;
    chain.fault = fault ? undefined : "behind";
    expect([await upgrade(), contents()]).toEqual([noBlock, pending]);
  }
  chain.fault = undefined;
  expect([await upgrade(), await verified()]).toEqual([
    ["ok", 101, 101],
    [true, true],
  ]);
  const merkle_root = Buffer.from(chain.headers.get(101).merkleRoot).reverse().toString("hex");
  expect((await run("ots info r.json.ots --json")).json.attestations).toContainEqual({
    kind: "bitcoin",
    height: 101,
    merkle_root,
  });

  expect(await run("ots upgrade .")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("2 files: 2 ok"),
  });

  const anchored = contents();
  chain.fault = "down";
  expect([await upgrade(), contents()]).toEqual([noBlock, anchored]);
});

test("repairs both when their block is replaced, and keeps a copy of what it takes out", async () => {
  const { upgrade, contents, verified, run, read, cwd, chain, calendars, mine } = await pendingFiles();
  mine();
  await upgrade();
  chain.replaceBlock(101, { keepTransactions: true });
  expect([await upgrade(), await verified()]).toEqual([
    ["ok", 101, 101],
    [true, true],
  ]);
  await expect(upgrade({ BITCOIN_NETWORK: "mainnet" }, ["r.bundle.json"])).rejects.toThrow(
    "anchored on regtest",
  );

  const before = contents();
  chain.replaceBlock(101);
  expect([await upgrade(), await verified()]).toEqual([
    ["ok", 102, 102],
    [true, true],
  ]);
  expect(
    readdirSync(cwd)
      .filter((name) => name.endsWith(".bak"))
      .map(read)
      .sort(),
  ).toEqual(before.sort());

  chain.replaceBlock(102);
  calendars[1].forget();
  expect([await upgrade(), await verified()]).toEqual([
    ["failed", undefined, undefined],
    [false, false],
  ]);
  expect(await run("ots upgrade r.json.ots")).toMatchObject({
    status: 2,
    stdout: expect.stringMatching(/^lost .*does not know this commitment/m),
  });
  calendars[0].confirmAgainOn(chain);
  expect([await upgrade(), await verified()]).toEqual([
    ["ok", 103, 103],
    [true, true],
  ]);
});

test("completes each bundle of a deal file, and keeps those that are complete", async () => {
  const { cwd, read, upgrade, mine } = await pendingFiles();
  const bundle = () => JSON.parse(read(NAMES[1]));
  const pending = bundle();
  const write = (...bundles) => writeFileSync(join(cwd, "r.deal.json"), writeDealFile(bundles));
  write(pending, pending);
  expect(await upgrade({}, ["r.deal.json"])).toEqual(["unchecked", undefined]);
  mine();
  await upgrade();
  write(bundle(), pending);
  expect([await upgrade({}, ["r.deal.json"]), read("r.deal.json")]).toEqual([
    ["ok", 101],
    writeDealFile([bundle(), bundle()]),
  ]);
});
