// An agent built on the official A2A SDK, Express and node:crypto. It shares no code with the product.
import { createHash, generateKeyPairSync, randomBytes, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { AgentCard, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { onTestFinished } from "vitest";
import { forwardTo } from "../../../src/sandbox/domains.js";

const sorted = (_, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

export const cardOf = (domain, { extensions = [], face = {} } = {}) => ({
  name: "A shop",
  description: "Sells translations.",
  version: "1",
  supportedInterfaces: [
    { url: `https://${domain}/grpc`, protocolBinding: "GRPC", protocolVersion: "1.0" },
    { url: `https://${domain}/old`, protocolBinding: "JSONRPC", protocolVersion: "0.3" },
    { url: `https://${domain}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0", ...face },
  ],
  capabilities: { extensions },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [],
});

/** `answer` gets the ways in which an executor can answer. `mount` adds to the app before the SDK's handlers. */
export async function sdkServer(keyHost, domain, card, answer, mount = () => {}) {
  const store = new InMemoryTaskStore();
  const executor = {
    async execute({ userMessage, taskId, contextId, context }, bus) {
      const messageOf = (parts) => parts && { messageId: randomUUID(), role: "ROLE_AGENT", parts };
      const statusOf = (state, parts) => ({ state: `TASK_STATE_${state}`, message: messageOf(parts) });
      const taskOf = (state, { status, artifact, history } = {}) =>
        Task.fromJSON({
          id: taskId,
          contextId,
          status: statusOf(state, status),
          artifacts: artifact && [{ artifactId: "a", parts: artifact }],
          history: history && [messageOf(history)],
        });
      await answer({
        parts: userMessage.parts.map(({ content }) => content.value),
        message: (parts) => bus.publish(AgentEvent.message(Message.fromJSON(messageOf(parts)))),
        task: (state, output) => bus.publish(AgentEvent.task(taskOf(state, output))),
        chunk: (text, append) =>
          bus.publish(
            AgentEvent.artifactUpdate(
              TaskArtifactUpdateEvent.fromJSON({
                taskId,
                contextId,
                append,
                artifact: { artifactId: "a", parts: [{ text }] },
              }),
            ),
          ),
        status: (state) =>
          bus.publish(
            AgentEvent.statusUpdate(
              TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: statusOf(state) }),
            ),
          ),
        /** Changes the task after the call has been answered. */
        later: (state, output) => setTimeout(() => store.save(taskOf(state, output), context), 100),
      });
      bus.finished();
    },
    cancelTask: async () => {},
  };
  const requestHandler = new DefaultRequestHandler(AgentCard.fromJSON(card), store, executor);
  const app = express();
  mount(app);
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  keyHost.routes.set(domain, forwardTo(server.address().port));
}

/** A counterparty as docs/exchange.md describes one. `answer` also gets the countersigned `record`. */
export async function sdkCounterparty(keyHost, answer, { extensions = [], face, guard } = {}) {
  const domain = `sdk${randomBytes(4).toString("hex")}.example`;
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const conduct = "No history.";
  const params = {
    key_url: `https://${domain}/key`,
    recorders: ["records.example"],
    conduct_record: {
      url: `https://${domain}/.well-known/conduct-record`,
      sha256: createHash("sha256").update(conduct).digest("hex"),
      measured_by_domain: domain,
    },
  };
  const card = cardOf(domain, {
    face,
    extensions: [...extensions, { uri: "urn:chirograph:agreement:v1", params }],
  });
  const signed = ({ signatures, ...record }) => {
    const bytes = Buffer.from(`a2a-agreement-v1.1\n${JSON.stringify(record, sorted)}`);
    const entry = { alg: "ed25519", domain, signature: sign(null, bytes, privateKey).toString("base64") };
    return JSON.stringify({ ...record, signatures: [...signatures, entry] }, sorted);
  };
  const calls = [];
  await sdkServer(
    keyHost,
    domain,
    card,
    (ways) => answer({ ...ways, domain, signed, record: signed(JSON.parse(ways.parts[0])) }),
    (app) => {
      const key = publicKey.export({ format: "der", type: "spki" }).subarray(-32).toString("base64");
      app.use(express.json(), (request, _, next) => calls.push(request) && next());
      app.get("/key", (_, response) => response.json({ public_key_ed25519_b64: key }));
      app.get("/.well-known/conduct-record", (_, response) => response.send(conduct));
      if (guard) app.use("/rpc", guard);
    },
  );
  return { domain, calls };
}
