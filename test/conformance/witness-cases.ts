// Checkpoints that public witnesses cosigned, and the service against a witness that this project did not write.
import { deepStrictEqual, equal, match, notEqual } from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { isSignedBy, logKeyOf, parseCheckpoint, parseLogKey } from "../../src/core/log/checkpoint.js";
import { judgeCosignatures } from "../../src/core/log/cosignature.js";
import { parsePolicy } from "../../src/core/log/policy.js";
import { generatePrivateKey, signerFromPem, verifyBundle } from "../../src/index.js";
import { serveOnLoopback } from "../../src/sandbox/loopback.js";
import { sampleAgreement } from "../../src/sandbox/samples.js";
import { startSandbox } from "../../src/sandbox/sandbox.js";
import { spawnService } from "../../src/sandbox/service-process.js";
import { openDatabase } from "../../src/server/store/open.js";
import { chirograph } from "../support/command.js";
import { callsTo } from "../support/http.js";
import { newFolder, removeFolder } from "../support/servers.js";
import { until } from "../support/waiting.js";

export function cosignedCheckpointCases(data) {
  const textOf = (name) => data.bytes("witness-real", name).toString();
  return data
    .json("witness-real", "manifest.json")
    .checkpoints.flatMap(({ file, log_key, size, lines, quorum_met }) =>
      Object.entries(quorum_met).map(([policyFile, isMet]) => [
        `${file} under ${policyFile}`,
        async () => {
          const [text, policy] = [textOf(file), parsePolicy(textOf(policyFile))];
          const judge = async (note) => {
            const checkpoint = parseCheckpoint(note);
            const { cosigned, wrong, isQuorumMet } = await judgeCosignatures(checkpoint, policy);
            const times = cosigned.map(
              ({ witness, time }) => `${witness.key.name} ${Date.parse(time) / 1000}`,
            );
            return [
              await isSignedBy(checkpoint, parseLogKey(log_key)),
              times.sort(),
              wrong.length,
              isQuorumMet,
            ];
          };
          const times = lines
            .filter(({ is }) => is === "cosignature")
            .map(({ name, time }) => `${name} ${time}`);
          const [body, signatures] = text.split("\n\n");
          const reversed = `${body}\n\n${signatures.trimEnd().split("\n").reverse().join("\n")}\n`;
          for (const note of [text, reversed])
            deepStrictEqual(await judge(note), [true, times.sort(), 0, isMet]);

          const otherRoot = text.replace(body.split("\n")[2], Buffer.alloc(32).toString("base64"));
          for (const note of [text.replace(`\n${size}\n`, `\n${size + 1}\n`), otherRoot])
            deepStrictEqual(await judge(note), [false, [], times.length, false]);
          equal(parseCheckpoint(text).signatures.length, lines.length);
        },
      ]),
    );
}

const ORIGIN = "records.example/conformance";

async function startRealWitness(script, folder, logKey) {
  const { port, close } = await serveOnLoopback(createServer(), () => {});
  await close();
  const child = spawn("bash", [script, folder, String(port), ORIGIN, logKey], {
    stdio: ["ignore", "pipe", "pipe"],
  });
  const complaints = [];
  child.stderr.on("data", (chunk) => complaints.push(chunk));
  const closed = once(child, "close");
  const { value: key } = await createInterface({ input: child.stdout })[Symbol.asyncIterator]().next();
  if (!key)
    await closed.then(() => Promise.reject(new Error(`The witness did not start: ${complaints.join("")}`)));
  const control = [join(folder, "bin/witnessctl"), ["-db", join(folder, "witness.db"), "-origin", ORIGIN]];
  return {
    key,
    url: `http://127.0.0.1:${port}`,
    control: (action, text) =>
      execFileSync(control[0], [action, ...control[1], "-key", text], { stdio: "pipe" }),
    async close() {
      child.kill("SIGTERM");
      await closed;
    },
  };
}

/** The cases run in order, on one witness. */
export async function realWitnessCases(data) {
  const folder = newFolder();
  const pem = generatePrivateKey();
  const logKey = logKeyOf(ORIGIN, signerFromPem(pem).publicKey).text;
  const witness = await startRealWitness(
    join(data.folder, "real-witness.sh"),
    join(folder, "witness"),
    logKey,
  );
  const sandbox = await startSandbox(folder);
  const agents = [sandbox.agent("buyer.example"), sandbox.agent("seller.example")];
  const policy = `log ${logKey}\nwitness lite ${witness.key} ${witness.url}\nquorum lite\n`;
  const policyFile = join(folder, "witness.policy");
  writeFileSync(policyFile, policy);
  const running = [];
  // Copied for each log, since a first start takes seconds.
  const template = join(folder, "template");
  await (await openDatabase({ databaseUrl: undefined, dataDir: template })).close();

  /** Each has its own folder and its own copy of the key, as a thief's would. */
  async function startLog(name, WITNESS_POLICY_FILE = policyFile) {
    const LOG_KEY_FILE = join(folder, `${name}.pem`);
    writeFileSync(LOG_KEY_FILE, pem);
    const isNew = !existsSync(join(folder, name));
    if (isNew) cpSync(template, join(folder, name), { recursive: true });
    const own = { DATA_DIR: join(folder, name), LOG_KEY_FILE, LOG_ORIGIN: ORIGIN, WITNESS_POLICY_FILE };
    const env = { ...sandbox.environment, ...own, RETRY_SECONDS: "0.2" };
    if (isNew) equal((await chirograph(["log", "init", "--yes"], { env })).status, 0);
    const service = spawnService(["serve"], env);
    running.push(service);
    const url = await service.ready;
    const { get, post } = callsTo(url);
    /** Files a record, and waits for a bundle of it that has this member. */
    async function bundleWith(member) {
      const { canonical_sha256: address } = (await post(await sampleAgreement(...agents))).json;
      return until(async () => {
        const { json } = await get(`/agreement/${address}.bundle.json`);
        return json[member] && json;
      });
    }
    const says = (text) => until(() => service.output.some((line) => line.includes(text)), text);
    return { env, url, get, bundleWith, says, stop: service.stop };
  }
  const logCheck = async (bundle, options) =>
    (await verifyBundle(JSON.stringify(bundle), { policy, ...options })).checks.log;
  const honest = await startLog("honest");
  let genuine;

  const cases = {
    async "it cosigns the log as it grows, and the bundles pass the policy"() {
      for (let i = 0; i < 3; i++) {
        genuine = await honest.bundleWith("witnessed");
        equal((await logCheck(genuine)).result, "ok");
      }
      equal((await chirograph(["audit", honest.url, "--policy", policyFile])).status, 0);
    },

    async "a copy of the log with an empty database is halted before it seals"() {
      const empty = await startLog("empty");
      await empty.says("sealing is halted");
      match((await empty.get("/readyz")).json.why, /lite has seen 3/);
      await empty.stop();
    },

    async "it refuses a fork, which is then halted, and whose bundle passes no policy"() {
      const unwitnessed = await startLog("fork", "");
      for (let i = 0; i < 3; i++) await unwitnessed.bundleWith("log");
      const bundle = await unwitnessed.bundleWith("log");
      await unwitnessed.stop();
      const fork = await startLog("fork");
      await fork.says("sealing is halted");
      match((await fork.get("/readyz")).json.why, /lite has cosigned another history/);
      await until(async () => /witness_lag_entries\S+ 4\n/.test((await fork.get("/metrics")).text));
      deepStrictEqual([bundle.witnessed, (await fork.get("/log/witnessed")).status], [undefined, 404]);
      equal((await verifyBundle(JSON.stringify(bundle), { logKey })).checks.log.result, "ok");
      equal((await logCheck(bundle)).result, "unchecked");

      const cosignature = parseCheckpoint(genuine.witnessed.checkpoint).signatures[1].text;
      for (const checkpoint of [genuine.witnessed.checkpoint, bundle.log.checkpoint + cosignature])
        equal((await logCheck({ ...bundle, witnessed: { ...bundle.log, checkpoint } })).result, "failed");
      notEqual((await chirograph(["audit", fork.url, "--policy", policyFile])).status, 0);
      await fork.stop();
    },

    async "it cosigns under a new key once that is enrolled"() {
      const { log_key: newKey } = (
        await chirograph(["log", "rotate", "--yes", "--json"], { env: honest.env })
      ).json;
      const witnessed = honest.bundleWith("witnessed");
      await honest.says("has not enrolled this log's current key");
      witness.control("add-key", newKey);
      witness.control("del-key", logKey);
      equal((await logCheck(await witnessed, { logKey: newKey })).result, "ok");
    },
  };
  return Object.assign(Object.entries(cases), {
    async close() {
      await Promise.all(running.map((service) => service.stop()));
      await Promise.all([witness.close(), sandbox.close()]);
      removeFolder(folder);
    },
  });
}
