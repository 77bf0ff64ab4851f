// A mistake in the user's input is never blamed on the record.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { appendEvent, issueReceipt } from "../../src/index.js";
import { newAgent, sampleAgreement, sampleReceipt } from "../../src/sandbox/samples.js";
import { newWitness, testLog } from "../support/bundles.js";
import { serveFolder } from "../support/file-server.js";
import { folderForTest, siteForTest, worldForTest } from "../support/world.js";
import { inFolder } from "./desk.js";

const parties = ["buyer.example", "seller.example"].map(newAgent);
const [buyer] = parties;
const log = testLog(parties);
const [bundle] = await log.anchor(await sampleAgreement(...parties));
const flagOf = ({ height, hash }) => `--block ${height}:${hash}`;
const TRUSTED = `--log-key ${log.logKey} ${flagOf(log.blockOf(bundle))}`;
const keySet = (spell = (key) => key) =>
  Object.fromEntries(parties.map(({ keyUrl, signer }) => [keyUrl, spell(signer.publicKey)]));

test("a file that is no record exits 1, and says that nothing was checked", async () => {
  const { status, stdout } = await inFolder({ "given.json": "<!doctype html>" }, "verify given.json");
  expect([status, stdout]).toEqual([
    1,
    expect.stringMatching(/^Nothing was checked.*given\.json.*web page/s),
  ]);
});

test.each([
  ["--keys mine", keySet((key) => Buffer.from(key, "base64").toString("hex")), "is in hex"],
  ["--keys mine", { public_key_ed25519_b64: buyer.signer.publicKey }, "--keys-origin"],
  ["--keys mine --keys-origin https://shop.example", '{"spec_version": "0.1", "keys": [],}', "not JSON"],
  ["--policy mine", "witness alder 0123\nquorum alder\n", "Line 1"],
  ["--blocks mine", `# mine\n101:${"0".repeat(64)}\n102\n`, "Line 3"],
])("a bad file in %s exits 2, and is named (%#)", async (flags, content, cause) => {
  const { status, stdout, stderr } = await inFolder(
    { "b.json": bundle, mine: content },
    `verify b.json ${flags}`,
  );
  expect([status, stdout, stderr]).toEqual([2, "", expect.stringContaining("mine: ")]);
  expect(stderr).toContain(cause);
});

test("--block and --keys repeat, and what is unused is said without changing the exit status", async () => {
  const files = {
    "b.json": bundle,
    own: { public_key_ed25519_b64: buyer.signer.publicKey },
    mistyped: { "https://seller.example/key": buyer.signer.publicKey },
  };
  const wrong = flagOf({ height: bundle.bitcoin.height, hash: "0".repeat(64) });
  expect((await inFolder(files, `verify b.json ${wrong} ${TRUSTED}`)).status).toBe(2);
  const keys = "--keys mistyped --keys own --keys-origin https://buyer.example";
  const { status, stdout } = await inFolder(
    files,
    `verify b.json ${TRUSTED} --block 7:${"0".repeat(64)} --anchored-block 3 ${keys}`,
  );
  expect([status, stdout.match(/^.* was unused/gm)]).toEqual([
    0,
    [
      expect.stringContaining("https://seller.example/key"),
      expect.stringContaining("Block 7"),
      expect.stringContaining("anchored block 3"),
    ],
  ]);
  expect(
    (await inFolder(files, `verify b.json ${TRUSTED} --keys own --keys-origin https://seller.example`))
      .status,
  ).toBe(1);
});

test.each([
  "--anchored-block 1 --anchored-block 999",
  "--now 2026-01-01T00:00:00Z --now 2027-01-01T00:00:00Z",
])("%s is refused, since the order would matter", async (flags) =>
  expect((await inFolder({ "b.json": bundle }, `verify b.json ${TRUSTED} ${flags}`)).status).toBe(2),
);

test("--policy needs its quorum, and --extract writes the pinned files that match", async () => {
  const witness = newWitness("alder");
  const conduct = "conduct of seller.example";
  const files = {
    "plain.json": bundle,
    "whole.json": {
      ...(await log.witnessed(bundle, [witness])),
      pinned: { [sha256Hex(conduct)]: btoa(conduct) },
    },
    "false.json": { ...bundle, pinned: { "../escape": btoa(conduct) } },
    policy: `log ${log.logKey}\nwitness alder ${witness.key.text}\nquorum alder\n`,
  };
  const run = (name) =>
    inFolder(files, `verify ${name} --policy policy ${flagOf(log.blockOf(bundle))} --extract out`);
  const [plain, whole, smuggled] = [
    await run("plain.json"),
    await run("whole.json"),
    await run("false.json"),
  ];
  expect([plain.status, whole.status, smuggled.status, readdirSync(join(smuggled.cwd, "out"))]).toEqual([
    2,
    0,
    1,
    [],
  ]);
  expect(whole.stdout).toMatch(/cosigned by alder at 2026/);
  expect(readFileSync(join(whole.cwd, "out", sha256Hex(conduct)), "utf8")).toBe(conduct);
});

test("a record's lower bound is checked against --block or --online", async () => {
  const { sandbox, environment: env, agreement } = await siteForTest();
  sandbox.chain.mine([]);
  const block = { height: 101, hash: sandbox.chain.headers.get(101).hash };
  const bounded = (hash) => agreement({ lower_bound: { kind: "bitcoin_block", height: 101, hash } });
  const files = { "true.json": await bounded(block.hash), "false.json": await bounded("1".repeat(64)) };
  expect((await inFolder(files, "verify true.json")).stdout).toContain("lower_bound_unchecked");
  for (const flags of [flagOf(block), "--online"]) {
    const { stdout } = await inFolder(files, `verify true.json ${flags}`, env);
    expect([stdout.includes("lower_bound_unchecked"), stdout]).toEqual([
      false,
      expect.stringContaining("signed after block 101"),
    ]);
    expect((await inFolder(files, `verify false.json ${flags}`, env)).status).toBe(1);
  }
});

test("--log-url fails both of two receipts that contradict each other, and names the other", async () => {
  const world = await worldForTest();
  const env = world.sandbox.environment;
  const merchant = world.sandbox.merchant("shop.example");
  const start = await issueReceipt(sampleReceipt(merchant), merchant);
  const charged = (by) => appendEvent(start, { type: "commitment.charged", detail: { by } }, merchant);
  const addresses = [];
  for (const text of [start, await charged("card"), await charged("transfer")])
    addresses.push((await world.post(text, "/receipt")).json.canonical_sha256);
  const verify = async (address, url = world.url) => {
    await world.anchored(address, "receipt");
    const files = { "b.json": (await world.get(`/receipt/${address}.bundle.json`)).text };
    return inFolder(files, `verify b.json --log-key ${world.logKey} --online --log-url ${url}`, env);
  };
  const [earlier, one, other] = addresses;
  expect(await verify(one)).toMatchObject({ status: 1, stdout: expect.stringContaining(other) });
  expect(await verify(other)).toMatchObject({ status: 1, stdout: expect.stringContaining(one) });
  expect(await verify(earlier)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/has a later version on file/),
  });

  // A server that is not the log is no evidence against it.
  const folder = folderForTest();
  writeFileSync(join(folder, "index.html"), "<html>");
  expect((await verify(earlier, await serveFolder(folder))).status).toBe(2);
});

test("no password in a URL is printed", async () => {
  const { stdout, stderr } = await inFolder({}, "verify https://me:hunter2@files.example/b.json --json");
  expect(stdout + stderr).toMatch(/files\.example/);
  expect(stdout + stderr).not.toContain("hunter2");
});
