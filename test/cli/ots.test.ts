import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { encodeProof } from "../../src/core/ots/codec.js";
import { graft } from "../../src/core/ots/timestamp.js";
import { SimulatedChain } from "../../src/sandbox/chain.js";
import { chirograph } from "../support/command.js";
import { example, examplePath } from "../support/examples.js";
import { folderForTest, worldForTest } from "../support/world.js";

function desk(settings) {
  const cwd = folderForTest();
  const run = (line, env = {}) => chirograph(line.split(" "), { cwd, env: { ...settings, ...env } });
  return {
    cwd,
    run,
    said: (line, env) => run(line, env).then(({ status, stdout, stderr }) => [status, stdout + stderr]),
    write: (name, content) => writeFileSync(join(cwd, name), content),
    read: (name) => readFileSync(join(cwd, name), "latin1"),
  };
}
const saying = (status, words) => [status, expect.stringMatching(words)];
const linesIn = ({ stdout }) =>
  stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

describe("ots verify", () => {
  async function stamping() {
    const chain = await SimulatedChain.start();
    onTestFinished(chain.close);
    const at = desk({ BITCOIN_ESPLORA_URL: chain.url, BITCOIN_NETWORK: "regtest" });
    return {
      ...at,
      chain,
      flagsFor: (height) =>
        `--block ${height}:${chain.headers.get(height).hash} --header ${chain.headers.get(height).hex}`,
      /** Writes the files, and for each a proof that reaches each of the next `blocks` blocks. */
      stamp(files, blocks = 1) {
        const digests = Object.values(files).map((text) => createHash("sha256").update(text).digest());
        const mined = Array.from({ length: blocks }, () => chain.mine(digests));
        Object.entries(files).forEach(([name, text], i) => {
          at.write(name, text);
          at.write(
            `${name}.ots`,
            encodeProof({
              hash: "sha256",
              timestamp: mined.map((paths) => paths[i]).reduce((a, b) => graft(a, b)),
            }),
          );
        });
      },
    };
  }

  test("a damaged proof is explained", async () => {
    const { run, write } = desk({});
    const proof = readFileSync(examplePath("agreement/agreement.json.ots"));
    const damaged = {
      a: proof.toString("base64"),
      b: proof.toString(),
      c: proof.subarray(65),
      d: "",
      e: Buffer.concat([proof, Buffer.from("\n")]),
    };
    for (const [name, content] of Object.entries(damaged)) write(`${name}.ots`, content);
    const result = await run(`ots verify . --json --block 1:${"0".repeat(64)}`);
    const causes = /does not begin as one does.*Base64.*saved as text.*bare timestamp/;
    expect([result.status, ...linesIn(result).map(({ why }) => why)]).toEqual([
      1,
      ...[causes, causes, causes, /empty/, /line break/].map((words) => expect.stringMatching(words)),
    ]);
  });

  test("blocks repeat, and neither an unchecked earlier block nor an unused one goes unmentioned", async () => {
    const { said, stamp, flagsFor, chain } = await stamping();
    stamp({ note: "text" }, 2);
    chain.mine([]);
    const verify = (flags) => said(`ots verify note.ots ${flags}`);
    expect(await verify(flagsFor(102))).toEqual(
      saying(0, /by block 102.*earlier block 101, which was not checked/),
    );
    expect(await verify([101, 102, 103].map(flagsFor).join(" "))).toEqual(
      saying(0, /by block 101.*not used:\n {2}- Block 103: [^\n]*\n\n/s),
    );
    expect(await verify(flagsFor(101).split(" --header")[0])).toEqual(saying(2, "needs its --header"));
    const other = `--block 101:${"0".repeat(64)}`;
    expect(await verify(`${other} ${flagsFor(101)}`)).toEqual(saying(2, "contradict each other"));
    expect(await verify(`${other} --header ${chain.headers.get(101).hex}`)).toEqual(
      saying(2, "not that of the block"),
    );
  });

  test("an indented record is told from an altered one, and neither is given a time", async () => {
    const { run, stamp, write } = await stamping();
    const text = example("agreement/agreement.json");
    stamp({ record: text });
    write("indented", JSON.stringify(JSON.parse(text), null, 2));
    write("altered", text.replace("40-page", "4-page"));
    for (const [file, why, statusIfCanonical] of [
      ["indented", "agreement's canonical form", 0],
      ["altered", "Any change", 1],
    ]) {
      const { status, json } = await run(`ots verify record.ots --file ${file} --json`);
      expect([status, json.checks.file.why, json.checks.time.result]).toEqual([
        1,
        expect.stringContaining(why),
        "unchecked",
      ]);
      expect((await run(`ots verify record.ots --file ${file} --canonical`)).status).toBe(statusIfCanonical);
    }
  });

  test("several files give a line each and the worst status, and their block is asked for once", async () => {
    const { cwd, run, said, stamp, write, chain } = await stamping();
    mkdirSync(join(cwd, "kept"));
    stamp({ "kept/a": "a", "kept/b": "b", c: "c" });
    expect([await said("ots verify kept c.ots"), chain.requests]).toEqual([saying(0, "3 files: 3 ok"), 2]);
    expect(await said("ots verify gone.ots c.ots")).toEqual(saying(2, /gone.ots: no such file.*\nok +c.ots/));
    write("kept/a", "altered");
    const result = await run("ots verify gone.ots kept --json");
    expect([
      result.status,
      ...linesIn(result).map(({ file, verdict, error }) => `${file} ${verdict ?? error}`),
    ]).toEqual([1, "gone.ots could_not_check", "kept/a.ots failed", "kept/b.ots ok"]);
  });
});

describe("ots upgrade", () => {
  /** A record's pending `.ots` and bundle, with the service gone. */
  async function pendingFiles() {
    const world = await worldForTest({ workers: false });
    const address = await world.file(await world.agreement());
    await world.work("seal", "stamp");
    const at = desk(world.sandbox.environment);
    const names = ["r.json.ots", "r.bundle.json"];
    for (const name of ["r.json", ...names])
      at.write(name, (await world.get(`/agreement/${address}${name.slice(1)}`)).bytes);
    await world.stop();
    return {
      ...at,
      ...world.sandbox,
      contents: () => names.map(at.read),
      async upgrade(env) {
        const result = await at.run(`ots upgrade ${names.join(" ")} --json`, env);
        return [result.status, ...linesIn(result).map(({ block }) => block?.height)];
      },
      verified: async () => [
        (await at.run("ots verify r.json.ots")).status,
        (await at.run(`verify r.bundle.json --log-key ${world.logKey} --online`)).status,
      ],
    };
  }

  test("completes a .ots and a bundle without the service, and never with a lie", async () => {
    const { upgrade, contents, verified, run, chain, calendars, mine } = await pendingFiles();
    const [pending, noBlock] = [contents(), [2, undefined, undefined]];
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
      [0, 101, 101],
      [0, 0],
    ]);
    const merkle_root = Buffer.from(chain.headers.get(101).merkleRoot).reverse().toString("hex");
    expect((await run("ots info r.json.ots --json")).json.attestations).toContainEqual({
      kind: "bitcoin",
      height: 101,
      merkle_root,
    });

    const anchored = contents();
    chain.fault = "down";
    expect([await upgrade(), contents()]).toEqual([noBlock, anchored]);
  });

  test("mends both when their block is replaced, and keeps a copy of what it takes out", async () => {
    const { upgrade, contents, verified, said, read, cwd, chain, calendars, mine } = await pendingFiles();
    mine();
    await upgrade();
    chain.replaceBlock(101, { keepTransactions: true });
    expect([await upgrade(), await verified()]).toEqual([
      [0, 101, 101],
      [0, 0],
    ]);
    expect(await said("ots upgrade r.bundle.json", { BITCOIN_NETWORK: "mainnet" })).toEqual(
      saying(2, "anchored on regtest"),
    );

    const before = contents();
    chain.replaceBlock(101);
    expect([await upgrade(), await verified()]).toEqual([
      [0, 102, 102],
      [0, 0],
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
      [1, undefined, undefined],
      [2, 2],
    ]);
    expect(await said("ots upgrade r.json.ots")).toEqual(saying(2, /^lost .*does not know this commitment/m));
    calendars[0].confirmAgainOn(chain);
    expect([await upgrade(), await verified()]).toEqual([
      [0, 103, 103],
      [0, 0],
    ]);
  });
});
