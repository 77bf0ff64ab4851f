import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { appendEvent, issueReceipt } from "../../src/index.js";
import { SimulatedChain } from "../../src/sandbox/chain.js";
import { newAgent, newMerchant, sampleAgreement, sampleReceipt } from "../../src/sandbox/samples.js";
import { testLog } from "../support/bundles.js";
import { run } from "../support/command.js";
import { inFolder } from "../support/in-folder.js";
import { recordMaker, withSignaturesSwapped } from "../support/records.js";

const parties = ["buyer.example", "seller.example"].map(newAgent);
const merchant = newMerchant("shop.example");
const publishers = [...parties, merchant];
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
  const log = testLog(publishers);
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
  expect(rows[0]).toEqual({
    file: nameOf(0),
    ...Object.fromEntries(["verdict", "signatures", "log", "domains", "time"].map((name) => [name, "ok"])),
    parties: "buyer.example (payer) and seller.example (payee)",
    subject: expect.stringContaining("Translate"),
    amount: "480.00",
    currency: "EUR",
    block: "101",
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
  const log = testLog(publishers);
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
    { file: "absent.json", error: "could_not_check" },
    { file: "empty.json", nothing_checked: "It is empty." },
    { file: nameOf(0), ...about },
    { file: nameOf(1), ...about },
  ]);
  expect(linesOf(whole)).toHaveLength(2);
  expect(await inFolder({ "evidence/a.txt": "" }, "verify evidence")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("Nothing was checked"),
  });
});

test("blocks are listed to look up, or asked for once each", async () => {
  const chain = await SimulatedChain.start();
  onTestFinished(chain.close);
  const log = testLog(publishers, { chain });
  const files = asFiles([...(await log.anchor(...records(60))), ...(await log.anchor(...records(60)))]);
  const offline = await inFolder(files, `verify evidence --log-key ${log.logKey}`);
  expect([offline.status, offline.stdout]).toEqual([
    2,
    expect.stringMatching(/Blocks to look up.*\n {2}101\n {2}102\n/),
  ]);
  const env = { BITCOIN_ESPLORA_URL: chain.url, BITCOIN_NETWORK: "regtest" };
  const online = await inFolder(files, `verify evidence --log-key ${log.logKey} --online --quiet`, { env });
  // A hash and a header for each block.
  expect([online.status, online.stdout, chain.requests]).toEqual([0, "", 4]);
});

test("an input counts for the files that it is about, and is unused only if there is none", async () => {
  const log = testLog(publishers);
  const other = newMerchant("other.example");
  const bundles = await log.anchor(nextRecord(), await issueReceipt(sampleReceipt(merchant), merchant));
  const files = {
    ...asFiles(bundles),
    blocks: blockList(log),
    issuer: other.keys,
    conduct: "conduct of seller.example",
    stray: "another",
  };
  const flags = `--log-key ${log.logKey} --blocks blocks --keys issuer --keys-origin ${other.origin} --conduct conduct --conduct stray`;
  const { status, stdout } = await inFolder(files, `verify evidence ${flags}`);
  expect([status, stdout.match(/^.*was unused/gm)]).toEqual([
    0,
    ["other.example", "stray"].map((name) => expect.stringContaining(name)),
  ]);
});

async function findingsAcross(log, bundles) {
  const result = await inFolder(
    { ...asFiles(bundles), blocks: blockList(log) },
    `verify evidence --log-key ${log.logKey} --blocks blocks --json --csv audit.csv`,
  );
  const findings = linesOf(result).flatMap(({ set_findings = [] }) => set_findings);
  return [
    result.status,
    findings.map(({ code }) => code),
    (await csvRows(result)).map(({ verdict }) => verdict).join(" "),
  ];
}

test("the same agreement twice is reported, whatever the order of its signatures", async () => {
  const log = testLog(publishers);
  const record = nextRecord();
  expect(await findingsAcross(log, await log.anchor(record, withSignaturesSwapped(record)))).toEqual([
    0,
    ["same_record"],
    "ok ok",
  ]);
});

test("receipts that contradict each other both fail, and one that they both extend does not", async () => {
  const log = testLog(publishers);
  const start = await issueReceipt(sampleReceipt(merchant), merchant);
  const charged = (by) => appendEvent(start, { type: "commitment.charged", detail: { by } }, merchant);
  const bundles = await log.anchor(start, await charged("card"), await charged("transfer"));
  expect(await findingsAcross(log, bundles)).toEqual([1, ["versions_conflict"], "ok failed failed"]);
});

test("two checkpoints that cannot both be true are found, even of different sizes", async () => {
  const log = testLog(publishers);
  const fork = testLog(publishers, log);
  const honest = await log.anchor(...records(5));
  const forked = await fork.anchor(...records(7));
  expect(await findingsAcross(log, [honest[0], forked[6]])).toEqual([
    1,
    ["checkpoints_conflict"],
    "failed failed",
  ]);

  const [impostor] = await testLog(publishers, { chain: log.chain }).anchor(nextRecord());
  const grown = [];
  for (const count of [1, 2, 3, 1, 4]) grown.push(...(await log.anchor(...records(count))));
  expect(await findingsAcross(log, [impostor, ...honest, ...grown])).toEqual([
    1,
    [],
    `failed${" ok".repeat(16)}`,
  ]);
});
