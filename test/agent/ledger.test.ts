import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { Ledger } from "../../src/agent/ledger/ledger.js";
import { randomHex } from "../../src/core/base/encoding.js";
import { InputError } from "../../src/index.js";
import { ROOT } from "../support/examples.js";
import { folderForTest } from "../support/world.js";
import { STORES, storeOf } from "./deal-world.js";

async function ledgerForTest(name) {
  const place = [folderForTest(), `p${randomHex(4)}.example`, storeOf(name)];
  const ledger = await Ledger.open(...place);
  onTestFinished(() => ledger.close());
  return { ledger, place };
}

test.each(STORES)(
  "of calls that share a commit on %s, a refused one undoes only its own work",
  async (name) => {
    const { ledger } = await ledgerForTest(name);
    const write = (value) =>
      ledger.transaction(async (books) => {
        await books.share(value, value);
        if (value === "b") throw new InputError("refused", "No.");
      });
    const outcomes = await Promise.allSettled(["a", "b", "c"].map(write));
    expect([
      outcomes.map(({ status }) => status),
      await Promise.all(["a", "b", "c"].map(ledger.shared.read)),
    ]).toEqual([
      ["fulfilled", "rejected", "fulfilled"],
      ["a", undefined, "c"],
    ]);
  },
);

const COUNTER = `
  const { Ledger } = await import(process.argv[1]);
  const ledger = await Ledger.open(...JSON.parse(process.argv[2]).filter(Boolean));
  for (let i = 0; i < 30; i++) console.log(await ledger.shared.update("count", (old = 0) => String(Number(old) + 1)));
  await ledger.transaction(async (books) => {
    await books.share("count", "0");
    process.kill(process.pid, "SIGKILL");
  });`;

test.each(STORES)(
  "processes on %s take turns, and one that is killed in a transaction leaves no trace",
  async (name) => {
    const { ledger, place } = await ledgerForTest(name);
    const counted = [];
    const count = async () => {
      const args = [
        "--input-type=module",
        "-e",
        COUNTER,
        `${ROOT}dist/src/agent/ledger/ledger.js`,
        JSON.stringify(place),
      ];
      const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
      createInterface(child.stdout).on("line", (line) => counted.push(Number(line)));
      return (await once(child, "close"))[1];
    };
    expect(await Promise.all([count(), count(), count()])).toEqual(Array(3).fill("SIGKILL"));
    expect([new Set(counted).size, await ledger.shared.read("count")]).toEqual([90, "90"]);
  },
);
