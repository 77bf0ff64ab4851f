// The receiving side, driven by the official A2A client.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { beforeAll, expect, test } from "vitest";
import { walk } from "../../src/core/base/json-value.js";
import { sha256Hex } from "../../src/core/base/platform.js";
import { canonicalForms, canonicalJson } from "../../src/core/records/agreement/canonical.js";
import { signAgreement, verifyAgreement } from "../../src/index.js";
import { guardedDialler } from "../../src/net/dialler.js";
import { readNetworkSettings } from "../../src/net/settings.js";
import { newAgent } from "../../src/sandbox/samples.js";
import { bundlesIn, partyForTest, termsFor } from "../support/parties.js";
import { until } from "../support/waiting.js";
import { dealWorldForFile, partyForFile } from "./deal-world.js";

const world = dealWorldForFile();
const [usualBuyer, usualSeller] = [partyForFile(world), partyForFile(world)];
let fetchImpl;
beforeAll(() => {
  const { connectTo } = readNetworkSettings(world.sandbox.environment);
  fetchImpl = guardedDialler({ connectTo, ca: world.sandbox.keyHost.certificate }).fetcher({
    limit: 1 << 20,
    seconds: 60,
  });
});

async function pair({ buyer = usualBuyer(), seller = usualSeller() } = {}) {
  const client = await new ClientFactory({
    transports: [new JsonRpcTransportFactory({ fetchImpl })],
    cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
  }).createFromUrl(`https://${seller.domain}`);
  const sendParts = async (parts) => {
    const message = { messageId: randomUUID(), role: "ROLE_USER", parts };
    const reply = await client.sendMessage(SendMessageRequest.fromJSON({ message }));
    const [{ content }] = (reply.status?.message ?? reply).parts;
    return { state: reply.status?.state ?? "signed", text: content.value };
  };
  /** Signs whatever `change` makes of a good draft, rules or no rules. */
  const offer = async (change = () => {}, signer = buyer.signer) => {
    const record = JSON.parse(await buyer.draft(buyer.order(seller)));
    change(record);
    const signature = signer.sign(Buffer.from(canonicalForms(record).signed)).toString("base64");
    return canonicalJson({ ...record, signatures: [{ alg: "ed25519", domain: buyer.domain, signature }] });
  };
  return { buyer, seller, offer, send: (text) => sendParts([{ text }]) };
}
const rejected = (why = "") => ({ state: TaskState.TASK_STATE_REJECTED, text: expect.stringContaining(why) });
const failed = (why) => ({ state: TaskState.TASK_STATE_FAILED, text: expect.stringContaining(why) });

test("on yes it signs, files and answers with the same bytes and one more signature", async () => {
  const { buyer, seller, offer, send } = await pair();
  const proposal = await offer((record) => Object.assign(record, { side_letter: "exclusive" }));
  const { text } = await send(proposal);

  expect(text).toBe((await signAgreement(proposal, seller.signer)).text);
  expect((await verifyAgreement(text)).verdict).toBe("accepted");
  expect((await world.statusOf(sha256Hex(text))).pinned.map(({ held }) => held)).toEqual([
    true,
    true,
    true,
    true,
  ]);
  expect(bundlesIn(seller.folder)).toContain(`${sha256Hex(text)}.bundle.json`);
  expect(seller.asked).toMatchObject([
    {
      counterparty: buyer.domain,
      role: "payee",
      price: { currency: "EUR", amount: "480.00" },
      terms: termsFor(480),
      unknown_members: [{ pointer: "/side_letter", value: "exclusive" }],
      conduct: { self_measured: true, text: expect.stringContaining("no history") },
    },
  ]);
});

test("a proposal that is altered in any member never reaches decide, nor spoils the genuine one", async () => {
  const { seller, offer, send } = await pair();
  const proposal = await offer();
  const paths = [];
  walk(JSON.parse(proposal), (_, path) => path.length > 0 && paths.push([...path]));
  const changes = [
    () => undefined,
    (value) =>
      typeof value === "string" ? value.replace(/[a-z]/, (letter) => letter.toUpperCase()) : !value,
    (value) => (typeof value === "string" ? value.replace(/^./, (first) => (first === "1" ? "2" : "1")) : 7),
  ];
  const altered = paths.flatMap((path) =>
    changes.map((change) => {
      const record = JSON.parse(proposal);
      const parent = path.slice(0, -1).reduce((value, step) => value[step], record);
      parent[path.at(-1)] = change(parent[path.at(-1)]);
      return canonicalJson(JSON.parse(JSON.stringify(record)));
    }),
  );
  const others = [
    JSON.stringify(JSON.parse(proposal), null, 2),
    proposal.replace("{", '{"a":1,'),
    "",
    "Hello",
  ];
  const texts = [...altered, ...others].filter((text) => text !== proposal);
  expect(texts.length).toBeGreaterThan(150);
  for (const text of texts) expect(await seller.reply(text), text).toMatchObject({ outcome: "declined" });
  expect([await send(texts[0]), seller.asked]).toEqual([rejected(), []]);
  expect((await send(proposal)).state).toBe("signed");
});

test("a well-signed proposal that pins anything but what both parties serve never reaches decide", async () => {
  const { buyer, seller, offer, send } = await pair();
  const stranger = newAgent(buyer.domain).signer;
  const withKey = (index) => (record) =>
    Object.assign(record.parties[index], { public_key_ed25519_b64: stranger.publicKey });
  expect(await send(await offer(withKey(0), stranger))).toEqual(
    rejected(`not the one that ${buyer.domain} publishes`),
  );
  expect(await send(await offer(withKey(1)))).toEqual(
    rejected(`not the one that ${seller.domain} publishes`),
  );
  expect(
    await send(await offer(({ recorder }) => Object.assign(recorder, { domain: "other.example" }))),
  ).toEqual(rejected("does not accept the recorder"));

  const wrongPins = [
    (party) => Object.assign(party, { agent_card_sha256: "0".repeat(64) }),
    (party) => Object.assign(party, { agent_card: `${party.agent_card}?v=2` }),
    (party) => Object.assign(party, { key_url: `${party.key_url}?v=2` }),
    ({ conduct_record }) => Object.assign(conduct_record, { sha256: "0".repeat(64) }),
    ({ conduct_record }) => Object.assign(conduct_record, { url: "https://ratings.example/good" }),
    ({ conduct_record }) => Object.assign(conduct_record, { measured_by_domain: "ratings.example" }),
  ];
  for (const index of [0, 1])
    for (const change of wrongPins)
      expect(await send(await offer(({ parties }) => change(parties[index])))).toEqual(
        rejected("is not the one that"),
      );

  const ownOffer = await signAgreement(await seller.draft(seller.order(buyer)), seller.signer);
  expect(await send(ownOffer.text)).toEqual(rejected(`must be signed by ${buyer.domain}`));
  expect(seller.asked).toEqual([]);
});

test("a lower_bound is signed only if the party's own Bitcoin source has that block", async () => {
  const { seller, offer, send } = await pair();
  const { chain } = world.sandbox;
  chain.mine([]);
  const [[height, { hash }]] = chain.headers;
  const offerWith = (bound) =>
    offer((record) =>
      Object.assign(record, { lower_bound: { kind: "bitcoin_block", height, hash, ...bound } }),
    );

  const [wrong, unmined] = [
    await offerWith({ hash: "0".repeat(64) }),
    await offerWith({ height: 9_000_000 }),
  ];
  expect(await send(wrong)).toEqual(rejected("lower_bound is false"));
  expect(await send(unmined)).toEqual(failed("Could not look up block 9000000"));
  await expect(seller.sign(wrong)).rejects.toThrow("lower_bound is false");
  await expect(seller.sign(unmined)).rejects.toThrow("Could not look up block 9000000");
  expect(seller.asked).toEqual([]);
  expect((await send(await offerWith({}))).state).toBe("signed");
});

test("it never follows a card off the proposer's domain", async () => {
  const { buyer, seller, offer, send } = await pair({ buyer: await partyForTest(world) });
  const cardUrl = `https://${buyer.domain}/.well-known/agent-card.json`;
  const keyUrl = `https://${buyer.domain}/.well-known/agreement-key.json`;
  const card = (await (await fetchImpl(cardUrl)).text()).replace(
    keyUrl,
    `https://${buyer.domain}.elsewhere.example/key`,
  );
  const proposal = await offer(({ parties }) =>
    Object.assign(parties[0], { agent_card_sha256: sha256Hex(card) }),
  );
  world.sandbox.keyHost.publish(cardUrl, card);
  expect([await send(proposal), seller.asked]).toEqual([rejected("not an https URL on that domain"), []]);
  expect(world.sandbox.keyHost.requests.has(`${buyer.domain}.elsewhere.example`)).toBe(false);
});

test.each([
  ["yes", true, { state: "signed" }],
  ["no", "Too little.", rejected("Too little.")],
])(
  "the answer %s is decided once, for simultaneous copies and after a restart",
  async (_, decision, expected) => {
    const { seller, offer, send } = await pair({
      seller: await partyForTest(world, { decide: () => decision }),
    });
    const proposal = await offer();
    const replies = await Promise.all([1, 2, 3, 4].map(() => send(proposal)));
    const restarted = await seller.restart({ decide: () => decision !== true, card: { name: "Renamed" } });
    replies.push(await send(proposal));
    expect(replies[0]).toMatchObject(expected);
    expect([replies, seller.asked.length, restarted.asked]).toEqual([Array(5).fill(replies[0]), 1, []]);
  },
);

test("nothing but true signs, and an error in decide is neither shown nor final", async () => {
  const decisions = [false, "yes", 1, {}, undefined];
  const { offer, send } = await pair({ seller: usualSeller(() => decisions.pop()) });
  while (decisions.length > 0) expect(await send(await offer())).toEqual(rejected());

  let isBroken = true;
  usualSeller(() => !isBroken || Promise.reject(new Error("password=hunter2")));
  const proposal = await offer();
  expect(await send(proposal)).toEqual({
    ...failed(""),
    text: expect.not.stringContaining("hunter2"),
  });
  isBroken = false;
  expect((await send(proposal)).state).toBe("signed");
});

test("a proposer whose host is down is told to try again", async () => {
  const { buyer, offer, send } = await pair({ buyer: await partyForTest(world) });
  const proposal = await offer();
  world.sandbox.keyHost.down.add(buyer.domain);
  expect(await send(proposal)).toEqual(failed(`Could not fetch the agent card of ${buyer.domain}`));
  world.sandbox.keyHost.down.delete(buyer.domain);
  expect((await send(proposal)).state).toBe("signed");
});

test("it answers while the service is down, and files by itself after a restart", async () => {
  const { seller, offer, send } = await pair({
    seller: await partyForTest(world, { server: `${world.url}/nowhere` }),
  });
  const { text } = await send(await offer());
  expect(bundlesIn(seller.folder)).toEqual([]);
  const restarted = await seller.restart({ server: world.url, background: true });
  const { file } = await until(() => restarted.events.find(({ type }) => type === "filed"));
  expect(file).toBe(join(seller.folder, `${sha256Hex(text)}.bundle.json`));
});

test("decide gets the conduct record, and whether its measurer serves the same bytes", async () => {
  const conduct = { record: '{"verdict":"PASS"}', url: "https://ratings.example/conduct/1" };
  const { seller, offer, send } = await pair({
    buyer: await partyForTest(world, { conduct }),
    seller: usualSeller(() => false),
  });
  const served = [conduct.record, { record: { record_canonical: conduct.record } }, '{"verdict":"FAIL"}'];
  await send(await offer());
  for (const document of served) {
    world.sandbox.keyHost.publish(conduct.url, document);
    await send(await offer());
  }
  expect(seller.asked.map(({ conduct }) => conduct.measurer_serves_same_bytes)).toEqual([
    false,
    true,
    true,
    false,
  ]);
  expect(await seller.conductOf(seller.asked[0].counterparty)).toEqual(seller.asked.at(-1).conduct);
  expect(seller.asked[0].conduct).toMatchObject({
    text: conduct.record,
    measured_by_domain: "ratings.example",
    self_measured: false,
    why: "The measurer's host answered 404.",
  });
});
