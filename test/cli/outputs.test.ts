// No command destroys what it did not make. test/disk/output.test.ts has the rule; this shows that each command follows it.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { draftAgreement, generatePrivateKey, IssuerFolder, signerFromPem } from "../../src/index.js";
import { newAgent, sampleDescription, sampleReceipt } from "../../src/sandbox/samples.js";
import { example } from "../support/examples.js";
import { serverForTest } from "../support/loopback.js";
import { desk as deskWith } from "./desk.js";

const pem = generatePrivateKey();
const description = sampleDescription(
  { ...newAgent("a.example"), signer: signerFromPem(pem) },
  newAgent("b.example"),
);
const draft = draftAgreement(description);
const FILES = {
  "k.pem": pem,
  "a.bundle.json": example("agreement/agreement.bundle.json"),
  "b.bundle.json": example("agreement/agreement.bundle.json"),
  "signed.json": example("agreement/agreement.json"),
  "kept/agreement.json": example("receipts/redeemed.json"),
  "d.json": JSON.stringify(description),
  "r.json": draft,
  "meant.json": draft,
  "commitment.json": JSON.stringify(sampleReceipt({ origin: "https://shop.example" })),
};

async function desk() {
  const url = await serverForTest((_, response) => response.writeHead(404).end());
  const { cwd, run, spawn, read } = deskWith({ CHIROGRAPH_URL: url }, FILES);
  execFileSync("mkfifo", [join(cwd, "fifo")]);
  await new IssuerFolder(join(cwd, "issuer")).createKey();
  return {
    // The operator's commands take over the process's signals.
    run: (line) => (line.startsWith("backup") ? spawn : run)(line.replace("URL", url)),
    read,
    hashes: () =>
      readdirSync(cwd, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map(({ parentPath, name }) => `${name} ${sha256Hex(readFileSync(join(parentPath, name)))}`),
  };
}

test.each([
  ["keygen -o k.pem", "k.pem exists"],
  ["keygen -o new.pem --document a.bundle.json", "a.bundle.json exists"],
  ["keygen -o -", "standard output"],
  ["draft d.json -o d.json", "d.json exists"],
  ["sign r.json --key k.pem -o k.pem", "inputs"],
  ["sign r.json --key k.pem --expect meant.json -o meant.json", "inputs"],
  ["sign r.json --key k.pem -o signed.json", "signed.json exists"],
  ["verify --csv a.bundle.json b.bundle.json", "a.bundle.json exists"],
  ["verify --html a.bundle.json b.bundle.json", "a.bundle.json exists"],
  ["audit URL --state k.pem", "k.pem: "],
  ["audit URL --state -", "standard output"],
  ["fetch signed.json -o -", "Name a folder"],
  ["receipt issue commitment.json -o signed.json", "signed.json exists"],
  ["sandbox -o k.pem", "k.pem exists"],
  ["demo -o kept", "agreement.json exists"],
  ["conduct get a.example -o k.pem", "k.pem exists"],
  ["receipt append fifo charged", "not a regular file"],
  ["ots upgrade fifo", "not a regular file"],
  ["verify a.bundle.json --csv fifo", "not a regular file"],
  ["submit signed.json -o k.pem", "It is a file"],
  ["watch URL --domain a.example -o k.pem", "It is a file"],
  ["export k.pem", "It is a file"],
  ["export site --all-records k.pem", "It is a file"],
  ["backup k.pem", "k.pem exists"],
])("%s is refused, and changes no file", async (line, why) => {
  const { run, hashes } = await desk();
  const before = hashes();
  expect(await run(line)).toMatchObject({ status: 2, stderr: expect.stringContaining(why) });
  expect(hashes()).toEqual(before);
});

test("an earlier output of the same kind is replaced, and - is standard output", async () => {
  const { run, read } = await desk();
  for (const name of ["a", "b"]) await run(`verify ${name}.bundle.json --csv out.csv --html out.html`);
  for (const name of ["out.csv", "out.html"]) expect(read(name)).toContain("b.bundle.json");
  expect((await run("verify b.bundle.json --quiet --csv -")).stdout).toBe(read("out.csv"));
  expect((await run("sign r.json --key k.pem -o meant.json")).status).toBe(0);
  expect(JSON.parse(read("meant.json")).signatures.length).toBe(1);
});
