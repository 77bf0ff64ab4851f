import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { V1 } from "../../src/core/records/agreement/canonical.js";
import { issueReceipt } from "../../src/index.js";
import { sampleReceipt } from "../../src/sandbox/samples.js";
import { COMMAND_FILE } from "../../src/sandbox/service-process.js";
import { run } from "../support/command.js";
import { AUDITOR, example, examplePath, ROOT } from "../support/examples.js";
import { folderForTest, siteForTest } from "../support/world.js";
import { desk } from "./desk.js";

function inExamples() {
  const at = desk();
  cpSync(examplePath(""), at.cwd, { recursive: true });
  return at;
}

const TRUSTED = `--log-key ${AUDITOR.logKey} --block ${AUDITOR.block.height}:${AUDITOR.block.hash}`;
const ISSUER = "--keys receipts/symbolon.json --keys-origin https://kitchens.example";

test.each([
  ["verify agreement/agreement.json", 2, "Give them as --keys"],
  [`verify agreement/agreement.bundle.json ${TRUSTED}`, 0, "all four checks hold, on a simulated chain"],
  ["verify agreement/agreement.bundle.json", 2, "Bundle not fully checked"],
  [`verify agreement/tampered.bundle.json ${TRUSTED}`, 1, "Bundle failed"],
  [`verify receipts/redeemed.json ${ISSUER}`, 0, "agent.id is self-asserted"],
  [
    `verify receipts/released-then-expired.json ${ISSUER} --now 2026-11-01T00:00:00Z`,
    0,
    "Receipt valid: charged",
  ],
  [`verify receipts/tampered.json ${ISSUER}`, 1, "not payment finality"],
  ["verify receipts/redeemed.json", 2, "https://kitchens.example/.well-known/symbolon.json"],
  ["verify receipts/redeemed.json --keys receipts/symbolon.json", 2, "--keys-origin"],
  ["verify agreement/agreement.json --conduct agreement/auditor.json", 1, "is not pinned"],
  [`verify agreement/agreement.json ${TRUSTED}`, 2, "is not a bundle"],
  ["verify agreement/agreement.json.ots", 2, "chirograph ots verify"],
  ["verify absent.json", 2, "absent.json: no such file"],
])("%s exits %d", async (line, status, said) => {
  const result = await inExamples().run(line);
  expect([result.status, result.stdout + result.stderr]).toEqual([status, expect.stringContaining(said)]);
  // No colour off a terminal, and no stack trace.
  expect(result.stdout + result.stderr).not.toMatch(/\p{Cc}\[|\n\s+at /u);
});

test.each([
  ["verify agreement/agreement.json --now yesterday", "RFC 3339"],
  ["verify", "missing required argument"],
])("%s is bad usage", async (line, said) => {
  expect(await inExamples().spawn(line)).toMatchObject({ status: 2, stderr: expect.stringContaining(said) });
});

test("standard input, --json and --quiet", async () => {
  const at = inExamples();
  const piped = (line, input) => at.spawn(line, { input });
  const bundle = `\uFEFF${example("agreement/agreement.bundle.json").replaceAll("\n", "\r\n")}`;
  expect(
    Object.entries((await piped(`verify - --json ${TRUSTED}`, bundle)).json.checks).map(
      ([name, { result }]) => `${name} ${result}`,
    ),
  ).toEqual(["signatures ok", "log ok", "domains ok", "time ok"]);
  expect(await piped("verify - --quiet", "{}")).toMatchObject({ status: 1, stdout: "", stderr: "" });
  expect((await at.spawn("verify absent.json --json")).json.error).toBe("could_not_check");
  expect((await piped("verify - --json", " ".repeat(9_000_000))).json.refusals[0].code).toBe("too_large");
  expect(
    (await piped("verify agreement/agreement.json --conduct - --json", "conduct of seller.example")).json
      .files,
  ).toMatchObject([{ result: "ok", pinned_by: ["buyer.example"] }]);
});

test("verify and the library load no server, database or queue code", async () => {
  const heavy = /\b(hono|postgres|pglite|bullmq|ioredis|undici|pino|prom-client|sodium-native)\b/;
  async function loadedBy(...args) {
    // Coverage names every script that ran, whether imported or required.
    const folder = folderForTest();
    await run(process.execPath, args, { cwd: ROOT, env: { PORT: "none", NODE_V8_COVERAGE: folder } });
    const { result } = JSON.parse(readFileSync(join(folder, readdirSync(folder)[0]), "utf8"));
    // A bundled part names each of its sources in a comment.
    const sourcesOf = (url) =>
      url.includes("/cli/parts/") ? (readFileSync(new URL(url), "utf8").match(/^\/\/ .*/gm) ?? []) : url;
    return result
      .flatMap(({ url }) => sourcesOf(url))
      .filter((source) => source.includes("node_modules") && heavy.test(source));
  }
  expect(await loadedBy("dist/src/index.js")).toEqual([]);
  expect(await loadedBy(COMMAND_FILE, "verify", examplePath("agreement/agreement.json"))).toEqual([]);
  expect(await loadedBy(COMMAND_FILE, "serve")).not.toEqual([]);
  const bundledPackages = readFileSync(COMMAND_FILE, "utf8")
    .match(/^\/\* \S+$/gm)
    .join();
  expect(bundledPackages).toContain("commander");
  expect(bundledPackages).not.toMatch(heavy);
});

test("--online fetches the keys of a record or a receipt", async () => {
  const { agreement, sandbox } = await siteForTest();
  const env = sandbox.environment;
  const merchant = sandbox.merchant("shop.example");
  const texts = [await agreement({ schema: V1 }), await issueReceipt(sampleReceipt(merchant), merchant)];
  const statuses = () =>
    Promise.all(texts.map(async (input) => (await desk(env).spawn("verify - --online", { input })).status));
  expect(await statuses()).toEqual([0, 0]);
  sandbox.keyHost.down.add("seller.example").add("shop.example");
  expect(await statuses()).toEqual([2, 2]);
});
