// Makes examples/ anew with fresh keys, through the real issuer and service. The chain is simulated.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { ChirographClient } from "../src/client/client.js";
import { appendEvent, issueReceipt } from "../src/core/records/receipt/issue.js";
import { newMerchant, sampleAgreement, sampleReceipt } from "../src/sandbox/samples.js";
import { startSandbox } from "../src/sandbox/sandbox.js";
import { spawnService } from "../src/sandbox/service-process.js";

function write(name: string, content: string | Uint8Array) {
  mkdirSync(dirname(`examples/${name}`), { recursive: true });
  writeFileSync(`examples/${name}`, content);
}
const pretty = (value: object) => `${JSON.stringify(value, null, 2)}\n`;

const merchant = newMerchant("kitchens.example");
async function receiptEndingIn(type: "commitment.redeemed" | "commitment.released") {
  let text = await issueReceipt(sampleReceipt(merchant, "2026-11-30T00:00:00Z"), merchant, {
    at: "2026-10-01T09:30:00Z",
  });
  text = await appendEvent(
    text,
    { type: "commitment.charged", at: "2026-10-01T10:05:00Z", actor: "principal" },
    merchant,
  );
  text = await appendEvent(
    text,
    { type: "commitment.reserved", at: "2026-10-09T14:00:00Z", detail: { quote: "Q-118" } },
    merchant,
  );
  return appendEvent(text, { type, at: "2026-10-20T08:15:00Z" }, merchant);
}
const redeemed = await receiptEndingIn("commitment.redeemed");
write("receipts/redeemed.json", redeemed);
write("receipts/released-then-expired.json", await receiptEndingIn("commitment.released"));
write("receipts/tampered.json", redeemed.replace('"150.00"', '"15.00"'));
write("receipts/symbolon.json", pretty(merchant.keys));

const folder = mkdtempSync(join(tmpdir(), "chirograph-examples-"));
const sandbox = await startSandbox(folder);
const service = spawnService(["serve"], {
  ...sandbox.environment,
  DATA_DIR: folder,
  LOG_ORIGIN: "records.example/log",
  BATCH_SECONDS: "1",
  UPGRADE_SECONDS: "0.2",
});
try {
  const client = new ChirographClient(await service.ready);
  const [buyer, seller] = [sandbox.agent("buyer.example"), sandbox.agent("seller.example")];
  let address = "";
  for (let i = 0; i < 6; i++)
    address = (await client.submit(await sampleAgreement(buyer, seller, { publication: "public" })))
      .canonical_sha256;
  const { bitcoin } = await client.waitForProof(address, { until: "anchored", onStatus: sandbox.mine });
  const text = await client.fetchBundle(address);
  const bundle = JSON.parse(text);
  write("agreement/agreement.json", bundle.record);
  write("agreement/agreement.json.ots", Buffer.from(bundle.ots, "base64"));
  write("agreement/agreement.bundle.json", text);
  write("agreement/tampered.bundle.json", text.replace(":48000,", ":4800,"));
  write(
    "agreement/auditor.json",
    pretty({ log_key: bundle.log.key, block: { ...bitcoin, note: "A simulated chain, not Bitcoin." } }),
  );
} finally {
  await service.stop();
  await sandbox.close();
  rmSync(folder, { recursive: true });
}
