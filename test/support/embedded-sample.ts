// A DATA_DIR exactly as a release left it, with what that release issued from it.
import { equal } from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { sampleAgreement } from "../../src/sandbox/samples.js";
import { startSandbox } from "../../src/sandbox/sandbox.js";
import { run } from "./command.js";
import { callsTo } from "./http.js";
import { freePort, newFolder, removeFolder } from "./servers.js";
import { until } from "./waiting.js";

const ARCHIVE = "embedded.tar.br";

/** Leaves `data/`, `audit-state.json` and `issued.json` in `folder`, and returns what the last one holds. */
export function unpackEmbeddedSample(samples, folder) {
  execFileSync("tar", ["-x", "--no-same-owner", "-C", folder], {
    input: brotliDecompressSync(readFileSync(join(samples, ARCHIVE))),
  });
  return JSON.parse(readFileSync(join(folder, "issued.json"), "utf8"));
}

/** `commandFile` is the release's own built command. */
export async function writeEmbeddedSample(commandFile, samples) {
  const [scratch, port] = [newFolder(), await freePort()];
  const [folder, url] = [join(scratch, "sample"), `http://127.0.0.1:${port}`];
  mkdirSync(folder);
  const sandbox = await startSandbox(scratch);
  const [buyer, seller] = [sandbox.agent("buyer.example"), sandbox.agent("seller.example")];
  const { get, post } = callsTo(url);
  const env = {
    ...sandbox.environment,
    PORT: String(port),
    LOG_ORIGIN: "records.example/embedded",
    BATCH_SECONDS: "0",
    UPGRADE_SECONDS: "0.1",
  };

  async function serving(flags, signal, work) {
    const child = spawn(process.execPath, [commandFile, "serve", ...flags], {
      env,
      cwd: folder,
      stdio: "ignore",
    });
    await until(() => get("/healthz"));
    return work().finally(() => child.kill(signal) && once(child, "close"));
  }
  const file = async (payee, changes) =>
    (await post(await sampleAgreement(buyer, payee, changes))).json.canonical_sha256;

  try {
    const bundles = await serving([], "SIGTERM", async () => {
      const addresses = [];
      for (const publication of ["public", "public", undefined])
        addresses.push(await file(seller, { publication }));
      const issued = {};
      for (const address of addresses) {
        await until(async () => {
          sandbox.mine();
          const { calendars } = (await get(`/agreement/${address}`)).json;
          return calendars.length === 2 && calendars.every(({ state }) => state === "anchored");
        });
        issued[address] = (await get(`/agreement/${address}.bundle.json`)).json;
      }
      const audit = [commandFile, "audit", url, "--state", "audit-state.json"];
      equal((await run(process.execPath, audit, { cwd: folder, env: {} })).status, 0);
      return issued;
    });
    // Killed, so that the last filing is only in the write-ahead log.
    const unsealed = await serving(["--no-workers"], "SIGKILL", () => file(seller));
    writeFileSync(join(folder, "issued.json"), JSON.stringify({ bundles, unsealed }));

    const tar = execFileSync("tar", ["-c", "--sort=name", "--owner=0", "--group=0", "-C", folder, "."], {
      maxBuffer: 2 ** 28,
    });
    const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 10 };
    writeFileSync(join(samples, ARCHIVE), brotliCompressSync(tar, { params }));
  } finally {
    await sandbox.close();
    removeFolder(scratch);
  }
}
