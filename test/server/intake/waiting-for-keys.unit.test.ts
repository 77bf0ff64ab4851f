// The two bounds on waiting for strangers' key hosts. The hosts here never time out, so the
// bounds are reached however slow the machine is.
import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { newAgent, sampleAgreement } from "../../../src/sandbox/samples.js";
import { Checker } from "../../../src/server/intake/checker.js";
import { Intake } from "../../../src/server/intake/intake.js";
import { KEY_CACHE, KeyCache } from "../../../src/server/intake/key-cache.js";
import { LOAD, REQUEST_OVERHEAD_BYTES } from "../../../src/server/intake/limits.js";
import { until } from "../../support/waiting.js";

function silentHosts() {
  const asked = new Set();
  const keys = new KeyCache((_kind, url, signal) => {
    asked.add(url);
    return new Promise((_, reject) => signal.addEventListener("abort", () => reject(new Error("given up"))));
  });
  return { asked, keys };
}

test("one key fetch past the limit gives up the oldest, and no other", async () => {
  const { keys } = silentHosts();
  const ended = [];
  const ask = (i) =>
    void keys
      .get("agreement", `https://host-${i}.example/key`, { client: "client" })
      .then(({ cause }) => ended.push([i, cause]));
  for (let i = 0; i < KEY_CACHE.fetchesAtOnce; i++) ask(i);
  await settle();
  expect(ended).toEqual([]);
  ask(KEY_CACHE.fetchesAtOnce);
  await settle();
  expect(ended).toEqual([[0, "given up"]]);
});

test("one request past the room for awaiting keys evicts the oldest, and no other", async () => {
  const { asked, keys } = silentHosts();
  const checker = new Checker(0);
  const nothing = async () => undefined;
  const emptyStore = {
    filings: { byIdentity: nothing, byAddress: nothing },
    custody: { requireNewest() {} },
  };
  const intake = new Intake(emptyStore, checker, keys);
  const room = 8;
  const ended = [];
  const send = async (i, bodyBytes) => {
    const seller = newAgent(`seller-${i}.example`);
    const text = await sampleAgreement(newAgent(`buyer-${i}.example`), seller);
    const record = { body: Buffer.from(text.padEnd(bodyBytes)) };
    void intake
      .take(record, await checker.forFiling(record, "remembered"), { name: "client" })
      .then(({ result, cause }) => ended.push([i, result, cause]));
    await until(() => asked.has(seller.keyUrl));
  };
  for (let i = 0; i < room; i++) await send(i, LOAD.bytesAwaitingKeys / room - REQUEST_OVERHEAD_BYTES);
  expect(ended).toEqual([]);
  await send(room, 1);
  await until(() => ended.length > 0);
  expect(ended).toEqual([[0, "unreachable", "it was slow while the service was busy"]]);
});

test("a client that floods the fetches loses its own, and not another's older one", async () => {
  const { keys } = silentHosts();
  const ended = [];
  const ask = (client, i) =>
    void keys
      .get("agreement", `https://${client}-${i}.example/key`, { client })
      .then(() => ended.push(`${client} ${i}`));
  ask("honest", 0);
  for (let i = 0; i <= KEY_CACHE.fetchesAtOnce; i++) ask("flooder", i);
  await settle();
  expect(ended).toEqual(["flooder 0", "flooder 1"]);
});
