// The tools that need no key, over streamable HTTP with no sessions.

import { createMcpHandler, originValidationResponse } from "@modelcontextprotocol/server";
import pLimit from "p-limit";
import type { Answer } from "../../core/api/recorder.js";
import { keylessTools, type ToolsRecorder } from "../../mcp/keyless-tools.js";
import { Capacity } from "../intake/capacity.js";
import { Failure, failureOf } from "../intake/failure.js";
import { MCP } from "../intake/limits.js";
import type { App, Context, Request } from "./context.js";
import type { Bodies } from "./requests.js";

export function mcpRoute(app: App, context: Context, bodies: Bodies): void {
  const inHand = new Capacity(MCP.bytesInHand);
  // A web page on another site must not reach the tools through its visitor's browser (MCP, Transports: Security).
  const ownHost = [new URL(context.publicUrl).hostname];

  app.all("/mcp", async (request) => {
    const foreign = originValidationResponse(request.req.raw, ownHost);
    if (foreign) return foreign;
    const { method, headers, url } = request.req.raw;
    const body = method === "POST" ? await bodies.read(request, MCP.bodyBytes) : undefined;

    return inHand.admit((body?.length ?? 0) + MCP.overheadBytes, async () => {
      // With no subscriptions every answer ends, so nothing is left open at shutdown.
      const handler = createMcpHandler(() => toolsFor(context, request).server, {
        maxSubscriptions: 0,
        maxRequestBodySize: MCP.bodyBytes,
      });
      try {
        const response = await handler.fetch(
          new globalThis.Request(url, { method, headers, body: body && new Uint8Array(body) }),
        );
        const bytes = new Uint8Array(await response.arrayBuffer());
        bodies.countUntilSent(request, bytes.length);
        return new Response(bytes.length > 0 ? bytes : null, response);
      } finally {
        await handler.close();
      }
    });
  });
}

/** One request can hold a batch of calls, so it is the calls that count against the rate limit. */
function toolsFor({ recorderFor, logger }: Context, request: Request) {
  const recorder = recorderFor(request);
  return keylessTools(withBoundedAnswers(recorder.withoutRateLimit()), {
    admit: () => recorder.countCall(),
    explain: (error) => failureOf(error, logger).message,
  });
}

/** A small batch could otherwise ask for a hundred of the largest bundles at once. */
function withBoundedAnswers(recorder: ToolsRecorder): ToolsRecorder {
  const oneAtATime = pLimit(1);
  let length = 0;
  const bounded = <T>(read: () => Promise<Answer<T>>) =>
    oneAtATime(async (): Promise<Answer<T>> => {
      if (length > MCP.batchAnswerBytes)
        return new Failure(
          413,
          "too_large",
          "The answers to this batch are too large. Make this call in a request of its own.",
        );
      const answer = await read();
      length += JSON.stringify(answer.value ?? "").length;
      return answer;
    });
  return {
    submit: (...given) => recorder.submit(...given),
    status: (...given) => bounded(() => recorder.status(...given)),
    bundle: (...given) => bounded(() => recorder.bundle(...given)),
  };
}
