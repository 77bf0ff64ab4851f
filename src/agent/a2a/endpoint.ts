// The receiving end of the exchange, as A2A 1.0 over JSON-RPC. The SDK's request handler is not used: it keeps
// every task in a store that other callers can list, and it enforces extensions that the exchange does not use.
import { randomUUID } from "node:crypto";
import { isIP } from "node:net";
import { A2A_VERSION_HEADER, Extensions, HTTP_EXTENSION_HEADER } from "@a2a-js/sdk";
import { A2A_ERROR_CODE } from "@a2a-js/sdk/errors";
import * as v from "valibot";
import { readJson } from "../../core/base/json.js";
import { sha256Hex } from "../../core/base/platform.js";
import { CONDUCT_URI, CONDUCT_URIS, CONDUCT_WALK, EXTENSION_URI } from "../../core/conduct/walk.js";
import { canonicalForms } from "../../core/records/agreement/canonical.js";
import { domainOf } from "../../core/records/agreement/definitions.js";
import type { ConductDeclaration } from "../profile/card.js";
import { type Answerer, isSupportedVersion, partsOf, type Reply } from "./reply.js";

const LEGACY_EXTENSION_HEADER = "X-A2A-Extensions";

const JsonText = v.pipe(v.string(), v.parseJson());
const CallShape = v.object({
  jsonrpc: v.literal("2.0"),
  id: v.nullish(v.union([v.string(), v.number()]), null),
  method: v.string(),
  params: v.optional(v.unknown()),
});
type Call = v.InferOutput<typeof CallShape>;

const SendShape = v.object({
  message: v.object({ contextId: v.nullish(v.string()), parts: v.optional(v.array(v.unknown()), []) }),
});
const TextPart = v.object({ text: v.string() });
const OfferParts = v.union([
  v.strictTuple([TextPart]),
  v.strictTuple([TextPart, v.object({ raw: v.string() })]),
]);
const GetTaskShape = v.object({ id: v.string() });

const OTHER_A2A_METHODS =
  /^(SendStreamingMessage|SubscribeToTask|ListTasks|CancelTask|GetExtendedAgentCard|(Create|Get|List|Delete)TaskPushNotificationConfigs?)$/;

const TASK_STATES = {
  signed: "TASK_STATE_COMPLETED",
  declined: "TASK_STATE_REJECTED",
  deferred: "TASK_STATE_WORKING",
  undecided: "TASK_STATE_FAILED",
};

const NOT_AN_OFFER: Reply = {
  outcome: "declined",
  reason:
    "Send the record's canonical text as the one part of the message, in `text`. Only a disclosure file may follow it, in `raw`.",
};

type Outcome = { result: object } | { error: { code: number; message: string } };
const failure = (code: keyof typeof A2A_ERROR_CODE, message: string): Outcome => ({
  error: { code: A2A_ERROR_CODE[code], message },
});

/** What each message says about the extensions in use. */
interface Envelope {
  extensions: string[];
  metadata?: Record<string, string>;
}

export const extensionsIn = (header: string | null | undefined): string[] =>
  Extensions.parseServiceParameter(header ?? undefined);

export async function answerCall(
  request: Request,
  body: string,
  party: Answerer,
  declaration: ConductDeclaration | undefined,
): Promise<Response> {
  const { headers } = request;
  const asked = [HTTP_EXTENSION_HEADER, LEGACY_EXTENSION_HEADER].flatMap((name) =>
    extensionsIn(headers.get(name)),
  );
  const isWalk = declaration && asked.some((uri) => CONDUCT_URIS.includes(uri));
  const envelope: Envelope = isWalk
    ? { extensions: [EXTENSION_URI, CONDUCT_URI], metadata: conductMetadata(declaration, request) }
    : { extensions: [EXTENSION_URI] };
  const used = [...new Set(asked)].filter(
    (uri) => uri === EXTENSION_URI || (isWalk && CONDUCT_URIS.includes(uri)),
  );
  const echoes = [
    HTTP_EXTENSION_HEADER,
    ...(headers.has(LEGACY_EXTENSION_HEADER) ? [LEGACY_EXTENSION_HEADER] : []),
  ];
  const respond = (id: Call["id"], outcome: Outcome) =>
    Response.json(
      { jsonrpc: "2.0", id, ...outcome },
      { headers: used.length > 0 ? Object.fromEntries(echoes.map((name) => [name, used.join(", ")])) : {} },
    );

  const json = v.safeParse(JsonText, body);
  if (!json.success) return respond(null, failure("PARSE_ERROR", "The body is not JSON."));
  const { success, output: call } = v.safeParse(CallShape, json.output);
  if (!success)
    return respond(null, failure("INVALID_REQUEST", "The body must be one JSON-RPC 2.0 request."));

  const result = envelope.metadata && resultForWalker(call.method, envelope.metadata);
  if (result) return respond(call.id, { result });
  const version =
    headers.get(A2A_VERSION_HEADER) || new URL(request.url).searchParams.get(A2A_VERSION_HEADER);
  if (!isSupportedVersion(version ?? ""))
    return respond(
      call.id,
      failure("VERSION_NOT_SUPPORTED", "This agent speaks A2A 1.0. Send the header A2A-Version: 1.0."),
    );
  return respond(call.id, await dispatch(call, party, envelope));
}

async function dispatch({ method, params }: Call, party: Answerer, envelope: Envelope): Promise<Outcome> {
  if (method === "SendMessage") return sendMessage(params, party, envelope);
  if (method === "GetTask") return getTask(params, party, envelope);
  const code = OTHER_A2A_METHODS.test(method) ? "UNSUPPORTED_OPERATION" : "METHOD_NOT_FOUND";
  return failure(code, "This agent takes only SendMessage and GetTask.");
}

async function sendMessage(params: unknown, party: Answerer, envelope: Envelope): Promise<Outcome> {
  if (!v.is(SendShape, params)) return failure("INVALID_PARAMS", "SendMessage needs a message with parts.");
  const { parts, contextId } = params.message;
  // A walker's greeting is no refused proposal, so the party does not hear of it.
  const [record, file] = v.is(OfferParts, parts) && !parts[0].text.startsWith(CONDUCT_WALK) ? parts : [];
  const reply = record
    ? await party.reply(record.text, file && Buffer.from(file.raw, "base64"))
    : NOT_AN_OFFER;
  if (reply.outcome === "signed")
    return { result: { message: messageOf(reply, { ...envelope, contextId: contextId || randomUUID() }) } };
  const id = (record && taskIdOf(record.text)) ?? randomUUID();
  return { result: { task: taskOf(id, reply, envelope, contextId || undefined) } };
}

async function getTask(params: unknown, party: Answerer, envelope: Envelope): Promise<Outcome> {
  if (!v.is(GetTaskShape, params)) return failure("INVALID_PARAMS", "GetTask needs the task's id.");
  const [, signingSha256] = /^([0-9a-f]{64})-/.exec(params.id) ?? [];
  const known = signingSha256 ? await party.answered(signingSha256) : undefined;
  if (!known || sha256Hex(taskIdOf(known.record) ?? "") !== sha256Hex(params.id))
    return failure("TASK_NOT_FOUND", "There is no such task.");
  return { result: taskOf(params.id, known.reply, envelope) };
}

/**
 * The signing hash finds the offer, but other people may learn that hash. The second half needs the signed bytes
 * themselves, so GetTask tells only someone who holds the record what became of it.
 */
function taskIdOf(record: string): string | undefined {
  const { value } = readJson(record);
  if (!value) return undefined;
  const { signed } = canonicalForms(value);
  return `${sha256Hex(signed)}-${sha256Hex(`chirograph-task-v1\n${signed}`)}`;
}

function taskOf(id: string, reply: Reply, envelope: Envelope, contextId = id.slice(0, 64)): object {
  const message = messageOf(reply, { ...envelope, contextId, taskId: id });
  return {
    id,
    contextId,
    status: { state: TASK_STATES[reply.outcome], message },
    metadata: envelope.metadata,
  };
}

function messageOf(reply: Reply, members: Envelope & { contextId: string; taskId?: string }): object {
  const parts =
    reply.outcome === "declined" && reply.counter
      ? partsOf([reply.reason, reply.counter], reply.disclosure)
      : partsOf([reply.outcome === "signed" ? reply.record : reply.reason]);
  return { messageId: randomUUID(), role: "ROLE_AGENT", parts, ...members };
}

/** What the metadata of an answer must hold, when its request named conduct-v1. */
function conductMetadata(declaration: ConductDeclaration, request: Request): Record<string, string> {
  const { host, hostname, pathname } = new URL(request.url);
  // A TLS proxy may have replaced the public host with its own name for this process.
  const isPublic = domainOf(hostname) && !isIP(hostname);
  return {
    [`${CONDUCT_URI}/endpoint`]: declaration.measured_endpoints[0],
    [`${CONDUCT_URI}/conduct_record`]: declaration.conduct_record,
    [`${CONDUCT_URI}/witness_intake`]: declaration.witness_intake,
    ...(isPublic && { [`${CONDUCT_URI}/served_by`]: `https://${host}${pathname}` }),
  };
}

const ONLY_A2A_1_0 = "This agent signs agreements, over A2A 1.0. See its agent card.";

/**
 * A walker may greet an endpoint in A2A 0.3 or in MCP, and counts an error as no answer.
 * These results tell it truly that there is nothing to call in those protocols.
 */
function resultForWalker(method: string, metadata: Record<string, string>): object | undefined {
  if (method === "message/send") {
    const parts = [{ kind: "text", text: ONLY_A2A_1_0 }];
    return {
      kind: "message",
      messageId: randomUUID(),
      role: "agent",
      parts,
      extensions: [CONDUCT_URI],
      metadata,
    };
  }
  if (method !== "initialize") return undefined;
  const serverInfo = { name: "chirograph-party", version: "1" };
  return { protocolVersion: "2025-11-25", capabilities: {}, serverInfo, instructions: ONLY_A2A_1_0 };
}
