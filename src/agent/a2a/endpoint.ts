// The receiving end of the exchange, as A2A 1.0 over JSON-RPC.
import { randomUUID } from "node:crypto";
import { A2A_VERSION_HEADER, AgentCard, Extensions, HTTP_EXTENSION_HEADER, Message, Task } from "@a2a-js/sdk";
import { RequestMalformedError, UnsupportedOperationError } from "@a2a-js/sdk/errors";
import {
  AgentEvent,
  type AgentExecutor,
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  type RequestContext,
  ServerCallContext,
  validateVersion,
} from "@a2a-js/sdk/server";
import * as v from "valibot";
import { fromUtf8 } from "../../core/base/encoding.js";
import { EXTENSION_URI, type Profile } from "../profile/profile.js";
import type { Reply } from "./reply.js";

const CallShape = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({ id: v.nullish(v.union([v.string(), v.number()]), null), method: v.string() }),
);

const TASK_STATES = { declined: "TASK_STATE_REJECTED", undecided: "TASK_STATE_FAILED" };

const NOT_ONE_TEXT: Reply = {
  outcome: "declined",
  reason: "Send the record's canonical text as the one part of the message, in `text`.",
};

/** `answer` must not throw: the SDK would send the error's text to the caller. */
export function a2aEndpoint(
  profile: Profile,
  answer: (record: string) => Promise<Reply>,
): (request: Request) => Promise<Response> {
  const card = AgentCard.fromJSON(JSON.parse(fromUtf8(profile.card.bytes)));
  const executor: AgentExecutor = {
    async execute(context, bus) {
      const [part, ...others] = context.userMessage.parts.map(({ content }) => content);
      const isOneText = part?.$case === "text" && others.length === 0;
      bus.publish(eventFor(isOneText ? await answer(part.value) : NOT_ONE_TEXT, context));
      bus.finished();
    },
    // Every task is finished by the time that its id is known.
    cancelTask: async () => {},
  };

  return async (request) => {
    const body = await request.text();
    const call = v.safeParse(CallShape, body);
    const extensions = Extensions.parseServiceParameter(
      request.headers.get(HTTP_EXTENSION_HEADER) ?? undefined,
    );
    const context = new ServerCallContext({
      requestedVersion: request.headers.get(A2A_VERSION_HEADER) ?? undefined,
      requestedExtensions: extensions,
    });
    try {
      validateVersion(context.requestedVersion, card, "JSONRPC");
      if (!call.success) throw new RequestMalformedError("The body must be one JSON-RPC request.");
      if (call.output.method !== "SendMessage")
        throw new UnsupportedOperationError("This agent takes only SendMessage.");
    } catch (error) {
      const id = call.success ? call.output.id : null;
      return Response.json({ jsonrpc: "2.0", id, error: JsonRpcTransportHandler.mapToJSONRPCError(error) });
    }
    // Each call has its own task store, so that no proposal stays in memory or is shown to another caller.
    const handler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
    return Response.json(await new JsonRpcTransportHandler(handler).handle(body, context), {
      headers: extensions.includes(EXTENSION_URI) ? { [HTTP_EXTENSION_HEADER]: EXTENSION_URI } : {},
    });
  };
}

function eventFor(reply: Reply, { taskId, contextId }: RequestContext) {
  const message = {
    messageId: randomUUID(),
    contextId,
    role: "ROLE_AGENT",
    parts: [{ text: reply.outcome === "signed" ? reply.record : reply.reason }],
    extensions: [EXTENSION_URI],
  };
  if (reply.outcome === "signed") return AgentEvent.message(Message.fromJSON(message));
  const status = { state: TASK_STATES[reply.outcome], message: { ...message, taskId } };
  return AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status }));
}
