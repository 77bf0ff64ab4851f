import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { pendingClaimsOf } from "../../src/core/ots/timestamp.js";
import { Allowance, headerSource, needsRest, tipHeight, tryBitcoinSource } from "../../src/net/bitcoin.js";
import { submitDigest } from "../../src/net/calendars.js";
import { readNetworkSettings } from "../../src/net/settings.js";
import { upgradeBranch } from "../../src/net/upgrade.js";
import { SandboxCalendar } from "../../src/sandbox/calendar.js";
import { SimulatedChain } from "../../src/sandbox/chain.js";
import { serverForTest } from "../support/loopback.js";
import { folderForTest, worldForTest } from "../support/world.js";

async function chainForTest(rpcLogin) {
  const chain = Object.assign(await SimulatedChain.start(), { rpcLogin });
  onTestFinished(chain.close);
  chain.mine([]);
  return chain;
}
const sourceOf = (environment) => readNetworkSettings({ BITCOIN_NETWORK: "regtest", ...environment }).bitcoin;
const nodeAt = ({ url }, login) => sourceOf({ BITCOIN_RPC_URL: url.replace("//", `//${login}@`) });

test.each([
  ["100%", "100%"],
  ["a/b+c=", "a/b+c="],
  ["8332/x", "8332/x"],
  ["a/b%", "a%2Fb%25"],
])("the RPC password %s works when typed as %s", async (password, typed) => {
  const chain = await chainForTest(`me:${password}`);
  expect(await headerSource(nodeAt(chain, `me:${typed}`))(101)).toEqual(chain.headers.get(101));
});

test("the source's own error is passed on, and the password is not", async () => {
  const chain = await chainForTest("me:right");
  await expect(headerSource(nodeAt(chain, "me:right"))(5000)).rejects.toThrow(
    'getblockhash with error -8, "Block height out of range"',
  );
  await expect(headerSource(nodeAt(chain, "me:wrong"))(101)).rejects.toThrow(
    /^The Bitcoin node answered 401: it does not accept the user name and password in BITCOIN_RPC_URL$/,
  );
  await expect(headerSource(sourceOf({ BITCOIN_ESPLORA_URL: chain.url }))(5000)).rejects.toThrow(
    '404: "Block not found"',
  );
});

test("the cookie file is read afresh after the node restarts", async () => {
  const chain = await chainForTest();
  const BITCOIN_RPC_COOKIE_FILE = join(folderForTest(), ".cookie");
  const headerAt = headerSource(sourceOf({ BITCOIN_RPC_URL: chain.url, BITCOIN_RPC_COOKIE_FILE }));
  await expect(headerAt(101)).rejects.toThrow("cookie file could not be read");
  for (const cookie of ["__cookie__:first", "__cookie__:second"]) {
    chain.rpcLogin = cookie;
    writeFileSync(BITCOIN_RPC_COOKIE_FILE, `${cookie}\n`);
    expect(await headerAt(101)).toEqual(chain.headers.get(101));
  }
  expect(() => sourceOf({ BITCOIN_RPC_COOKIE_FILE })).toThrow("needs a BITCOIN_RPC_URL");
});

test("trying the source shows a wrong password, a web page and another network", async () => {
  const chain = await chainForTest("me:right");
  await tryBitcoinSource(nodeAt(chain, "me:right"));
  await expect(tryBitcoinSource(nodeAt(chain, "me:wrong"))).rejects.toThrow("401");
  const serving = async (text, network) =>
    tryBitcoinSource({ network, esploraUrl: await serverForTest((_, response) => response.end(text)) });
  const genesis = "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f";
  await serving(genesis, "mainnet");
  await expect(serving(genesis, "regtest")).rejects.toThrow("not on regtest");
  await expect(serving("1".repeat(64), "mainnet")).rejects.toThrow("not on mainnet");
  await expect(serving("<!DOCTYPE html>", "regtest")).rejects.toThrow("web page");
});

test("a branch is told apart as pending, anchored, in a replaced block, or lost", async () => {
  const [chain, calendar] = [await chainForTest(), await SandboxCalendar.start()];
  onTestFinished(calendar.close);
  const [claim] = pendingClaimsOf(await submitDigest(calendar.url, new Uint8Array(32)));
  const results = [];
  for (const step of [
    () => {},
    () => calendar.awaitConfirmations(),
    () => calendar.confirmOn(chain),
    () => chain.replaceBlock(102),
    () => calendar.confirmAgainOn(chain),
    () => calendar.forget(),
  ]) {
    step();
    const { result, height } = await upgradeBranch(
      claim,
      headerSource(sourceOf({ BITCOIN_ESPLORA_URL: chain.url })),
    );
    results.push(height ?? result);
  }
  expect(results).toEqual(["pending", "pending", 102, "wrong", 103, "lost"]);
});

test("the newest block's height is read from either kind of source", async () => {
  const answering = (text) => serverForTest((_, response) => response.end(text));
  expect(await tipHeight(sourceOf({ BITCOIN_ESPLORA_URL: await answering("912345") }))).toBe(912_345);
  expect(await tipHeight(sourceOf({ BITCOIN_RPC_URL: await answering('{"result":0}') }))).toBe(0);
  await expect(tipHeight(sourceOf({ BITCOIN_ESPLORA_URL: await answering("") }))).rejects.toThrow(
    "no height",
  );
});

/** An Esplora server that answers 429 with each of these Retry-After values, and then has every block. */
async function busyEsplora(...waits) {
  const { hash, hex } = (await chainForTest()).headers.get(101);
  const asked = [];
  const url = await serverForTest(({ url }, response) => {
    asked.push(url);
    if (waits.length > 0) response.writeHead(429, { "retry-after": waits.shift() }).end();
    else response.end(url.endsWith("header") ? hex : hash);
  });
  return { source: sourceOf({ BITCOIN_ESPLORA_URL: url }), asked, hash };
}

test("a look-up waits when it is told to", async () => {
  const { source, asked, hash } = await busyEsplora("0");
  expect([(await headerSource(source)(101)).hash, asked.length]).toEqual([hash, 3]);
});

test("after a long Retry-After nothing more is sent, and background work rests", async () => {
  const { source, asked } = await busyEsplora("1800");
  expect(needsRest(source)).toBe(false);
  await expect(headerSource(source)(101)).rejects.toThrow(
    "answered 429, and may be asked again in 1,800 seconds",
  );
  await expect(headerSource(source)(102)).rejects.toThrow("has asked us to wait");
  await expect(tryBitcoinSource(source)).rejects.toThrow("has asked us to wait");
  expect([asked.length, needsRest(source)]).toEqual([1, true]);
});

test("the upgrade job leaves its work due while the source has asked it to wait", async () => {
  const { source, asked } = await busyEsplora("1800");
  const world = await worldForTest({ workers: false, env: { BITCOIN_ESPLORA_URL: source.esploraUrl } });
  await expect(tryBitcoinSource(source)).rejects.toThrow("may be asked again");
  await world.file(await world.agreement());
  await world.anchorAll();
  expect([await world.jobs.upgrade.due(), asked.length]).toEqual([[], 1]);
  const later = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 1_800_000);
  onTestFinished(() => later.mockRestore());
  expect(await world.jobs.upgrade.due()).not.toEqual([]);
});

test("background work keeps within the public allowance, a source of one's own is not paced, and a bare 429 pauses both", () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const spentIn = (allowance, seconds) => {
    let count = 0;
    for (let second = 0; second < seconds; second++, vi.advanceTimersByTime(1000))
      for (; count < 5000 && !allowance.isSpent; count++) allowance.spend();
    return count;
  };
  expect(spentIn(new Allowance(true), 1)).toBeGreaterThan(90);
  expect(spentIn(new Allowance(true), 3600)).toBeCloseTo(600, -1);
  const own = new Allowance(false);
  expect(spentIn(own, 1)).toBe(5000);
  const pauses = [0, 0, 5].map((seconds) => {
    vi.advanceTimersByTime(seconds * 1000);
    own.noteAnswer({ status: 429, headers: {} });
    return own.pauseSeconds;
  });
  expect(pauses).toEqual([5, 5, 10]);
});
