// The proposing end of the exchange, as A2A 1.0 over JSON-RPC.
import { randomUUID } from "node:crypto";
import { A2A_PROTOCOL_VERSION, AgentCard, type Message, SendMessageRequest, TaskState } from "@a2a-js/sdk";
import {
  ClientFactory,
  JsonRpcTransportFactory,
  ServiceParameters,
  withA2AExtensions,
} from "@a2a-js/sdk/client";
import * as v from "valibot";
import type { Dialler } from "../../net/dialler.js";
import { Unreachable } from "../../net/unreachable.js";
import { EXTENSION_URI } from "../profile/profile.js";
import { MAX_MESSAGE_BYTES, type Reply } from "./reply.js";

export interface CallOptions {
  dialler: Dialler;
  seconds: number;
  signal: AbortSignal;
}

/** Returns what the other party says, which nothing has checked yet. */
export async function sendProposal(
  endpoint: string,
  record: string,
  { dialler, seconds, signal }: CallOptions,
): Promise<Exclude<Reply, { outcome: "deferred" }>> {
  // A task may repeat the proposal in its history.
  const fetchImpl = expectingJsonRpc(dialler.fetcher({ limit: 2 * MAX_MESSAGE_BYTES, seconds }));
  const factory = new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] });
  // Not the party's own card: the SDK could choose another of its interfaces than the one that we checked.
  const client = await factory.createFromAgentCard(
    AgentCard.fromJSON({
      supportedInterfaces: [
        { url: endpoint, protocolBinding: "JSONRPC", protocolVersion: A2A_PROTOCOL_VERSION },
      ],
    }),
  );
  const message = {
    messageId: randomUUID(),
    role: "ROLE_USER",
    parts: [{ text: record }],
    extensions: [EXTENSION_URI],
  };
  const reply = await client.sendMessage(SendMessageRequest.fromJSON({ message }), {
    signal,
    serviceParameters: ServiceParameters.create(withA2AExtensions(EXTENSION_URI)),
  });

  if ("messageId" in reply) return { outcome: "signed", record: textOf(reply) };
  return {
    outcome: reply.status?.state === TaskState.TASK_STATE_REJECTED ? "declined" : "undecided",
    reason: textOf(reply.status?.message),
  };
}

const JsonRpcShape = v.pipe(v.string(), v.parseJson(), v.object({ jsonrpc: v.string() }));

/** A proxy in front of a stopped party answers with a page, of which the SDK would report only a syntax error. */
const expectingJsonRpc =
  (send: typeof fetch): typeof fetch =>
  async (input, init) => {
    const response = await send(input, init);
    if (v.is(JsonRpcShape, await response.clone().text())) return response;
    throw new Unreachable(`The host answered ${response.status}, with no JSON-RPC reply.`);
  };

const textOf = (message: Message | undefined): string =>
  (message?.parts ?? [])
    .flatMap(({ content }) => (content?.$case === "text" ? content.value : []))
    .join("\n");
