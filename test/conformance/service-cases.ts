// The real records and proofs, through the built command and the running service.
import { deepStrictEqual, equal } from "node:assert/strict";
import { createServer } from "node:http";
import { join } from "node:path";
import { ChirographClient } from "../../src/client/client.js";
import { keyDocument } from "../../src/core/records/agreement/key-set.js";
import { serveOnLoopback } from "../../src/sandbox/loopback.js";
import { startSandbox } from "../../src/sandbox/sandbox.js";
import { spawnService } from "../../src/sandbox/service-process.js";
import { verifyBundle } from "../../src/verify/verify.js";
import { chirograph } from "../support/command.js";
import { callsTo } from "../support/http.js";
import { newFolder, removeFolder, startPostgres, startRedis } from "../support/servers.js";

export async function realProofsVerify(data) {
  const { hash, header } = data.json("ots-real", "manifest.json").blocks[358391];
  const answers = { "/block-height/358391": hash, [`/block/${hash}/header`]: header };
  const esplora = await serveOnLoopback(createServer(), ({ url }, response) =>
    response.writeHead(answers[url] ? 200 : 404).end(answers[url]),
  );
  const verify = (name) =>
    chirograph(["ots", "verify", "--json", join(data.folder, "ots-real", "client", name)], {
      env: { BITCOIN_ESPLORA_URL: `http://127.0.0.1:${esplora.port}` },
    });
  const [good, bad] = await Promise.all([verify("hello-world.txt.ots"), verify("bad-stamp.txt.ots")]).finally(
    esplora.close,
  );
  deepStrictEqual([good.status, good.json.block?.hash, good.json.block?.network], [0, hash, "mainnet"]);
  deepStrictEqual([bad.status, bad.json.checks.time.result], [1, "failed"]);
}

export async function realRecordIsAnchored(data, backend) {
  const record = data.bytes("agreements-real", "488cfa9a-both-signed.json");
  const { parties } = JSON.parse(record.toString());
  const folder = newFolder();
  const sandbox = await startSandbox(folder);
  for (const party of parties)
    sandbox.keyHost.publish(party.key_url, keyDocument(party.public_key_ed25519_b64));
  const servers = backend === "embedded" ? [] : await Promise.all([startPostgres(), startRedis()]);
  const environment = {
    ...sandbox.environment,
    KEY_CONNECT_TO: parties
      .map(({ key_url }) => `${new URL(key_url).host}=127.0.0.1:${sandbox.keyHost.port}`)
      .join(),
    DATA_DIR: folder,
    DATABASE_URL: servers[0]?.url ?? "",
    REDIS_URL: servers[1]?.url ?? "",
    UPGRADE_SECONDS: "0.2",
  };
  const commands = backend === "embedded" ? [["serve"]] : [["serve", "--no-workers"], ["worker"]];
  const processes = commands.map((args) => spawnService(args, environment));
  try {
    const [url] = await Promise.all(processes.map(({ ready }) => ready));
    const { status, json } = await callsTo(url).post(record);
    equal(status, 201);
    const client = new ChirographClient(url, { signal: AbortSignal.timeout(60_000) });
    const { bitcoin } = await client.waitForProof(json.canonical_sha256, {
      until: "anchored",
      onStatus: sandbox.mine,
    });
    const block = { height: bitcoin.height, hash: sandbox.chain.headers.get(bitcoin.height).hash };
    const report = await verifyBundle(await client.fetchBundle(json.canonical_sha256), {
      logKey: (await client.describe()).log_key,
      block,
    });
    equal(report.verdict, "ok");
  } finally {
    await Promise.all(processes.map((each) => each.stop()));
    await Promise.all([sandbox, ...servers].map((each) => each.close()));
    removeFolder(folder);
  }
}
