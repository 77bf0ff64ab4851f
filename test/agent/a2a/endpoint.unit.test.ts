import { describe, expect, test } from "vitest";
import { partyFetch } from "../../../src/agent/profile/web.js";
import { sha256Hex } from "../../../src/core/base/platform.js";

const EXTENSION = "urn:chirograph:agreement:v1";
const CONDUCT = "https://gate.horizonshield.dev/ext/conduct/v1";
const OFFER = '{"schema":"a2a-agreement-v1.1","signatures":[{}],"terms":{"what":"A secret"}}';
const SIGNING_HASH = sha256Hex(
  'a2a-agreement-v1.1\n{"schema":"a2a-agreement-v1.1","terms":{"what":"A secret"}}',
);

/** An endpoint in front of a party that gives `party.answer` to every offer. */
function endpoint(answer = { outcome: "declined", reason: "No." }, declaration = undefined) {
  const party = {
    answer,
    received: [],
    reply: async (...offer) => party.received.push(offer) && party.answer,
    answered: async (hash) => (hash === SIGNING_HASH ? { record: OFFER, reply: party.answer } : undefined),
  };
  const fetch = partyFetch(
    { endpoint: "https://seller.example/rpc", declaration: async () => declaration },
    party,
  );
  const post = (body, headers = { "a2a-version": "1.0" }, path = "/a2a") =>
    fetch(new Request(`http://seller.example${path}`, { method: "POST", body, headers }));
  const call = async (...args) => (await post(...args)).json();
  return { party, post, call };
}
const request = (method, params) => JSON.stringify({ jsonrpc: "2.0", id: 7, method, params });
const sending = (parts = [{ text: OFFER }]) => request("SendMessage", { message: { messageId: "m", parts } });

test.each([
  ["{", -32700],
  ["", -32700],
  ["null", -32600],
  ["[]", -32600],
  ['{"id":1,"method":"SendMessage"}', -32600],
  [request("Dance", {}), -32601],
  [request("SendMessage", {}), -32602],
  [request("GetTask"), -32602],
  [request("GetTask", { id: "1" }), -32001],
  [request("ListTasks", {}), -32004],
  [request("SendStreamingMessage", {}), -32004],
])("%s gets the error %i", async (body, code) => {
  const { party, call } = endpoint();
  expect([(await call(body)).error.code, party.received]).toEqual([code, []]);
});

test.each([
  [{ "a2a-version": "1.0.3" }, "/a2a", undefined],
  [{}, "/rpc?A2A-Version=1.0", undefined],
  [{}, "/a2a", -32009],
  [{ "a2a-version": "1.1" }, "/a2a", -32009],
  [{ "a2a-version": "0.3" }, "/a2a?A2A-Version=1.0", -32009],
])("the version in %j at %s", async (headers, path, code) => {
  const { id, error } = await endpoint().call(sending(), headers, path);
  expect([id, error?.code]).toEqual([7, code]);
});

test("an offer is one text part, which a disclosure file of up to 1 MiB may follow", async () => {
  const { party, post, call } = endpoint();
  for (const parts of [[], [{ data: {} }], [{ text: OFFER }, { text: OFFER }]])
    expect((await call(sending(parts))).result.task.status.message.parts[0].text).toContain("the one part");
  expect((await post("x".repeat(2_000_000))).status).toBe(413);
  expect(party.received).toEqual([]);

  const file = Buffer.alloc(1 << 20, 0xfe);
  await call(sending([{ text: OFFER }, { raw: file.toString("base64") }]));
  expect(party.received.map(([text, bytes]) => [text, file.equals(bytes)])).toEqual([[OFFER, true]]);
});

test("a counter-offer is the second text part of a rejected task", async () => {
  const { call } = endpoint({ outcome: "declined", reason: "Too little.", counter: "COUNTER" });
  expect((await call(sending())).result.task.status).toMatchObject({
    state: "TASK_STATE_REJECTED",
    message: { parts: [{ text: "Too little." }, { text: "COUNTER" }] },
  });
});

test("GetTask follows a deferred decision, for someone who holds the record and nobody else", async () => {
  const { party, call } = endpoint({ outcome: "deferred", reason: "A person will look." });
  const { task } = (await call(sending())).result;
  const get = (id) => call(request("GetTask", { id }));
  expect([task.status.state, (await get(task.id)).result.status.state]).toEqual(
    Array(2).fill("TASK_STATE_WORKING"),
  );

  party.answer = { outcome: "signed", record: "RECORD" };
  expect((await get(task.id)).result).toMatchObject({
    id: task.id,
    status: { state: "TASK_STATE_COMPLETED", message: { parts: [{ text: "RECORD" }] } },
  });
  const unknown = await get(`${"0".repeat(64)}-0`);
  for (const guess of [SIGNING_HASH, `${SIGNING_HASH}-`, `${SIGNING_HASH}-${SIGNING_HASH}`, task.contextId])
    expect(await get(guess)).toEqual(unknown);
  expect([unknown.error.code, party.received.length]).toEqual([-32001, 1]);
});

describe("conduct-v1", () => {
  const declaration = {
    measured_endpoints: ["https://seller.example/a2a"],
    conduct_record: "https://records.example/conduct/seller.example",
    witness_intake: "https://walks.example/witness",
  };
  const metadata = {
    [`${CONDUCT}/endpoint`]: "https://seller.example/a2a",
    [`${CONDUCT}/conduct_record`]: declaration.conduct_record,
    [`${CONDUCT}/witness_intake`]: declaration.witness_intake,
    [`${CONDUCT}/served_by`]: "https://seller.example/a2a",
  };
  const { post, call } = endpoint(undefined, declaration);

  test.each([CONDUCT, "https://w3id.org/horizonshield/conduct/v1"])(
    "%s is echoed, with the metadata",
    async (uri) => {
      const response = await post(
        sending([{ text: "Hello" }]),
        { "a2a-version": "1.0", "a2a-extensions": uri },
        "/a2a?x=1",
      );
      const { task } = (await response.json()).result;
      expect([response.headers.get("a2a-extensions"), task.metadata]).toEqual([uri, metadata]);
      expect(task.status.message.extensions).toContain(CONDUCT);
    },
  );

  test("a walker that speaks A2A 0.3 or MCP gets a result too", async () => {
    const response = await post(request("message/send", {}), { "x-a2a-extensions": CONDUCT });
    expect(["a2a-extensions", "x-a2a-extensions"].map((name) => response.headers.get(name))).toEqual([
      CONDUCT,
      CONDUCT,
    ]);
    expect((await response.json()).result).toMatchObject({ kind: "message", metadata });
    expect(
      (await call(request("initialize", {}), { "a2a-extensions": CONDUCT })).result.capabilities,
    ).toEqual({});
    expect((await call(request("message/send", {}), {})).error.code).toBe(-32009);
  });

  test("a party that was given no declaration echoes only its own extension", async () => {
    const response = await endpoint().post(sending(), {
      "a2a-version": "1.0",
      "a2a-extensions": `${CONDUCT}, ${EXTENSION}`,
    });
    expect([response.headers.get("a2a-extensions"), (await response.json()).result.task.metadata]).toEqual([
      EXTENSION,
      undefined,
    ]);
  });
});
