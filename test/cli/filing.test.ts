import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { V1 } from "../../src/core/records/agreement/canonical.js";
import { appendEvent, issueReceipt, keyDocument } from "../../src/index.js";
import { sampleAgreement, sampleReceipt } from "../../src/sandbox/samples.js";
import { Tokens } from "../../src/server/store/tokens.js";
import { serverForTest, silentServerForTest } from "../support/loopback.js";
import { proxyForTest } from "../support/proxy.js";
import { startWorld, worldForTest } from "../support/world.js";
import { desk as deskWith, saying } from "./desk.js";

let world;
beforeAll(async () => {
  world = await startWorld();
});
afterAll(() => world.close());

const desk = (files) => deskWith({ ...world.sandbox.environment, CHIROGRAPH_URL: world.url }, files);

test("submit attaches only pinned files, and fetch saves them, also for a private record", async () => {
  const text = await world.agreement({ publication: "private" });
  const { run, said, read } = desk({
    "r.json": text,
    a: "conduct of buyer.example",
    b: "conduct of seller.example",
    c: "other",
  });
  expect(await said("submit r.json --attach a --attach c")).toEqual(
    saying(2, "c: The record does not pin this file"),
  );
  expect(await said("status r.json")).toEqual(saying(1, "has no record"));

  const { saved } = (await run("submit r.json --attach a --out kept --json")).json;
  expect(Object.keys(JSON.parse(read(saved.files.bundle)).pinned)).toEqual([sha256Hex(read("a"))]);
  expect(await said("submit r.json --attach b")).toEqual(
    saying(0, /already on file.*(conduct_record, held.*){2}/s),
  );
  const { pinned } = (await run(`fetch ${saved.files.bundle} --out again --json`)).json;
  expect(pinned.flatMap(({ file }) => (file ? read(file) : [])).sort()).toEqual([read("a"), read("b")]);
});

test("submit prints a subscription's secret, or says that it could not subscribe", async () => {
  const { said } = desk({ "r.json": await world.agreement() });
  expect(await said("submit r.json --subscribe https://buyer.example/hook")).toEqual(
    saying(0, /secret +whsec_/),
  );
  expect(await said("submit r.json --subscribe https://stranger.example/hook")).toEqual(
    saying(2, /pending_anchor.*could not subscribe/s),
  );
});

test("status takes an address as people paste it", async () => {
  const address = await world.file(await world.agreement());
  const { run, said } = desk();
  for (const [pasted, env] of [
    [` "sha256:${address.toUpperCase()}" `],
    [`${address}  agreement.json`],
    [`${world.url}/receipt/${address}.bundle.json?pinned=1`, { CHIROGRAPH_URL: world.sandbox.chain.url }],
  ])
    expect((await run(["status", pasted, "--json"], env)).json.canonical_sha256).toBe(address);
  expect(await said(`status 0x${address.slice(1)}`)).toEqual(saying(2, "63 hex digits"));
});

test("status exits 1 on a receipt that another version contradicts, and names that version", async () => {
  const merchant = world.sandbox.merchant("shop.example");
  const issued = await issueReceipt(sampleReceipt(merchant), merchant);
  const versions = await Promise.all(
    [1, 2].map((n) => appendEvent(issued, { type: "commitment.charged", detail: { n } }, merchant)),
  );
  const [one, other] = await Promise.all(
    versions.map(async (text) => (await world.post(text, "/receipt")).json.canonical_sha256),
  );
  const { said } = desk({ "issued.json": issued });
  expect(await said(`status ${one}`)).toEqual(saying(1, `CONFLICTS with +${other}`));
  expect(await said(`status ${other} --json`)).toEqual(saying(1, one));
  await said("submit issued.json");
  expect(await said("status issued.json")).toEqual(saying(0, "superseded by"));
});

test("--timeout ends a request to a server that stays silent", async () => {
  const { port } = await silentServerForTest();
  const { said } = desk({ "r.json": await world.agreement() });
  expect(await said(`submit r.json --wait --timeout 1 --server https://127.0.0.1:${port}`)).toEqual(
    saying(2, "no proof within 1 seconds"),
  );
});

test("no message shows the password in a server's URL", async () => {
  const { said } = desk();
  const dropping = await serverForTest(({ socket }) => socket.destroy());
  for (const url of [world.url, dropping, "ftp://127.0.0.1"]) {
    const [, output] = await said(
      `status ${"0".repeat(64)} --json --server ${url.replace("//", "//me:hunter2@")}`,
    );
    expect([output.includes("127.0.0.1"), output.includes("hunter2")]).toEqual([true, false]);
  }
});

test("a compressed key document is read, a web page is called one, and both can come through a proxy", async () => {
  const { keyHost } = world.sandbox;
  const agent = world.sandbox.agent("zipped.example");
  const text = await sampleAgreement(world.buyer, agent, { schema: V1 });
  const { spawn } = desk({ "r.json": text });
  const proxy = await proxyForTest({ "buyer.example": keyHost.port, "zipped.example": keyHost.port });
  const verify = () =>
    spawn("verify r.json --online", { env: { KEY_CONNECT_TO: "", https_proxy: proxy.url } }).then(
      ({ status, stdout, stderr }) => [status, stdout + stderr],
    );

  keyHost.publish(agent.keyUrl, "\n<!DOCTYPE html><title>Sign in</title>");
  expect(await verify()).toEqual(saying(2, "served a web page, not a key document"));
  keyHost.routes.set(agent.keyUrl, (_, response) =>
    response
      .setHeader("content-encoding", "gzip")
      .end(gzipSync(JSON.stringify(keyDocument(agent.signer.publicKey)))),
  );
  expect([await verify(), proxy.asked.length]).toEqual([saying(0, "accepted"), 4]);
  await world.file(text);
});

test("an erased record is reported with its date and reason, however it is asked for", async () => {
  const text = await world.agreement();
  const address = await world.file(text);
  await world.anchored(address);
  const { run, said, spawn } = desk({ "r.json": text });
  await spawn(["erase", address, "--reason", "Court order 12", "--yes"], { env: world.environment });
  for (const command of ["status", "fetch", "submit"])
    expect(await said(`${command} r.json`)).toEqual(
      saying(1, /erased: .* at 20\d\d-.*\nreason +Court order 12/),
    );
  expect((await run(`status ${address} --json`)).json).toMatchObject({
    error: "erased",
    reason: "Court order 12",
  });
});

test("CHIROGRAPH_TOKEN lets a customer file and attach, and its absence is named", async () => {
  const closed = await worldForTest({ env: { REQUIRE_TOKEN: "1" } });
  const { said } = desk({ "r.json": await closed.agreement(), a: "conduct of buyer.example" });
  const token = await new Tokens(closed.sql).add("acme", null);
  const submit = (CHIROGRAPH_TOKEN) =>
    said("submit r.json --attach a", { CHIROGRAPH_URL: closed.url, CHIROGRAPH_TOKEN });
  expect([await submit(""), await submit(token)]).toEqual([
    saying(2, "Set CHIROGRAPH_TOKEN"),
    saying(0, "conduct_record, held"),
  ]);
});
