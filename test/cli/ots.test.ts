import { createHash } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { encodeProof } from "../../src/core/ots/codec.js";
import { graft } from "../../src/core/ots/timestamp.js";
import { SimulatedChain } from "../../src/sandbox/chain.js";
import { example, examplePath } from "../support/examples.js";
import { desk, saying } from "./desk.js";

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
    expect([result.status, ...result.lines.map(({ why }) => why)]).toEqual([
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
      saying(0, /by block 101.*not used:\n {2}- Block 103: [^\n]*\n$/s),
    );
    expect(await verify(flagsFor(101).split(" --header")[0])).toEqual(saying(2, "needs its --header"));
    const other = `--block 101:${"0".repeat(64)}`;
    expect(await verify(`${other} ${flagsFor(101)}`)).toEqual(saying(2, "different answers for block 101"));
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
      ...result.lines.map(({ file, verdict, error }) => `${file} ${verdict ?? error}`),
    ]).toEqual([1, "gone.ots could_not_check", "kept/a.ots failed", "kept/b.ots ok"]);
  });
});
