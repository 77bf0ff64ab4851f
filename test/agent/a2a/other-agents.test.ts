// A party and agents that are built on the official A2A SDK.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { generateAgentCardSignature, SendMessageRequest, verifyAgentCardSignature } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { beforeAll, expect, test } from "vitest";
import { DeclinedError, partyMiddleware } from "../../../src/agent/index.js";
import { randomHex } from "../../../src/core/base/encoding.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { guardedDialler } from "../../../src/net/dialler.js";
import { readNetworkSettings } from "../../../src/net/settings.js";
import { partyForTest } from "../../support/parties.js";
import { until } from "../../support/waiting.js";
import { dealWorldForFile, partyForFile } from "../deal-world.js";
import { cardOf, sdkCounterparty, sdkServer } from "./sdk-agent.js";

const world = dealWorldForFile();
const usualBuyer = partyForFile(world);
let keyHost;
let fetchImpl;
beforeAll(() => {
  keyHost = world.sandbox.keyHost;
  const { connectTo } = readNetworkSettings(world.sandbox.environment);
  fetchImpl = guardedDialler({ connectTo, ca: keyHost.certificate }).fetcher({ limit: 1 << 20 });
});

const AP2 = { uri: "https://ap2.example/extension/v1", required: true };
const yes = ({ message, record }) => message([{ text: record }]);
const heldIn = ({ report }) => report.pinned.filter(({ held }) => held).length;

async function proposeTo(answer, agentOptions, partyOptions) {
  const seller = await sdkCounterparty(keyHost, answer, agentOptions);
  const buyer = partyOptions ? await partyForTest(world, partyOptions(seller)) : usualBuyer();
  return { seller, buyer, outcome: await buyer.propose(buyer.order(seller)).catch((error) => error) };
}

const WAYS_TO_SAY_YES = {
  "a message": yes,
  "a message with a greeting before the record": ({ message, record }) =>
    message([{ text: "Gladly." }, { text: record }]),
  "a completed task's status message": ({ task, record }) =>
    task("COMPLETED", { status: [{ text: record }] }),
  "an artifact": ({ task, record }) =>
    task("COMPLETED", { status: [{ text: "Done." }], artifact: [{ text: record }] }),
  "an artifact of raw bytes": ({ task, record }) =>
    task("COMPLETED", { artifact: [{ raw: Buffer.from(record).toString("base64") }] }),
  "an artifact of data": ({ task, record }) =>
    task("COMPLETED", { artifact: [{ data: JSON.parse(record) }] }),
  "an artifact that is a link": ({ task, record, domain }) => {
    keyHost.publish(`https://${domain}/files/1`, record);
    task("COMPLETED", { artifact: [{ url: `https://${domain}/files/1` }] });
  },
  "an artifact in chunks": ({ task, chunk, status, record }) => {
    task("WORKING");
    chunk(record.slice(0, 700), false);
    chunk(record.slice(700), true);
    status("COMPLETED");
  },
  "the task's history": ({ task, record }) => task("COMPLETED", { history: [{ text: record }] }),
  "a submitted task that completes later": ({ task, later, record }) => {
    task("SUBMITTED");
    later("COMPLETED", { artifact: [{ text: record }] });
  },
  "a working task that completes later": ({ task, later, record }) => {
    task("WORKING", { status: [{ text: "One moment." }] });
    later("COMPLETED", { status: [{ text: record }] });
  },
};

test("each way to say yes leads to a bundle", async () => {
  const buyer = usualBuyer();
  const results = Object.entries(WAYS_TO_SAY_YES).map(async ([way, answer]) => {
    const seller = await sdkCounterparty(keyHost, answer);
    return [way, await buyer.propose(buyer.order(seller)).then(heldIn, String)];
  });
  expect(await Promise.all(results)).toEqual(Object.keys(WAYS_TO_SAY_YES).map((way) => [way, 4]));
});

test.each([
  ["at once", ({ task }) => task("REJECTED", { status: [{ text: "Too little." }] })],
  ["later", ({ task, later }) => [task("WORKING"), later("REJECTED", { status: [{ text: "Too little." }] })]],
])("a task that is rejected %s is a decline", async (_, answer) => {
  const { outcome } = await proposeTo(answer);
  expect([outcome instanceof DeclinedError, outcome.reason]).toEqual([true, "Too little."]);
});

test("its counter-offer can be accepted", async () => {
  const { buyer, outcome } = await proposeTo(({ task, parts, signed }) => {
    const record = JSON.parse(parts[0]);
    const counter = signed({
      ...record,
      terms: { ...record.terms, amount_minor_units: 50_000 },
      signatures: [],
    });
    task("REJECTED", { status: [{ text: "Too little." }, { text: counter }] });
  });
  expect(outcome).toMatchObject({ reason: "Too little.", counter: { price: { amount: "500.00" } } });
  expect((await buyer.accept(outcome.counter.deal)).deal).toMatchObject({
    state: "agreed",
    price: { amount: "500.00" },
  });
});

test.each([
  ["a chat message", ({ message }) => message([{ text: "How can I help?" }]), "How can I help?"],
  ["an echo of the offer", ({ message, parts }) => message([{ text: parts[0] }]), "holds no record"],
  [
    "a question",
    ({ task }) => task("INPUT_REQUIRED", { status: [{ text: "Which language?" }] }),
    "Which language?",
  ],
  ["a cancelled task", ({ task }) => task("CANCELED"), "TASK_STATE_CANCELED"],
  [
    "another record",
    ({ message, record }) => message([{ text: record.replace("48000", "58000") }]),
    "not this offer",
  ],
  [
    "a link to another domain",
    ({ task }) => task("COMPLETED", { artifact: [{ url: "https://elsewhere.example/1" }] }),
    "holds no record",
  ],
])("%s decides nothing, and the offer stays open", async (_, answer, said) => {
  const { buyer, seller, outcome } = await proposeTo(answer);
  expect(outcome.message).toContain(said);
  expect(await buyer.deals({ counterparty: seller.domain })).toMatchObject([{ state: "offered" }]);
  expect(keyHost.requests.has("elsewhere.example")).toBe(false);
});

test("the interface's tenant is in every request, and a patch number does not count", async () => {
  const face = { tenant: "shop-7", protocolVersion: "1.0.0" };
  const { seller, outcome } = await proposeTo(WAYS_TO_SAY_YES["a working task that completes later"], {
    face,
  });
  const calls = seller.calls
    .filter(({ method }) => method === "POST")
    .map(({ body }) => `${body.method} ${body.params.tenant}`);
  expect([heldIn(outcome), [...new Set(calls)]]).toEqual([4, ["SendMessage shop-7", "GetTask shop-7"]]);
});

test("the application's headers go to that counterparty's endpoint, and nowhere else", async () => {
  const guard = ({ headers }, response, next) =>
    headers.authorization === "Bearer secret" ? next() : response.sendStatus(401);
  const { seller, buyer, outcome } = await proposeTo(yes, { guard, extensions: [AP2] }, ({ domain }) => ({
    headers: { [domain.toUpperCase()]: { Authorization: "Bearer secret", "A2A-Extensions": AP2.uri } },
  }));
  expect(heldIn(outcome)).toBe(4);

  const other = await sdkCounterparty(keyHost, yes, { guard });
  await expect(buyer.propose(buyer.order(other))).rejects.toThrow("answered 401, so it needs a credential");
  const withSecret = [...seller.calls, ...other.calls].filter(({ headers }) => headers.authorization);
  expect(withSecret.map(({ headers, originalUrl }) => headers.host + originalUrl)).toEqual([
    `${seller.domain}/rpc`,
  ]);
});

test("a proposer hears by GetTask that a person declined while it waited", async () => {
  const [buyer, seller] = [usualBuyer(), await partyForTest(world, { decide: () => ({ defer: true }) })];
  const outcome = buyer.propose(buyer.order(seller)).catch((error) => error);
  const { deal } = await until(() => seller.events.find(({ type }) => type === "awaiting_decision"));
  await seller.decline(deal, "Not this month.");
  expect([(await outcome).reason, seller.asked.length]).toEqual(["Not this month.", 1]);
});

test("a party inside an SDK server makes deals in both roles, with a signed card, and the server works on", async () => {
  const domain = `shop${randomHex(4)}.example`;
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const signCard = generateAgentCardSignature(privateKey, { alg: "ES256", kid: "1", typ: "JOSE" });
  const card = await signCard(cardOf(domain, { extensions: [AP2] }));
  const shop = await partyForTest(world, { domain, card, signCard });
  await sdkServer(
    keyHost,
    domain,
    card,
    ({ message }) => message([{ text: "Hello." }]),
    (app) => app.use(partyMiddleware(shop)),
  );

  const other = usualBuyer();
  const deals = await Promise.all([other.propose(other.order(shop)), shop.propose(shop.order(other))]);
  const served = await (await fetchImpl(`https://${domain}/.well-known/agent-card.json`)).text();
  for (const { record } of deals) expect(record).toContain(sha256Hex(served));
  await verifyAgentCardSignature(async () => publicKey)(JSON.parse(served));
  expect(JSON.parse(served).signatures).toHaveLength(1);

  const client = await new ClientFactory({
    transports: [new JsonRpcTransportFactory({ fetchImpl })],
    cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
  }).createFromUrl(`https://${domain}`);
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: "Hi" }] };
  const serviceParameters = { "A2A-Extensions": AP2.uri };
  const reply = await client.sendMessage(SendMessageRequest.fromJSON({ message }), { serviceParameters });
  expect(reply.parts[0].content.value).toBe("Hello.");

  // ECDSA gives a new signature each time, and yet another process serves the same card.
  const again = await shop.restart();
  expect(await (await again.fetch(new Request(`https://${domain}/.well-known/agent-card.json`))).text()).toBe(
    served,
  );
});
