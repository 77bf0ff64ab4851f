import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { watchDomain } from "../../src/auditor/watch.js";
import { EXIT } from "../../src/cli/output.js";
import { sampleAgreement } from "../../src/sandbox/samples.js";
import { COMMAND_FILE } from "../../src/sandbox/service-process.js";
import { desk } from "../cli/desk.js";
import { passTime } from "../support/clock.js";
import { call } from "../support/http.js";
import { SHORT_LIVED } from "../support/long-running.js";
import { serverForTest } from "../support/loopback.js";
import { recordMaker } from "../support/records.js";
import { logFiles, newLogKey } from "../support/static-log.js";
import { until } from "../support/waiting.js";
import { witnessesForTest } from "../support/witnesses.js";
import { folderForTest, worldForTest } from "../support/world.js";

const PUBLIC = { publication: "public" };

/** Watches through a relay, in which `tamper` may change any answer. */
async function watching(options) {
  const world = await worldForTest(options);
  const out = folderForTest();
  const relay = { tamper: undefined };
  const url = await serverForTest(async ({ url: path }, response) => {
    const { status, bytes } = await call(world.url + path);
    response.writeHead(status).end((await relay.tamper?.(path, bytes)) ?? bytes);
  });
  const args = ["watch", url, "--domain", "https://Buyer.example/", "--out", out];
  const run = () => desk(world.sandbox.environment).run(args);
  const look = (trust) =>
    watchDomain(url, {
      domain: "https://Buyer.example/",
      folder: out,
      environment: world.sandbox.environment,
      ...trust,
    });
  const stages = async (trust) => {
    const { result, records } = await look(trust);
    return [
      EXIT[result],
      ...records.map((record) => `${record.new ? "new " : ""}${record.stage} ${record.canonical_sha256}`),
    ];
  };
  return { world, out, relay, args, run, look, stages };
}

test("each public agreement of the domain is reported once, and again when its bundle is complete", async () => {
  const { world, out, run, stages } = await watching({ workers: false });
  const address = await world.file(await world.agreement(PUBLIC));
  await world.file(await world.agreement());
  await world.file(await sampleAgreement(world.sandbox.agent("other.example"), world.seller, PUBLIC));
  await world.work("seal", "stamp");
  expect(await stages({ logKey: world.logKey })).toEqual([0, `new pending ${address}`]);
  const quiet = await run();
  expect([quiet.status, quiet.stdout]).toEqual([
    0,
    expect.stringMatching(/^buyer.example: 0 new.*extends.*Unlisted/s),
  ]);

  world.sandbox.mine();
  await world.hurry();
  await world.work("upgrade");
  world.sandbox.chain.fault = "down";
  expect(await stages()).toEqual([2, `unchecked ${address}`]);
  world.sandbox.chain.fault = undefined;
  expect([await stages(), await stages()]).toEqual([[0, `verified ${address}`], [0]]);
  const verified = await desk(world.sandbox.environment).spawn([
    "verify",
    out,
    "--log-key",
    world.logKey,
    "--online",
    "--json",
  ]);
  expect([verified.status, verified.json.canonical_sha256]).toEqual([0, address]);
});

test("with a policy, an anchored record is verified only once the quorum has cosigned it", async () => {
  const { witnesses, env } = await witnessesForTest();
  const { world, relay, stages } = await watching({ workers: false, env });
  const trust = { logKey: world.logKey, policy: readFileSync(env.WITNESS_POLICY_FILE) };
  await world.work("witness");
  const address = await world.file(await world.agreement(PUBLIC));
  await world.anchorAll();
  witnesses[1].fault = witnesses[2].fault = "fail";
  await passTime(world, 60);
  await world.work("witness");
  expect(await stages(trust)).toEqual([2, `new pending ${address}`]);

  witnesses[1].fault = undefined;
  await passTime(world, 600);
  await world.work("witness");
  // The log's own cosignatures do not stand in for those that the saved bundle must hold.
  relay.tamper = (path, bytes) =>
    path.includes(".bundle") ? JSON.stringify({ ...JSON.parse(bytes), witnessed: undefined }) : bytes;
  expect(await stages(trust)).toEqual([0]);
  relay.tamper = undefined;
  expect(await stages(trust)).toEqual([0, `verified ${address}`]);
});

test("a listing of several pages is read to its end, and then only as far as what is known", async () => {
  const { world, relay, stages } = await watching({ workers: false });
  const make = recordMaker(world.buyer, world.seller, PUBLIC);
  await Promise.all(Array.from({ length: 101 }, () => world.file(make())));
  await world.work("seal");
  expect(new Set(await stages()).size).toBe(1 + 101);
  const address = await world.file(make());
  await world.work("seal");
  let pages = 0;
  relay.tamper = (path) => void (path.startsWith("/agreements") && pages++);
  expect([await stages(), pages]).toEqual([[0, `new pending ${address}`], 2]);
});

test("an altered bundle fails and replaces nothing, and so does a rewritten log", async () => {
  const { world, out, relay, look, stages } = await watching({ workers: false });
  const address = await world.file(await world.agreement(PUBLIC));
  await world.work("seal");
  await look();
  const saved = () => readFileSync(join(out, `${address}.bundle.json`), "utf8");
  const sound = saved();
  relay.tamper = (path, bytes) =>
    path.includes(".bundle") ? `${bytes}`.replace("40-page", "4-page") : bytes;
  expect([await stages(), await stages(), saved()]).toEqual([
    [1, `failed ${address}`],
    [1, `failed ${address}`],
    sound,
  ]);
  expect(readdirSync(out)).toContain(`${address}.bundle.json.failed`);

  const key = newLogKey(world.logKey.split("+")[0]);
  const fork = await logFiles(key, 2);
  relay.tamper = (path) => fork[path.slice("/log/".length)];
  await world.file(await world.agreement());
  await world.work("seal");
  await expect(look()).rejects.toThrow("Confirm the new key");
  await expect(look({ logKey: key.text })).rejects.toMatchObject({ code: "log_fault" });
});

test("another party's agreement in the domain's listing fails", async () => {
  const { world, relay, stages } = await watching({ workers: false });
  const address = await world.file(
    await sampleAgreement(world.sandbox.agent("other.example"), world.seller, PUBLIC),
  );
  await world.work("seal");
  relay.tamper = async (path) =>
    path.startsWith("/agreements") ? (await world.get(path.replace("buyer", "other"))).bytes : undefined;
  expect(await stages()).toEqual([1, `new failed ${address}`]);
});

test("a follower leaves a stuck record alone while the Bitcoin source has asked for a pause", async () => {
  const { world, relay, stages } = await watching({ workers: false });
  const address = await world.file(await world.agreement(PUBLIC));
  await world.anchorAll();
  const busy = await serverForTest(
    (_, response) => void response.writeHead(429, { "retry-after": "3600" }).end(),
  );
  const options = {
    onlyChanges: true,
    environment: { ...world.sandbox.environment, BITCOIN_ESPLORA_URL: busy },
  };
  expect(await stages(options)).toEqual([2, `new unchecked ${address}`]);
  let downloads = 0;
  relay.tamper = (path) => void (path.includes(".bundle") && downloads++);
  expect([await stages(options), downloads]).toEqual([[2], 0]);
});

test("--follow reports what is filed later, and stops on a signal", async () => {
  const { world, args } = await watching({ workers: false });
  const child = spawn(
    process.execPath,
    [...SHORT_LIVED, COMMAND_FILE, ...args, "--follow", "--interval", "1"],
    {
      env: world.sandbox.environment,
    },
  );
  onTestFinished(() => void child.kill("SIGKILL"));
  let said = "";
  child.stdout.on("data", (chunk) => {
    said += chunk;
  });
  await until(() => said.includes("cannot be seen"));
  const address = await world.file(await world.agreement(PUBLIC));
  await world.anchorAll();
  await until(() => said.includes(`verified  ${address}`));
  child.kill("SIGTERM");
  expect(await once(child, "close")).toEqual([0, null]);
});
