// What must hold of a verdict, whichever front end gives it. Each is a seeded property.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { sha256Hex } from "../src/core/base/platform.js";
import { V1 } from "../src/core/records/agreement/canonical.js";
import { draftAgreement } from "../src/core/records/agreement/draft.js";
import { writeDealFile } from "../src/core/records/bundle.js";
import { issueReceipt, verify, verifyFiles } from "../src/index.js";
import {
  newAgent,
  newMerchant,
  sampleAgreement,
  sampleDescription,
  sampleReceipt,
  signedByBoth,
} from "../src/sandbox/samples.js";
import { COMMAND_FILE } from "../src/sandbox/service-process.js";
import { file, verifierForSuite } from "./browser/driver.js";
import { desk } from "./cli/desk.js";
import { BROWSERS } from "./support/browser.js";
import { testDeal, testLog } from "./support/bundles.js";
import { newFolder, removeFolder } from "./support/servers.js";
import { bundleWithWalks, measurer, presented } from "./support/walks.js";
import { startWorld } from "./support/world.js";

const domains = ["buyer.example", "seller.example"];
const [parties, impostors] = [domains.map(newAgent), domains.map(newAgent)];
const [shop, falseShop, otherShop] = ["shop.example", "shop.example", "other.example"].map(newMerchant);
const log = testLog([...parties, shop]);
const [earlier] = await log.anchor(await sampleAgreement(...parties));
const trueBound = log.blockOf(earlier);
const bounded = (hash) =>
  sampleAgreement(...parties, { lower_bound: { kind: "bitcoin_block", ...trueBound, hash } });
const [agreement, falseBound] = [await bounded(trueBound.hash), await bounded("1".repeat(64))];
const receipt = await issueReceipt(sampleReceipt(shop), shop);
const [bundle, receiptBundle] = (await log.anchor(agreement, receipt)).map((each) => JSON.stringify(each));
const deal = await testDeal(log, ...parties);
await deal.state(parties[1], "delivered", { files: [{ name: "manual.pdf", sha256: sha256Hex("manual") }] });
const bundleWhoseWalkSaw = (saw) =>
  bundleWithWalks(log, parties, [presented(parties[0]), presented(parties[1], { saw })]);
const [walked, walkedWithAnotherKey] = [
  await bundleWhoseWalkSaw(parties[1]),
  await bundleWhoseWalkSaw(impostors[1]),
];
const forged = [await sampleAgreement(...impostors), await issueReceipt(sampleReceipt(falseShop), falseShop)];
const forgersLog = testLog([...impostors, falseShop], { chain: log.chain });
const forgedBundles = (await forgersLog.anchor(...forged)).map((each) => JSON.stringify(each));

const keySet = (name, agents) => ({
  name,
  document: JSON.stringify(
    Object.fromEntries(agents.map(({ keyUrl, signer }) => [keyUrl, signer.publicKey])),
  ),
});
const documentOf = (name, { keys, origin }) => ({ name, document: JSON.stringify(keys), origin });
const [partyKeys, shopKeys] = [keySet("parties.json", parties), documentOf("shop.json", shop)];
const { logKey, block } = log.trust();

/** Evidence, with the inputs on which it passes. */
const GENUINE = [
  { evidence: agreement, keys: [partyKeys] },
  { evidence: await sampleAgreement(...parties, { schema: V1 }), keys: [partyKeys] },
  { evidence: receipt, keys: [shopKeys] },
  ...[bundle, receiptBundle, writeDealFile(deal.bundles)].map((evidence) => ({ evidence, logKey, block })),
];

const scratch = newFolder();
afterAll(() => removeFolder(scratch));

function folderWith(files) {
  const folder = mkdtempSync(join(scratch, "case-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

const linesOf = (blocks) => blocks.map(({ height, hash }) => `${height}:${hash}`).join("\n");
const RESULTS = ["ok", "failed", "unchecked"];

// A front end answers with `results`, every result that it gives of the whole, and `outputs`, each thing that it shows.

async function library({ evidence, ...trust }) {
  const report = await verify(evidence, trust);
  return { results: [report.result], outputs: [JSON.stringify(report)] };
}

async function command({ evidence, keys = [], logKey, block = [], conduct, measurerKey, file: own }, isJson) {
  const keyFiles = Object.fromEntries(keys.map(({ name, document }) => [name, document]));
  const { run, read } = desk(
    {},
    { "given.json": evidence, blocks: linesOf(block), conduct: conduct ?? "", own: own ?? "", ...keyFiles },
  );
  const flags = [
    keys.map(({ name, origin }) => ["--keys", name, ...(origin ? ["--keys-origin", origin] : [])]),
    logKey ? ["--log-key", logKey] : [],
    conduct ? ["--conduct", "conduct"] : [],
    measurerKey ? ["--measurer-key", measurerKey] : [],
    own ? ["--file", "own"] : [],
    isJson ? ["--json"] : ["--csv", "a.csv", "--html", "a.html"],
  ];
  const { status, stdout, stderr } = await run([
    "verify",
    "given.json",
    "--blocks",
    "blocks",
    ...flags.flat(2),
  ]);
  if (stderr) return { results: [RESULTS[status]], outputs: [stderr] };
  if (isJson) return { results: [RESULTS[status], JSON.parse(stdout).result], outputs: [stdout] };
  const [csv, html] = ["a.csv", "a.html"].map(read);
  const results = [
    RESULTS[status],
    /^given\.json,(\w+)/m.exec(csv)[1],
    /<h2 class="(\w+)">1 file/.exec(html)[1],
  ];
  return { results, outputs: [stdout, csv, html] };
}

function mcpServer(connect) {
  const client = new Client({ name: "test", version: "1" });
  beforeAll(async () => {
    const { transport, close } = await connect();
    await client.connect(transport);
    return () => client.close().then(close);
  });
  return async ({ evidence, keys: [key] = [], logKey, block, measurerKey, file: own }) => {
    const given = {
      record: evidence,
      keys: key?.document,
      keys_origin: key?.origin,
      log_key: logKey,
      block,
      measurer_key: measurerKey,
      file_sha256: own && sha256Hex(own).toUpperCase(),
    };
    const { structuredContent, content } = await client.callTool({ name: "verify", arguments: given });
    return { results: [structuredContent?.result ?? "unchecked"], outputs: [content[0].text] };
  };
}

const openVerifier = BROWSERS[0] && verifierForSuite(BROWSERS[0].launch);

/** Runs in the page, since a call from outside for each field costs more than the check. test/browser types and clicks. */
async function enterTrust({ fields, picked, origins }) {
  document.querySelector("button[type=reset]").click();
  for (const [id, text] of Object.entries(fields)) document.getElementById(id).value = text;
  for (const [id, files] of Object.entries(picked).filter(([, files]) => files.length > 0)) {
    const [picker, transfer] = [document.getElementById(id), new DataTransfer()];
    for (const { name, document: text } of files) transfer.items.add(new File([text], name));
    picker.files = transfer.files;
    picker.dispatchEvent(new Event("change"));
  }
  const originFields = () => document.querySelectorAll("#key-files-chosen input");
  while (originFields().length < origins.length) await new Promise((resolve) => setTimeout(resolve));
  for (const [i, origin] of origins.entries()) originFields()[i].value = origin;
}

function page() {
  let opened;
  const held = (name, document) => (document ? [{ name, document }] : []);
  return async ({ evidence, keys = [], logKey = "", block = [], conduct, measurerKey = "", file: own }) => {
    opened ??= await openVerifier();
    await opened.page.evaluate(enterTrust, {
      fields: { "log-key": logKey, "measurer-key": measurerKey, blocks: linesOf(block) },
      picked: { "key-files": keys, conduct: held("conduct", conduct), file: held("own", own) },
      origins: keys.map(({ origin = "" }) => origin),
    });
    const { tone, text } = await opened.choose(file("given.json", evidence));
    return { results: [tone], outputs: [text] };
  };
}

const overStdio = async () => ({
  transport: new StdioClientTransport({
    command: process.execPath,
    args: [COMMAND_FILE, "mcp"],
    env: {},
    stderr: "ignore",
  }),
});

async function overHttp() {
  const world = await startWorld({ workers: false, env: { RATE_LIMIT: "100000" } });
  return { transport: new StreamableHTTPClientTransport(new URL(`${world.url}/mcp`)), close: world.close };
}

/** The tool takes one key file and no conduct record, and names signed members without quoting them. */
const FRONT_ENDS = [
  { name: "the library", start: () => library, runs: 60 },
  { name: "the command", start: () => (given) => command(given, false), runs: 12 },
  { name: "the command with --json", start: () => (given) => command(given, true), runs: 12 },
  { name: "the MCP server on standard input", start: () => mcpServer(overStdio), runs: 12, isTool: true },
  { name: "the service's MCP server", start: () => mcpServer(overHttp), runs: 12, isTool: true },
  ...(BROWSERS.length > 0 ? [{ name: "the page", start: page, runs: 6 }] : []),
];

describe.each(FRONT_ENDS.map((each, index) => ({ ...each, seed: 21 + index })))(
  "$name",
  ({ start, runs, seed, isTool }) => {
    const frontEnd = start();
    const holds = (name, cases, assertion) =>
      test(name, () => {
        async function outcomeOf(given) {
          const { results, outputs } = await frontEnd(given);
          expect(results).toEqual(results.map(() => results[0]));
          return { result: results[0], outputs, all: outputs.join("\n") };
        }
        const property = fc.asyncProperty(cases, async (drawn) => void (await assertion(drawn, outcomeOf)));
        return fc.assert(property, { seed, numRuns: runs, endOnFailure: true });
      });
    const genuine = fc.constantFrom(...GENUINE);

    holds(
      "has one result, and says nothing that passes what failed",
      fc.oneof(
        genuine.map((given) => [given, "ok"]),
        genuine.map((given) => [
          { ...given, evidence: given.evidence.replace(/48000|480\.00|150\.00/, "1$&") },
          "failed",
        ]),
        fc.constantFrom(
          [{ evidence: falseBound, keys: [partyKeys], block }, "failed"],
          [{ evidence: bundle, logKey: forgersLog.logKey }, "failed"],
          [{ evidence: receiptBundle, logKey: forgersLog.logKey }, "failed"],
          [{ evidence: '{"name": "a package"}' }, "failed"],
          [{ evidence: bundle, logKey }, "unchecked"],
          ...(isTool ? [] : [[{ ...GENUINE[0], conduct: "another" }, "failed"]]),
        ),
      ),
      async ([given, expected], outcomeOf) => {
        const { result, all } = await outcomeOf(given);
        expect(result).toBe(expected);
        if (result === "failed")
          expect(all).not.toMatch(
            /"verdict": ?"(accepted|valid|ok)"|(Agreement|Receipt|Bundle|Deal) (accepted|valid|verified)/,
          );
      },
    );

    holds(
      "passes nothing on its maker's word, and no record alone as being in a log",
      fc.oneof(
        fc.record(
          {
            evidence: fc.constantFrom(...forged, ...forgedBundles),
            keys: fc.constantFrom([partyKeys], [shopKeys]),
            logKey: fc.constant(logKey),
            block: fc.constant(block),
          },
          { requiredKeys: ["evidence"] },
        ),
        fc.constantFrom(...GENUINE.slice(0, 3)).map((given) => ({ ...given, logKey })),
      ),
      async (given, outcomeOf) => expect((await outcomeOf(given)).result).not.toBe("ok"),
    );

    const rivalBlock = { ...trueBound, hash: "1".repeat(64) };
    const rivals = [
      [
        { evidence: falseBound, keys: [partyKeys] },
        "block",
        [trueBound, rivalBlock],
        /different answers for block/,
      ],
      [
        { evidence: forged[0] },
        "keys",
        [partyKeys, keySet("maker.json", impostors)],
        /maker\.json and parties\.json/,
      ],
      [
        { evidence: forged[1] },
        "keys",
        [shopKeys, documentOf("maker.json", falseShop)],
        /maker\.json and shop\.json/,
      ],
    ].filter(([, option]) => !isTool || option === "block");
    holds(
      "passes no inputs that disagree, in either order, and names them",
      fc.tuple(fc.constantFrom(...rivals), fc.boolean()),
      async ([[given, option, inputs, names], isReversed], outcomeOf) => {
        const { result, all } = await outcomeOf({
          ...given,
          [option]: isReversed ? inputs.toReversed() : inputs,
        });
        expect([result, all]).toEqual(["unchecked", expect.stringMatching(names)]);
      },
    );

    const strayKeys = [
      documentOf("other.json", otherShop),
      keySet("other.json", [newAgent("other.example")]),
    ];
    holds(
      "is not moved by keys and blocks that are about something else, and lists them",
      fc.tuple(
        fc.oneof(
          genuine,
          genuine.map(({ evidence }) => ({ evidence })),
        ),
        fc.constantFrom(...strayKeys),
        fc.integer({ min: 1, max: 99 }),
        fc.boolean(),
      ),
      async ([given, stray, height, isFirst], outcomeOf) => {
        const withStray = (own = [], extra) => (isFirst ? [extra, ...own] : [...own, extra]);
        const hasRoom = !isTool || !given.keys;
        const { result, outputs } = await outcomeOf({
          ...given,
          keys: hasRoom ? withStray(given.keys, stray) : given.keys,
          block: withStray(given.block, { height, hash: "7".repeat(64) }),
        });
        expect(result).toBe(given.keys || given.logKey ? "ok" : "unchecked");
        expect(outputs[0]).toMatch(
          new RegExp(
            `${hasRoom ? "other\\.example\\S+ was unused.*" : ""}Block ${height} \\S+ was unused`,
            "s",
          ),
        );
      },
    );

    test("takes a measurer's key, and a file to compare with the delivered one", async () => {
      const [measurerKey, evidence] = [measurer.signer.publicKey, writeDealFile(deal.bundles)];
      for (const [given, result, words] of [
        [{ evidence: walked, measurerKey }, "ok", /word of the measurer/],
        [{ evidence: walkedWithAnotherKey, measurerKey }, "unchecked", /saw another key/],
        [{ evidence, file: "manual" }, "ok", /stated it delivered/],
        [{ evidence, file: "another" }, "failed", /not a file that was stated as delivered/],
      ]) {
        const { results, outputs } = await frontEnd({ ...given, logKey, block });
        expect([new Set(results), outputs[0]]).toEqual([new Set([result]), expect.stringMatching(words)]);
      }
    });

    const word = fc.stringMatching(/^zq[a-z]{6}$/);
    const PLACES = [
      (record, name, text) => Object.assign(record, { [name]: text }),
      (record, name, text) => Object.assign(record.terms, { [name]: { each: [text] } }),
      (record, name, text) => Object.assign(record.parties[1], { [name]: text }),
      (record, name, text) =>
        Object.assign(record, { upstream: { protocol: "x402", reference: text, [name]: "more" } }),
      (record, name, text) =>
        Object.assign(record, { establishes: [...record.establishes, `that ${text}`], [name]: 1 }),
    ];
    holds(
      "shows whatever was signed",
      fc.tuple(fc.constantFrom(...PLACES), word, word, fc.constantFrom(undefined, V1)),
      async ([add, name, text, schema], outcomeOf) => {
        const draft = JSON.parse(draftAgreement(sampleDescription(...parties, schema && { schema })));
        add(draft, name, text);
        const [filed] = await log.anchor(await signedByBoth(JSON.stringify(draft), ...parties));
        const { result, outputs } = await outcomeOf({
          evidence: JSON.stringify(filed),
          logKey,
          block: [log.blockOf(filed)],
        });
        expect(result).toBe("ok");
        for (const output of outputs)
          expect(output).toMatch(isTool ? name : new RegExp(`${name}.*${text}|${text}.*${name}`, "s"));
      },
    );
  },
);

describe("every file in a folder is checked or skipped with a reason, and the totals give the result", () => {
  const ordinary = [
    { name: "good.json", content: bundle, fate: "ok" },
    { name: "2026/GOOD.JSON", content: receiptBundle, fate: "ok" },
    { name: "forged.json", content: forgedBundles[0], fate: "failed" },
    { name: "package.json", content: "{}", fate: "failed" },
    { name: "alone.json", content: forged[0], fate: "unchecked" },
    { name: "bundle.txt", content: bundle, fate: "skipped" },
    { name: ".hidden.json", content: bundle, fate: "skipped" },
  ];
  const linkTo = (target) => (path) => symlinkSync(target, path);
  const pipe = join(scratch, "pipe");
  execFileSync("mkfifo", [pipe]);
  const links = [
    { name: "linked", make: linkTo(folderWith({ "far.json": writeDealFile(deal.bundles) })), fate: "ok" },
    { name: "pipe.json", make: linkTo(pipe), fate: "skipped" },
    { name: "loop", make: linkTo("."), fate: "skipped" },
    { name: "dangling", make: linkTo("nowhere"), fate: "unchecked" },
  ];

  function holds(kinds, numRuns, audit) {
    const property = fc.asyncProperty(fc.subarray(kinds), async (drawn) => {
      const entries = [...new Set([kinds[0], ...drawn])];
      const folder = folderWith(
        Object.fromEntries(entries.filter(({ make }) => !make).map(({ name, content }) => [name, content])),
      );
      for (const { name, make } of entries) make?.(join(folder, name));
      const fates = entries.map(({ fate }) => fate);
      const { result, text, counts } = await audit(folder);
      expect(result).toBe(["failed", "unchecked", "ok"].find((each) => fates.includes(each)));
      expect(counts).toEqual(
        [...RESULTS, "skipped"].map((each) => fates.filter((fate) => fate === each).length),
      );
      for (const { name } of entries) expect(text).toContain(name);
    });
    return fc.assert(property, { seed: 21, numRuns, endOnFailure: true });
  }
  const numbersIn = (text, ...words) =>
    words.map((each) => Number(new RegExp(`(\\d+) ${each}`).exec(text)?.[1] ?? 0));

  test("in the library", () =>
    holds([...ordinary, ...links], 25, async (folder) => {
      const { result, counts, files, skipped } = await verifyFiles([folder], { logKey, block });
      const text = JSON.stringify([files.map((each) => each.file), skipped]);
      return { result, text, counts: [...RESULTS.map((each) => counts[each]), skipped.length] };
    }));

  test("in the command", () =>
    holds([...ordinary, ...links], 15, async (folder) => {
      const flags = block.flatMap((each) => ["--block", linesOf([each])]);
      const { status, stdout } = await desk().run(["verify", folder, "--log-key", logKey, ...flags]);
      const counts = numbersIn(stdout.trim().split("\n").at(-1), "ok", "failed", "not fully", "other");
      return { result: RESULTS[status], text: stdout, counts };
    }));

  // Only Chromium can be told to pick a folder.
  describe.runIf(BROWSERS[0]?.name === "Chromium")("on the page", () => {
    test("in Chromium", async () => {
      const { fill, choose } = await openVerifier();
      await fill({ "log-key": logKey, blocks: linesOf(block) });
      await holds(ordinary, 6, async (folder) => {
        const { tone, headline, text } = await choose(folder, "#folder");
        return {
          result: tone,
          text,
          counts: [
            ...numbersIn(headline, "verified", "failed", "not fully"),
            ...numbersIn(text, "other file"),
          ],
        };
      });
    });
  });
});
