// npm run release-samples: keeps what this version stores and issues, for every later one to open.
import { equal } from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { sha256Hex } from "../../src/core/base/platform.js";
import { V1 } from "../../src/core/records/agreement/canonical.js";
import { ChirographClient } from "../../src/index.js";
import { sampleAgreement, sampleReceipt } from "../../src/sandbox/samples.js";
import { startSandbox } from "../../src/sandbox/sandbox.js";
import { COMMAND_FILE, spawnService } from "../../src/sandbox/service-process.js";
import { chirograph, run } from "./command.js";
import { writeDealSample } from "./deal-sample.js";
import { writeEmbeddedSample } from "./embedded-sample.js";
import { ROOT } from "./examples.js";
import { requireProgram } from "./programs.js";
import { newDatabase, newFolder, query, removeFolder, startPostgres, startRedis } from "./servers.js";
import { until } from "./waiting.js";

const out = join(ROOT, "test/released", JSON.parse(readFileSync(`${ROOT}package.json`, "utf8")).version);
// Fails if this version has samples already: they are never made twice.
mkdirSync(out);

const scratch = newFolder();
const [sandbox, postgres, redis] = await Promise.all([startSandbox(scratch), startPostgres(), startRedis()]);
const environment = {
  ...sandbox.environment,
  DATABASE_URL: await newDatabase(postgres.url),
  REDIS_URL: redis.url,
  DATA_DIR: join(out, "data"),
  LOG_ORIGIN: "records.example/samples",
  BATCH_SECONDS: "0",
  UPGRADE_SECONDS: "0.1",
};
const [buyer, seller] = [sandbox.agent("buyer.example"), sandbox.agent("seller.example")];

async function command(...args) {
  const { status, stderr } = await chirograph(args, { cwd: out });
  equal(status, 0, stderr);
}

async function serving(args, work) {
  const service = spawnService(args, environment);
  return service.ready.then(work).finally(() => service.stop());
}

/** One receipt at two lengths, with a change of key between them. */
async function receiptVersions() {
  const description = join(scratch, "commitment.json");
  const { origin, keyUrl } = sandbox.merchant("shop.example");
  writeFileSync(description, JSON.stringify(sampleReceipt({ origin }, "2199-01-01T00:00:00Z")));
  await command("receipt", "keygen");
  await command("receipt", "issue", description, "--out", "receipt.json");
  const first = readFileSync(join(out, "receipt.json"), "utf8");
  await command("receipt", "rotate");
  await command("receipt", "append", "receipt.json", "charged");
  const keys = readFileSync(join(out, "issuer/public/.well-known/symbolon.json"), "utf8");
  sandbox.keyHost.publish(keyUrl, JSON.parse(keys));
  return [first, readFileSync(join(out, "receipt.json"), "utf8")];
}

async function fileAndAnchor(url) {
  const client = new ChirographClient(url);
  const [inquired, charged] = await receiptVersions();
  const records = {
    "public-v1.1": await sampleAgreement(buyer, seller, { publication: "public" }),
    "private-v1.1": await sampleAgreement(buyer, seller, { publication: "private" }),
    "unlisted-v1": await sampleAgreement(buyer, seller, { schema: V1 }),
    "receipt-inquired": inquired,
    "receipt-charged": charged,
  };
  const bundles = {};
  for (const [name, record] of Object.entries(records)) {
    const address = (await client.submit(record)).canonical_sha256;
    const { bitcoin } = await client.waitForProof(address, { until: "anchored", onStatus: sandbox.mine });
    await until(async () => {
      sandbox.mine();
      return (
        (await query(environment.DATABASE_URL, "select from branches where header is null")).length === 0
      );
    });
    writeFileSync(join(out, `${name}.bundle.json`), await client.fetchBundle(address, record));
    bundles[`${name}.bundle.json`] = { height: bitcoin.height, hash: bitcoin.hash };
  }
  await command("audit", url, "--state", "audit-state.json");
  return { log_key: (await client.describe()).log_key, bundles };
}

async function leaveUnfinished(url) {
  const client = new ChirographClient(url, { patienceSeconds: 0 });
  const away = sandbox.agent("away.example");
  sandbox.keyHost.down.add(away.domain);
  const submit = async (payee) => (await client.submit(await sampleAgreement(buyer, payee))).canonical_sha256;
  return { unsealed: await submit(seller), parked: await submit(away) };
}

async function dump() {
  const program = join(dirname(realpathSync(requireProgram("initdb"))), "pg_dump");
  const { status, stdout } = await run(program, ["--inserts", "--no-owner", environment.DATABASE_URL]);
  equal(status, 0);
  // Without psql's own commands, a driver can load it.
  return stdout.replace(/^(\\|--).*\n/gm, "").replace(/\n{2,}/g, "\n");
}

try {
  const issued = await serving(["serve"], fileAndAnchor);
  const unfinished = await serving(["serve", "--no-workers"], leaveUnfinished);
  writeFileSync(join(out, "database.sql"), await dump());
  await writeEmbeddedSample(COMMAND_FILE, out);
  await writeDealSample(join(out, "deal"));
  const embedded = await PGlite.create();
  const manifest = {
    note: "Samples for tests. The keys protect nothing, and the chain is simulated.",
    ...issued,
    ...unfinished,
    migrations: Object.fromEntries(
      readdirSync(`${ROOT}sql`).map((name) => [name, sha256Hex(readFileSync(`${ROOT}sql/${name}`))]),
    ),
    embedded_folder_version: (await embedded.query("select trim(pg_read_file('PG_VERSION'), e'\\n') as it"))
      .rows[0].it,
  };
  await embedded.close();
  writeFileSync(join(out, "manifest.json"), `${JSON.stringify(manifest, null, 2)}\n`);
} finally {
  await Promise.all([sandbox.close(), postgres.close(), redis.close()]);
  removeFolder(scratch);
}
