// Runs the sh blocks of the docs, in order, as a reader would type them.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { COMMAND_FILE } from "../src/sandbox/service-process.js";
import { run } from "./support/command.js";
import { ROOT } from "./support/examples.js";
import { worldForTest } from "./support/world.js";

/** `published` maps each URL that the reader is told to serve to the file that they serve there. */
async function reader(published) {
  const world = await worldForTest();
  const mining = setInterval(world.sandbox.mine, 200);
  onTestFinished(() => clearInterval(mining));
  const [cwd, bin] = ["home", "bin"].map((name) => join(world.folder, name));
  mkdirSync(bin);
  cpSync(`${ROOT}examples`, join(cwd, "examples"), { recursive: true });
  writeFileSync(join(bin, "chirograph"), `#!/bin/sh\nexec "${process.execPath}" "${COMMAND_FILE}" "$@"\n`, {
    mode: 0o755,
  });
  for (const [url, file] of Object.entries(published))
    world.sandbox.keyHost.routes.set(url, (_, response) => response.end(readFileSync(join(cwd, file))));

  const env = {
    ...world.sandbox.environment,
    CHIROGRAPH_URL: world.url,
    PATH: `${bin}:${dirname(process.execPath)}:${process.env.PATH}`,
  };
  const shell = async (script) => {
    const { status, stdout, stderr } = await run("bash", ["-euo", "pipefail", "-c", script], { cwd, env });
    expect(status, stdout + stderr).toBe(0);
    return stdout;
  };
  const follow = (page) =>
    shell(
      [...readFileSync(`${ROOT}docs/${page}`, "utf8").matchAll(/^```sh\n(.*?)^```$/gms)]
        .map(([, block]) => block)
        .join(""),
    );
  return { shell, follow };
}

const PARTIES = {
  "https://buyer.example/.well-known/agreement-key.json": "buyer.json",
  "https://seller.example/.well-known/agreement-key.json": "seller.json",
};

test("docs/parties.md, the library example, and then the pages for auditors", async () => {
  const { follow, shell } = await reader(PARTIES);
  expect(await follow("parties.md")).toContain("Keep this command");
  expect(await shell(`node ${ROOT}examples/two-agents.js buyer.pem seller.pem`)).toContain(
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
  const { follow } = await reader({
    "https://shop.example/.well-known/symbolon.json": "issuer/public/.well-known/symbolon.json",
  });
  const output = await follow("merchants.md");
  for (const said of ["Receipt valid: redeemed", "superseded by", "Keep this command"])
    expect(output).toContain(said);
});
