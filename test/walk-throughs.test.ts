// Runs the sh blocks of the docs, in order, as a reader would type them.
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { NODE, pathWithCommand, runScript, shellBlocksIn } from "./cli/reader.js";
import { ROOT } from "./support/examples.js";
import { folderForTest, startWorld } from "./support/world.js";

let world;
let env;
let mining;
beforeAll(async () => {
  world = await startWorld({ env: { UPGRADE_SECONDS: "0.5" } });
  env = { ...world.sandbox.environment, CHIROGRAPH_URL: world.url, PATH: pathWithCommand(world.folder) };
  mining = setInterval(world.sandbox.mine, 200);
});
afterAll(() => {
  clearInterval(mining);
  return world.close();
});

/** `published` maps each URL that the reader is told to serve to the file that they serve there. */
function reader(published) {
  const cwd = folderForTest();
  cpSync(`${ROOT}examples`, join(cwd, "examples"), { recursive: true });
  for (const [url, file] of Object.entries(published))
    world.sandbox.keyHost.routes.set(url, (_, response) => response.end(readFileSync(join(cwd, file))));
  const shell = (script) => runScript(script, { cwd, env });
  return { shell, follow: (page) => shell(shellBlocksIn(page).join("")) };
}

const PARTIES = {
  "https://buyer.example/.well-known/agreement-key.json": "buyer.json",
  "https://seller.example/.well-known/agreement-key.json": "seller.json",
};

test("docs/parties.md, the library example, and then the pages for auditors", async () => {
  const { follow, shell } = reader(PARTIES);
  expect(await follow("parties.md")).toContain("Keep this command");
  expect(await shell(`${NODE} ${ROOT}examples/two-agents.js buyer.pem seller.pem`)).toContain(
    "signatures: ok\nlog: ok\ndomains: ok\n",
  );
  const audited = (await follow("auditors.md")) + (await follow("logs-and-proofs.md"));
  for (const said of [
    "Bundle verified",
    "is the conduct record pinned by",
    "The digest in the proof existed by block",
    "extends the saved checkpoint",
    "cannot be seen by watching",
  ])
    expect(audited).toContain(said);
});

test("docs/merchants.md", async () => {
  const { follow } = reader({
    "https://shop.example/.well-known/symbolon.json": "issuer/public/.well-known/symbolon.json",
  });
  const output = await follow("merchants.md");
  for (const said of ["Receipt valid: redeemed", "superseded by", "Keep this command"])
    expect(output).toContain(said);
});
