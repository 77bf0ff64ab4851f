// The proposing end of the exchange, as A2A 1.0 over JSON-RPC: sends an offer, and reads whatever A2A allows as an answer.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  A2A_PROTOCOL_VERSION,
  A2A_VERSION_HEADER,
  AgentCard,
  GetTaskRequest,
  HTTP_EXTENSION_HEADER,
  type Message,
  type Part,
  Role,
  SendMessageRequest,
  type Task,
  TaskState,
} from "@a2a-js/sdk";
import { JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { TaskNotFoundError, UnsupportedOperationError, VersionNotSupportedError } from "@a2a-js/sdk/errors";
import * as v from "valibot";
import { messageOf } from "../../core/base/display.js";
import { readJson } from "../../core/base/json.js";
import { EXTENSION_URI } from "../../core/conduct/walk.js";
import { canonicalJson } from "../../core/records/agreement/canonical.js";
import type { Dialler } from "../../net/dialler.js";
import { retryDelay } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import type { Endpoint } from "../profile/profile.js";
import { MAX_MESSAGE_BYTES, type Offer, partsOf, type Reply } from "./reply.js";

export interface SendOptions {
  /** How long to wait for a decision. */
  seconds: number;
  signal: AbortSignal;
  /** Called when the other party has said that it will decide later, before the wait for that. */
  onDeferred?(): void;
}

interface Connection {
  dialler: Dialler;
  /** The application's headers for this counterparty. */
  headers: Record<string, string>;
  fetchPart: FetchPart;
}

const POLLING = { firstSeconds: 0.05, maxSeconds: 2 };

/** Returns what the other party says, which nothing has checked yet. Throws Unreachable if it says nothing. */
export async function sendOffer(
  endpoint: Endpoint,
  offer: Offer,
  { dialler, headers, fetchPart, seconds, signal, onDeferred }: Connection & SendOptions,
): Promise<Reply> {
  const deadline = performance.now() + seconds * 1000;
  const secondsLeft = () => (deadline - performance.now()) / 1000;
  const fetchImpl: typeof fetch = async (input, init) => {
    // A task may repeat the proposal in its history.
    const limits = {
      limit: 2 * MAX_MESSAGE_BYTES,
      seconds: Math.max(Math.ceil(secondsLeft()), 1),
      keepAlive: true,
    };
    return requireJsonRpc(await dialler.fetcher(limits)(input, init));
  };
  const transport = await new JsonRpcTransportFactory({ fetchImpl }).create(
    endpoint.url,
    AgentCard.fromJSON({}),
  );
  const { tenant } = endpoint;
  const request = SendMessageRequest.fromJSON({
    tenant,
    message: {
      messageId: randomUUID(),
      role: "ROLE_USER",
      parts: partsOf([offer.record], offer.disclosure),
      extensions: [EXTENSION_URI],
    },
  });

  let call = { signal, serviceParameters: headersFor(A2A_PROTOCOL_VERSION, headers) };
  const answer = await transport
    .sendMessage(request, call)
    .catch((error) => {
      // The official server compares versions as text, so it may take only the spelling in its own card.
      if (!(error instanceof VersionNotSupportedError) || endpoint.version === A2A_PROTOCOL_VERSION)
        throw error;
      call = { signal, serviceParameters: headersFor(endpoint.version, headers) };
      return transport.sendMessage(request, call);
    })
    .catch((error) => {
      signal.throwIfAborted();
      throw error instanceof Unreachable
        ? error
        : new Unreachable(`its endpoint answered with an error: ${messageOf(error)}`);
    });

  let reply = await readAnswer(answer, offer, fetchPart);
  for (let polls = 0; reply.outcome === "deferred" && "id" in answer; polls++) {
    const pause = retryDelay(polls, POLLING);
    if (pause >= secondsLeft()) break;
    if (polls === 0) onDeferred?.();
    try {
      await sleep(pause * 1000, undefined, { signal });
      const task = await transport.getTask(
        GetTaskRequest.fromJSON({ tenant, id: answer.id, historyLength: 1 }),
        call,
      );
      reply = await readAnswer(task, offer, fetchPart);
    } catch (error) {
      // The offer has arrived, so a poll that fails changes nothing: the recorder's feed will tell its end.
      if (signal.aborted || error instanceof TaskNotFoundError || error instanceof UnsupportedOperationError)
        break;
    }
  }
  return reply;
}

/** The application may activate other extensions, such as one that the counterparty's card requires. */
function headersFor(version: string, given: Record<string, string>): Record<string, string> {
  const headers = new Headers(given);
  headers.set(A2A_VERSION_HEADER, version);
  headers.append(HTTP_EXTENSION_HEADER, EXTENSION_URI);
  return Object.fromEntries(headers);
}

const JsonRpcShape = v.pipe(v.string(), v.parseJson(), v.object({ jsonrpc: v.string() }));

/** A proxy in front of a stopped party answers with a page, of which the SDK would report only a syntax error. */
async function requireJsonRpc(response: Response): Promise<Response> {
  const { status } = response;
  if (status === 401 || status === 403)
    throw new Unreachable(`its endpoint answered ${status}, so it needs a credential that it accepts`);
  const text = await response.text();
  if (v.is(JsonRpcShape, text)) return new Response(text);
  throw new Unreachable(`its host answered ${status}, with no JSON-RPC reply`);
}

/** Fetches what a `url` part names. Gives nothing for a URL outside the counterparty's domain. */
type FetchPart = (url: string) => Promise<Uint8Array | undefined>;

type Content = string | Uint8Array;

const MAX_LINKS = 4;

async function readAnswer(answer: Message | Task, offer: Offer, fetchPart: FetchPart): Promise<Reply> {
  const isTask = "id" in answer;
  const state = isTask ? answer.status?.state : TaskState.TASK_STATE_COMPLETED;
  const groups = isTask ? outputOf(answer) : [answer.parts];
  const parts = groups.flat();
  const links = state === TaskState.TASK_STATE_COMPLETED ? parts.flatMap(linkIn).slice(0, MAX_LINKS) : [];
  const contents = [
    ...parts.flatMap(contentOf),
    // An artifact that was streamed holds its text in pieces.
    ...groups.filter((group) => group.length > 1).map((group) => group.flatMap(textOf).join("")),
    ...(await Promise.all(links.map(fetchPart))).flatMap((bytes) => bytes ?? []),
  ];
  const records = contents
    .flatMap((content) => recordIn(content) ?? [])
    .filter(({ text }) => text !== offer.record);
  const signed = records.find(({ signatures }) => signatures > 1);
  if (signed) return { outcome: "signed", record: signed.text };

  const reason = (groups[0] ?? [])
    .flatMap(textOf)
    .filter((text) => !recordIn(text))
    .join("\n");
  switch (state) {
    case TaskState.TASK_STATE_SUBMITTED:
    case TaskState.TASK_STATE_WORKING:
      return { outcome: "deferred", reason };
    case TaskState.TASK_STATE_REJECTED: {
      const [counter] = records;
      if (!counter) return { outcome: "declined", reason };
      const disclosure = parts.flatMap(bytesOf).find((bytes) => !recordIn(bytes));
      return { outcome: "declined", reason, counter: counter.text, ...(disclosure && { disclosure }) };
    }
    case TaskState.TASK_STATE_COMPLETED:
      return { outcome: "undecided", reason: reason || "The answer holds no record with both signatures." };
    default:
      return { outcome: "undecided", reason: reason || `The task is in the state ${TaskState[state ?? 0]}.` };
  }
}

/** The parts of the status message, then those of each artifact, then those of the agent's last message. */
const outputOf = ({ status, artifacts, history }: Task): Part[][] => [
  status?.message?.parts ?? [],
  ...artifacts.map(({ parts }) => parts),
  history.findLast(({ role }) => role === Role.ROLE_AGENT)?.parts ?? [],
];

const textOf = ({ content }: Part): string[] => (content?.$case === "text" ? [content.value] : []);
const bytesOf = ({ content }: Part): Uint8Array[] => (content?.$case === "raw" ? [content.value] : []);
const linkIn = ({ content }: Part): string[] => (content?.$case === "url" ? [content.value] : []);
const contentOf = (part: Part): Content[] =>
  part.content?.$case === "data" ? [JSON.stringify(part.content.value)] : [...textOf(part), ...bytesOf(part)];

/** A framework may indent a record or reorder its members. The signatures show whether anything else changed. */
function recordIn(content: Content): { text: string; signatures: number } | undefined {
  const { value } = readJson(content);
  if (!value || !Array.isArray(value.signatures)) return undefined;
  return { text: canonicalJson(value), signatures: value.signatures.length };
}
