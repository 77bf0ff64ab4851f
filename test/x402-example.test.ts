import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readDraft, readStatement, verifyBundle } from "../src/index.js";
import { serveDomainRegistry } from "../src/sandbox/domains.js";
import { startDealWorld } from "./agent/deal-world.js";
import { run } from "./support/command.js";
import { ROOT } from "./support/examples.js";
import { forTest } from "./support/world.js";

test("a buyer agrees, pays over x402 with the official packages, and both sides state it", async () => {
  const { url, folder, sandbox, logKey } = await forTest(
    startDealWorld({ MEASURER_DOMAIN: "records.example" }),
  );
  const registry = await forTest(serveDomainRegistry(sandbox.keyHost));
  const env = {
    ...sandbox.environment,
    CHIROGRAPH_URL: url,
    CHIROGRAPH_SANDBOX: `http://127.0.0.1:${registry.port}`,
  };
  const { status, stdout, stderr } = await run(process.execPath, [`${ROOT}examples/x402/deal.js`], {
    cwd: folder,
    env,
  });
  expect([status, stderr]).toEqual([0, ""]);

  const { bundles } = JSON.parse(readFileSync(join(folder, /\w+\.deal\.json/.exec(stdout)[0]), "utf8"));
  for (const bundle of bundles)
    expect((await verifyBundle(JSON.stringify(bundle), { logKey })).checks).toMatchObject({
      signatures: { result: "ok" },
      log: { result: "ok" },
    });
  const [agreement, ...records] = bundles.map(({ record }) => record);
  const [received, delivered, paid, accepted] = records.map(readStatement);
  const payment = {
    protocol: "x402",
    reference: /0x[0-9a-f]{64}/.exec(stdout)[0],
    network: "eip155:84532",
    carried: readDraft(agreement).payment_reference,
  };
  expect([received, delivered, paid, accepted]).toMatchObject([
    { by: { domain: "reports.example" }, type: "payment_received", payment },
    { by: { domain: "reports.example" }, type: "delivered", files: [{ name: "report.txt" }] },
    { by: { domain: "analyst.example" }, type: "paid", payment },
    { by: { domain: "analyst.example" }, type: "accepted", files: delivered.files },
  ]);
});
