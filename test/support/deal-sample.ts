// A whole deal as a release leaves it: the buyer's folder, the deal file, and the service's backup and journal.
import { equal } from "node:assert/strict";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openParty } from "../../src/agent/party.js";
import { generatePrivateKey, signerFromPem } from "../../src/index.js";
import { forwardTo } from "../../src/sandbox/domains.js";
import { sampleAgreement } from "../../src/sandbox/samples.js";
import { startSandbox } from "../../src/sandbox/sandbox.js";
import { spawnService } from "../../src/sandbox/service-process.js";
import { chirograph } from "./command.js";
import { callsTo } from "./http.js";
import { newFolder, removeFolder } from "./servers.js";

const TERMS = { what: "Print a poster", disclosure_url: "https://seller.example/terms", currency: "EUR" };

export async function writeDealSample(out) {
  mkdirSync(out);
  const scratch = newFolder();
  const sandbox = await startSandbox(scratch);
  const { keyHost, environment } = sandbox;
  const env = {
    ...environment,
    DATA_DIR: join(scratch, "data"),
    RECORDER_DOMAIN: "records.example",
    BATCH_SECONDS: "0",
    UPGRADE_SECONDS: "0.1",
  };
  const command = async (...args) => equal((await chirograph(args, { env, cwd: out })).status, 0, args[0]);
  const service = spawnService(["serve"], env);
  const mining = setInterval(sandbox.mine, 200);
  try {
    const server = await service.ready;
    keyHost.routes.set("records.example", forwardTo(Number(new URL(server).port)));
    const open = async (domain, pem, folder) => {
      const decide = ({ price }) => Number(price.amount) >= 10 || "Too little.";
      const party = await openParty(
        { domain, signer: signerFromPem(pem), folder, server, recorder: "records.example", decide },
        { environment, ca: keyHost.certificate, resolve: async () => [] },
      );
      keyHost.routes.set(domain, forwardTo(await party.listen(0)));
      return party;
    };
    const pem = generatePrivateKey();
    writeFileSync(join(out, "buyer.pem"), pem);
    const buyer = await open("buyer.example", pem, join(out, "evidence"));
    const seller = await open("seller.example", generatePrivateKey(), join(scratch, "seller"));

    const order = (id, amount) => ({ id, to: seller.domain, role: "payer", terms: { ...TERMS, amount } });
    await buyer.propose({ ...order("poster", "10.00"), disclosure: "Delivery in a week." });
    await buyer.propose({ amends: "poster", terms: { ...TERMS, amount: "12.00" } }, { until: "anchored" });
    await buyer.state("poster", { type: "paid", payment: { protocol: "sepa", reference: "TRANSFER-1" } });
    await buyer.propose(order("flyer", "1.00")).catch((error) => equal(error.code, "declined"));
    writeFileSync(join(out, "poster.deal.json"), (await buyer.exportDeal("poster")).text);
    const deals = await buyer.deals();
    await Promise.all([buyer.close(), seller.close()]);

    // The erasure is newer than the backup, so only the journal knows of it.
    const { get, post } = callsTo(server);
    const record = await sampleAgreement(sandbox.agent("alder.example"), sandbox.agent("birch.example"));
    const erased = (await post(record)).json.canonical_sha256;
    await command("backup", "log.backup");
    await command("erase", erased, "--reason", "Order 7", "--yes");
    for (const name of ["log-key.pem", "journal.jsonl"])
      cpSync(join(env.DATA_DIR, name), join(out, "data", name));
    const issued = {
      log_key: (await get("/agreement")).json.log_key,
      erased,
      deals: deals.map(({ id, state, price, address }) => ({ id, state, price, address })),
    };
    writeFileSync(join(out, "issued.json"), `${JSON.stringify(issued, null, 2)}\n`);
  } finally {
    clearInterval(mining);
    await service.stop();
    await sandbox.close();
    removeFolder(scratch);
  }
}
