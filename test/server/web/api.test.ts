import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { REFUSALS } from "../../../src/core/api/codes.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { verifyBundle } from "../../../src/index.js";
import { unescaped, visit } from "../../support/pages.js";
import { folderForTest, startWorld } from "../../support/world.js";

let world;
let page;
beforeAll(async () => {
  world = await startWorld();
  page = await visit(`${world.url}/api`);
});
afterAll(() => world.close());

const example = (name) =>
  unescaped(new RegExp(`id="example-${name}"[^>]*>(.*?)</pre>`, "s").exec(page.markup)[1]);
/** An abridged answer, in which text that ends in an ellipsis stands for any. */
const abridged = (name) =>
  JSON.parse(example(name), (_, value) => (String(value).endsWith("…") ? expect.any(String) : value));

test("explains every refusal code and every member of the terms, and has no dead link", () => {
  for (const code of Object.keys(REFUSALS))
    expect(page.markup).toMatch(new RegExp(`<dt><code>${code}</code></dt><dd>[A-Za-z]`));
  for (const member of [
    "terms.amount_minor_units",
    "terms.minor_unit_scale",
    "terms.fee_basis",
    "terms.amount",
    "publication",
  ])
    expect(page.text).toContain(` ${member}? `);
  for (const [, id] of page.markup.matchAll(/href="#([^"]+)"/g)) expect(page.markup).toContain(`id="${id}"`);
});

test("explains a receipt's four steps", () => {
  expect(page.text).toMatch(
    /four steps.* schema It has .* hash_chain Each .* signatures Each .* lifecycle Each /,
  );
});

test("its examples lead from no key to a bundle", async () => {
  const cwd = folderForTest();
  const env = { PATH: `/usr/bin:${process.env.PATH}` };
  const run = async (script, folder = "") =>
    (await promisify(execFile)("sh", ["-ec", script], { cwd: join(cwd, folder), env })).stdout;
  const record = JSON.parse(example("record"));
  for (const party of record.parties) {
    mkdirSync(join(cwd, party.domain));
    await run(example("key"), party.domain);
    const document = readFileSync(join(cwd, party.domain, "agreement-key.json"), "utf8");
    world.sandbox.keyHost.publish(party.key_url, document);
    Object.assign(party, JSON.parse(document));
  }
  writeFileSync(join(cwd, "agreement.json"), JSON.stringify(record, null, 2));
  writeFileSync(join(cwd, "sign.py"), example("sign"));
  const signAndPost = async (domain) =>
    JSON.parse(await run(`python3 sign.py agreement.json ${domain}/key.pem ${domain}\n${example("post")}`));

  expect(await signAndPost("buyer.example")).toMatchObject(abridged("refused"));
  expect(await signAndPost("seller.example")).toMatchObject(abridged("filed"));
  await run(example("bundle"));
  const address = sha256Hex(readFileSync(join(cwd, "agreement.json")));
  const { checks } = await verifyBundle(readFileSync(join(cwd, `${address}.bundle.json`)), {
    logKey: world.logKey,
  });
  expect([checks.signatures.result, checks.log.result]).toEqual(["ok", "ok"]);
});
