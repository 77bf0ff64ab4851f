// The proposing end of the exchange, as A2A 1.0 over JSON-RPC.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  A2A_PROTOCOL_VERSION,
  A2A_VERSION_HEADER,
  AgentCard,
  GetTaskRequest,
  HTTP_EXTENSION_HEADER,
  SendMessageRequest,
} from "@a2a-js/sdk";
import { JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { TaskNotFoundError, UnsupportedOperationError, VersionNotSupportedError } from "@a2a-js/sdk/errors";
import * as v from "valibot";
import { messageOf } from "../../core/base/display.js";
import type { Dialler } from "../../net/dialler.js";
import { retryDelay } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import { type Endpoint, EXTENSION_URI } from "../profile/profile.js";
import { type FetchPart, readAnswer } from "./answer.js";
import { MAX_MESSAGE_BYTES, type Offer, partsOf, type Reply } from "./reply.js";

export interface SendOptions {
  /** How long to wait for a decision. */
  seconds: number;
  signal: AbortSignal;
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
  { dialler, headers, fetchPart, seconds, signal }: Connection & SendOptions,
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
    await sleep(pause * 1000, undefined, { signal }).catch(() => signal.throwIfAborted());
    try {
      const task = await transport.getTask(
        GetTaskRequest.fromJSON({ tenant, id: answer.id, historyLength: 1 }),
        call,
      );
      reply = await readAnswer(task, offer, fetchPart);
    } catch (error) {
      signal.throwIfAborted();
      // The offer has arrived, so a poll that fails changes nothing: the recorder's feed will tell its end.
      if (error instanceof TaskNotFoundError || error instanceof UnsupportedOperationError) break;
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
