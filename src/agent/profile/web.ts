// What a party answers over HTTP, and the ways to put that on its domain.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HEX_32_BYTES } from "../../core/base/encoding.js";
import { EXTENSION_URI } from "../../core/conduct/walk.js";
import { download } from "../../net/request.js";
import { KEEP_ALIVE_MS } from "../../net/settings.js";
import { Unreachable } from "../../net/unreachable.js";
import { answerCall, extensionsIn } from "../a2a/endpoint.js";
import { type Answerer, MAX_MESSAGE_BYTES } from "../a2a/reply.js";
import type { OwnProfile } from "./own-profile.js";
import { EARLIER_CARD, PATHS } from "./profile.js";

export type FetchHandler = (request: Request) => Promise<Response>;

/** Anyone can send a proposal with a disclosure file, and each stays in memory until it is answered. */
const MAX_BUFFERED_BYTES = 64 * 1024 * 1024;

export function partyFetch(own: OwnProfile, party: Answerer): FetchHandler {
  const app = new Hono();
  app.get(PATHS.key, async () => documentResponse(await own.keyDocument(), "application/json"));
  const pinned = (file: "card" | "conduct", type: string) => async (c: Context) => {
    const card = c.req.query(EARLIER_CARD) ?? "";
    const profile = await (HEX_32_BYTES.test(card) ? own.earlier(card) : own.served());
    return profile ? documentResponse(profile[file].bytes, type) : c.notFound();
  };
  app.get(PATHS.card, async (c, next) => {
    await own.noteCardRequest(namesOurExtension(c.req.header("a2a-extensions")));
    await next();
  });
  app.get(PATHS.card, pinned("card", "application/json"));
  // Somebody else wrote the conduct record, so no browser may render it under this party's origin.
  app.get(PATHS.conduct, pinned("conduct", "application/octet-stream"));

  let bufferedBytes = 0;
  for (const path of new Set([PATHS.endpoint, URL.parse(own.endpoint)?.pathname ?? PATHS.endpoint])) {
    app.post(path, bodyLimit({ maxSize: MAX_MESSAGE_BYTES }), async (c) => {
      const body = await c.req.text();
      if (bufferedBytes > MAX_BUFFERED_BYTES)
        return c.text("This party is busy.\n", 503, { "retry-after": "5" });
      bufferedBytes += body.length;
      try {
        return await answerCall(c.req.raw, body, party, await own.declaration());
      } finally {
        bufferedBytes -= body.length;
      }
    });
    app.all(path, (c) => c.text("Send an A2A SendMessage call by POST.\n", 405, { allow: "POST" }));
  }
  return async (request) => app.fetch(request);
}

const namesOurExtension = (header: string | undefined) => extensionsIn(header).includes(EXTENSION_URI);

const documentResponse = (bytes: Uint8Array, type: string) =>
  new Response(Uint8Array.from(bytes), {
    headers: {
      "content-type": type,
      "x-content-type-options": "nosniff",
      // A record pins the hash of these bytes, so a proxy must neither change them nor serve older ones.
      "cache-control": "no-cache, no-transform",
    },
  });

// This runs inside other people's programs, so it leaves their global Request and Response alone.
const listenerOf = (handler: FetchHandler) => getRequestListener(handler, { overrideGlobalObjects: false });

/**
 * For Express, and so for a server built on the A2A SDK. It answers for the party's three documents and for calls
 * that name the agreement extension, and passes on every other request.
 */
export function partyMiddleware({ fetch }: { fetch: FetchHandler }) {
  const listener = listenerOf(fetch);
  return (request: IncomingMessage, response: ServerResponse, next: () => void): void => {
    const [path = ""] = (request.url ?? "").split("?");
    const isForParty =
      request.method === "POST"
        ? namesOurExtension(request.headers["a2a-extensions"]?.toString())
        : [PATHS.key, PATHS.card, PATHS.conduct].includes(path);
    if (isForParty) void listener(request, response);
    else next();
  };
}

/** Serves plain HTTP until the signal is aborted, and returns the port. */
export async function serve(
  handler: FetchHandler,
  port: number,
  host: string,
  signal: AbortSignal,
): Promise<number> {
  const server = createServer(
    { requestTimeout: 30_000, keepAliveTimeout: KEEP_ALIVE_MS },
    listenerOf(handler),
  );
  await once(server.listen({ port, host, signal }), "listening");
  signal.addEventListener("abort", () => server.closeAllConnections());
  return (server.address() as AddressInfo).port;
}

/**
 * Tells `chirograph sandbox` what a real party would set up in DNS and its web server. The domain's requests go to
 * the port, if there is one, and its documents stay served after the party exits.
 */
export async function publishInSandbox(
  domainUrl: string,
  documents: Record<string, Uint8Array>,
  port?: number,
): Promise<void> {
  const put = async (path: string, body: string | Uint8Array) => {
    const reply = await download(domainUrl + path, { method: "PUT", body, limit: 4096 }).catch((error) => {
      throw new Unreachable(
        `CHIROGRAPH_SANDBOX is set, but no sandbox answers there (${error.message}). Start \`chirograph sandbox\` and use the settings that it prints.`,
      );
    });
    if (reply.status !== 204)
      throw new Unreachable(`The sandbox answered ${reply.status}: ${Buffer.from(reply.body)}`);
  };
  if (port !== undefined) await put("", String(port));
  await Promise.all(Object.entries(documents).map(([path, bytes]) => put(path, bytes)));
}
