// `chirograph sandbox`, used by other processes with nothing but the settings that it prints.
import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { generatePrivateKey } from "../../src/index.js";
import { run } from "../support/command.js";
import { ROOT } from "../support/examples.js";
import { startProgram } from "../support/long-running.js";
import { bundlesIn, priced } from "../support/parties.js";
import { lacks } from "../support/programs.js";
import { newFolder, removeFolder } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { NODE, pathWithCommand, runScript, shellBlocksIn } from "./reader.js";

const [startSandbox, readSettings, ...guide] = shellBlocksIn("agents.md");

const cwd = newFolder();
const options = { cwd, env: { PATH: pathWithCommand(cwd) } };
const shell = (script) => runScript(readSettings + script, options);

async function inAnotherTerminal(command) {
  const running = await startProgram("bash", ["-ec", `${readSettings}exec ${command}`], options);
  onTestFinished(() => running.stop());
  return running;
}

const verified = (files) => shell(`chirograph verify ${files} --policy "$SANDBOX_POLICY_FILE" --online`);

let sandbox;
beforeAll(async () => {
  sandbox = await startProgram("bash", ["-c", `exec ${startSandbox}`], options);
});
afterAll(async () => {
  const [, authorityFile] = /NODE_EXTRA_CA_CERTS=(.*)/.exec(sandbox.output);
  expect([await sandbox.stop("SIGINT"), existsSync(authorityFile)]).toEqual([0, false]);
  removeFolder(cwd);
});

test("it prints the settings that it writes, and says that it is simulated", () => {
  expect(sandbox.output).toBe(readFileSync(join(cwd, "sandbox.env"), "utf8"));
  expect(sandbox.output).toMatch(/simulated chain.*simulated witnesses/);
});

test("the README's two agents reach a verified bundle", async () => {
  for (const name of ["seller", "buyer"])
    expect(readFileSync(`${ROOT}README.md`, "utf8")).toContain(
      readFileSync(`${ROOT}examples/${name}.js`, "utf8"),
    );
  await inAnotherTerminal(`${NODE} ${ROOT}examples/seller.js`);
  expect(await shell(`${NODE} ${ROOT}examples/buyer.js`)).toMatch(
    /^ok: buyer-evidence\/[0-9a-f]{64}\.bundle\.json\n$/,
  );
  await shell("mv buyer-evidence first; mv seller-evidence second");
  expect(await verified("first/*.bundle.json")).toContain("simulated-witness-");
});

test("examples/two-agents.js passes a strict tsc as TypeScript", async () => {
  const project = join(cwd, "typescript");
  mkdirSync(join(project, "node_modules"), { recursive: true });
  symlinkSync(ROOT, join(project, "node_modules/chirograph"));
  copyFileSync(`${ROOT}examples/two-agents.js`, join(project, "example.mts"));
  const flags = `--noEmit --strict --noUncheckedIndexedAccess --skipLibCheck --module nodenext --types node --typeRoots ${ROOT}node_modules/@types`;
  const { status, stdout } = await run(`${ROOT}node_modules/.bin/tsc`, [...flags.split(" "), "example.mts"], {
    cwd: project,
  });
  expect([status, stdout]).toEqual([0, ""]);
});

test.skipIf(lacks("curl"))("docs/agents.md, and then docs/deals.md", async () => {
  let output = "";
  for (const block of guide) {
    if (block.startsWith("chirograph agent")) await inAnotherTerminal(block);
    else output += await shell(block);
  }
  output += await shell(shellBlocksIn("deals.md").join(""));
  for (const said of [
    "No complaints.",
    "Agreed with seller.example",
    "EUR 495.00",
    "states that it has paid",
    "Wrote 4 bundles",
  ])
    expect(output).toContain(said);
});

const python = ["python3", "/usr/bin/python3"].find(
  (name) => spawnSync(name, ["-c", "import cryptography"]).status === 0,
);

test.skipIf(!python && !process.env.CI)(
  "the Python party agrees with the TypeScript one, in both roles",
  async () => {
    const party = `${python ?? "python3"} ${ROOT}examples/party.py python.example python.pem 0`;
    const flags = "--domain node.example --key node.pem --out node";
    const terms = (amount, more) =>
      JSON.stringify(priced(amount, { disclosure_url: "https://python.example/terms", ...more }));
    writeFileSync(join(cwd, "listed.json"), terms("480"));
    writeFileSync(join(cwd, "other.json"), terms("5.50", { what: 'Übersetzung 🌳 "Ａ"\t\\' }));
    for (const name of ["python.pem", "node.pem"]) writeFileSync(join(cwd, name), generatePrivateKey());
    await inAnotherTerminal(`chirograph agent ${flags} --port 0 --decide true`);

    await shell(`${party} node.example other.json`);
    await inAnotherTerminal(party);
    const propose = `chirograph propose ${flags} --to python.example --role payer --terms`;
    expect(await shell(`${propose} other.json 2>&1 || echo "exit $?"`)).toMatch(
      /We do not sell that.*exit 1/s,
    );
    await shell(`${propose} listed.json --wait-anchored`);

    await until(() => bundlesIn(join(cwd, "python.example")).length === 2);
    expect(bundlesIn(join(cwd, "python.example"))).toEqual(bundlesIn(join(cwd, "node")));
  },
);
