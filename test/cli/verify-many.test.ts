import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newAgent, sampleAgreement } from "../../src/sandbox/samples.js";
import { testLog } from "../support/bundles.js";
import { run } from "../support/command.js";
import { recordMaker } from "../support/records.js";
import { handedOver } from "../support/succession.js";
import { siteForTest } from "../support/world.js";
import { desk, inFolder } from "./desk.js";

const parties = ["buyer.example", "seller.example"].map(newAgent);
const nextRecord = recordMaker(...parties);
const records = (count) => Array.from({ length: count }, nextRecord);
const nameOf = (index) => `evidence/${String(index).padStart(3, "0")}.bundle.json`;
const asFiles = (bundles) => Object.fromEntries(bundles.map((bundle, index) => [nameOf(index), bundle]));
const blockList = ({ chain }) =>
  [...chain.headers].map(([height, { hash }]) => `${height}:${hash}`).join("\n");
const linesOf = ({ stdout }) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** Read by Python's csv module, which did not write it. */
async function csvRows({ cwd }) {
  const script =
    "import csv, json; print(json.dumps(list(csv.DictReader(open('audit.csv', encoding='utf-8-sig', newline='')))))";
  return (await run("python3", ["-c", script], { cwd })).json;
}

test("200 bundles, three of them altered, become a client's report with one command", async () => {
  const log = testLog(parties);
  const bundles = [...(await log.anchor(...records(120))), ...(await log.anchor(...records(80)))];
  const altered = [7, 119, 199];
  for (const index of altered) bundles[index].record = bundles[index].record.replace(":48000,", ":4800,");
  const blocks = `\uFEFF# From my own node\r\n\r\n${blockList(log).toUpperCase().replaceAll("\n", " \r\n")}\r\n5:${"0".repeat(64)}`;
  const files = { ...asFiles(bundles), "evidence/notes.txt": "", "evidence/.hidden.json": "", blocks };
  const result = await inFolder(
    files,
    `verify evidence --log-key ${log.logKey} --blocks blocks --csv audit.csv --html audit.html`,
  );

  expect([result.status, result.stdout]).toEqual([
    1,
    expect.stringContaining("200 files: 197 ok, 3 failed, 0 not fully checked."),
  ]);
  expect(result.stdout.match(/^.*was unused/gm)).toEqual([expect.stringContaining("Block 5 ")]);
  const rows = await csvRows(result);
  expect(rows.map(({ file }) => file)).toEqual(bundles.map((_, index) => nameOf(index)));
  expect(rows.filter(({ verdict }) => verdict !== "ok").map(({ file }) => file)).toEqual(altered.map(nameOf));
  expect(rows[0]).toMatchObject({
    file: nameOf(0),
    ...Object.fromEntries(["verdict", "signatures", "log", "domains", "time"].map((name) => [name, "ok"])),
    parties: "buyer.example (payer) and seller.example (payee)",
    subject: expect.stringContaining("Translate"),
    amount: "480.00",
    currency: "EUR",
    block: "101",
    payer: "buyer.example",
    payee: "seller.example",
    agreement_id: JSON.parse(bundles[0].record).agreement_id,
    agreed_at: JSON.parse(bundles[0].record).agreed_at,
    date: log.chain.headers.get(101).time,
    reason: expect.stringContaining("simulated chain"),
  });
  const page = readFileSync(join(result.cwd, "audit.html"), "utf8");
  for (const text of [...altered.map(nameOf), log.logKey, "that either party performed"])
    expect(page).toContain(text);
  expect(page).not.toMatch(/<script|<link[^>]*href="(?!data:)|src="http/);
});

test("a record's text never becomes a formula, or a second row", async () => {
  const subjects = ["=1+1", "+1", "-1", "@SUM(A1)", " \t=1+1", 'a,"b";=1+1', "one\r\n=two", "Grüße, 東京"];
  const texts = await Promise.all(
    subjects.map((what) =>
      sampleAgreement(...parties, { schema: "a2a-agreement-v1", terms: { what, amount: "=2+2" } }),
    ),
  );
  const files = Object.fromEntries(texts.map((text, index) => [`=${index}.json`, text]));
  const rows = await csvRows(await inFolder(files, "verify . --csv audit.csv"));
  expect(rows.map(({ subject }) => subject)).toEqual([
    "'=1+1",
    "'+1",
    "'-1",
    "'@SUM(A1)",
    "'=1+1",
    'a,"b";=1+1',
    "one =two",
    "Grüße, 東京",
  ]);
  expect(rows.flatMap(Object.values).filter((cell) => /^\s*[=+@-]/.test(cell))).toEqual([]);
});

test("one bad file never stops the rest, and the exit status is the worst", async () => {
  const log = testLog(parties);
  const files = { ...asFiles(await log.anchor(...records(2))), "empty.json": "", blocks: blockList(log) };
  const verify = (paths) => inFolder(files, `verify ${paths} --log-key ${log.logKey} --blocks blocks --json`);
  const [whole, absent, both] = [
    await verify(`evidence ${nameOf(0)}`),
    await verify("absent.json evidence"),
    await verify("absent.json empty.json evidence"),
  ];
  expect([whole.status, absent.status, both.status]).toEqual([0, 2, 1]);
  const about = {
    verdict: "ok",
    parties: [
      { name: "buyer.example", role: "payer" },
      { name: "seller.example", role: "payee" },
    ],
    terms: { amount_minor_units: 48_000 },
  };
  expect(linesOf(both)).toMatchObject([
    { file: "absent.json", result: "unchecked" },
    { file: "empty.json", result: "failed", nothing_checked: "It is empty." },
    { file: nameOf(0), ...about },
    { file: nameOf(1), ...about },
  ]);
  expect(linesOf(whole)).toHaveLength(2);
  expect(await inFolder({ "evidence/a.txt": "" }, "verify evidence")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("Nothing was checked"),
  });
});

test("blocks are listed to look up", async () => {
  const log = testLog(parties);
  const files = asFiles([...(await log.anchor(...records(2))), ...(await log.anchor(...records(2)))]);
  expect(await inFolder(files, `verify evidence --log-key ${log.logKey}`)).toMatchObject({
    status: 2,
    stdout: expect.stringMatching(/Blocks to look up.*\n {2}101\n {2}102\n/),
  });
});

test("--online adds the blocks that it confirms to --blocks, newest first, and asks for none of them again", async () => {
  const { chain, environment: env } = (await siteForTest()).sandbox;
  const log = testLog(parties, { chain });
  const bundles = [];
  for (let i = 0; i < 7; i++) bundles.push(...(await log.anchor(nextRecord())));
  const [known, ...others] = blockList(log).split("\n");
  const line = `verify evidence --log-key ${log.logKey} --online --blocks blocks`;

  const { cwd, run: command } = desk(env, { ...asFiles(bundles), blocks: `# mine\r\n${known}` });
  const { status } = await command(line);
  const [comment, first, ...added] = readFileSync(join(cwd, "blocks"), "utf8").trim().split(/\r?\n/);
  // A hash and a header for each block.
  expect([status, comment, first, added.toSorted(), chain.requests]).toEqual([
    0,
    "# mine",
    known,
    others,
    12,
  ]);
  expect(others.slice(2)).toContain(added[0]);
  expect([(await command(line)).status, chain.requests]).toEqual([0, 12]);

  const anew = await inFolder({ "b.json": bundles[0] }, line.replace("evidence", "b.json"), env);
  expect([anew.status, readFileSync(join(anew.cwd, "blocks"), "utf8")]).toEqual([0, `${known}\n`]);
});

test("--online with a log key tells of a key that was declared compromised, and fails no record for a lost one", async () => {
  const { sandbox, buyer, seller, agreement } = await siteForTest();
  const log = testLog([buyer, seller], { chain: sandbox.chain });
  const [before] = await log.anchor(await agreement());
  const [after] = await log.anchor(await agreement());
  const stolen = { reason: "compromise", effective_block: after.bitcoin.height };
  sandbox.keyHost.publish(seller.keyUrl, handedOver(seller, newAgent(seller.domain), stolen));
  sandbox.agent(buyer.domain);
  const at = desk(sandbox.environment, { "before.json": before, "after.json": after });
  const line = `verify . --log-key ${log.logKey} --online --csv audit.csv --html audit.html`;

  const { status, stdout } = await at.spawn(line);
  expect([status, stdout]).toEqual([
    2,
    expect.stringMatching(/^unchecked +after.json.*retired.*^ok +before/ms),
  ]);
  for (const output of [stdout, at.read("audit.csv"), at.read("audit.html")]) {
    expect(output).toContain("seller.example later declared this key compromised");
    expect(output).toContain("buyer.example now serves another key");
  }

  sandbox.keyHost.down.add(seller.domain);
  expect(await at.spawn(line)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(
      "Whether seller.example has declared its key compromised was not checked",
    ),
  });
});
