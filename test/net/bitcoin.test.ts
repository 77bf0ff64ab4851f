import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { pendingClaimsOf } from "../../src/core/ots/timestamp.js";
import { headerSource, tryBitcoinSource } from "../../src/net/bitcoin.js";
import { submitDigest } from "../../src/net/calendars.js";
import { readNetworkSettings } from "../../src/net/settings.js";
import { upgradeBranch } from "../../src/net/upgrade.js";
import { SandboxCalendar } from "../../src/sandbox/calendar.js";
import { SimulatedChain } from "../../src/sandbox/chain.js";
import { serverForTest } from "../support/loopback.js";
import { folderForTest } from "../support/world.js";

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
