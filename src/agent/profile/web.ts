// What a party answers over HTTP.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { a2aEndpoint } from "../a2a/endpoint.js";
import { MAX_MESSAGE_BYTES, type Reply } from "../a2a/reply.js";
import { documentsOf } from "./own-profile.js";
import { PATHS, type Profile } from "./profile.js";

export type FetchHandler = (request: Request) => Promise<Response>;

export function partyHandler(profile: Profile, reply: (record: string) => Promise<Reply>): FetchHandler {
  const app = new Hono();
  for (const [path, bytes] of Object.entries(documentsOf(profile))) {
    const headers = {
      // Somebody else wrote the conduct record, so no browser may render it under this party's origin.
      "content-type": path === PATHS.conduct ? "application/octet-stream" : "application/json",
      "x-content-type-options": "nosniff",
      // A record pins the hash of these bytes, so a proxy must neither change them nor serve older ones.
      "cache-control": "no-cache, no-transform",
    };
    app.get(path, () => new Response(Uint8Array.from(bytes), { headers }));
  }
  const endpoint = a2aEndpoint(profile, reply);
  app.post(PATHS.endpoint, bodyLimit({ maxSize: MAX_MESSAGE_BYTES }), (c) => endpoint(c.req.raw));
  app.all(PATHS.endpoint, (c) => c.text("Send an A2A SendMessage call by POST.\n", 405, { allow: "POST" }));
  return async (request) => app.fetch(request);
}

/** Serves plain HTTP until the signal is aborted, and returns the port. */
export async function serve(
  handler: FetchHandler,
  port: number,
  host: string,
  signal: AbortSignal,
): Promise<number> {
  // This runs inside other people's programs, so it leaves their global Request and Response alone.
  const listener = getRequestListener(handler, { overrideGlobalObjects: false });
  const server = createServer({ requestTimeout: 30_000 }, listener);
  await once(server.listen({ port, host, signal }), "listening");
  signal.addEventListener("abort", () => server.closeAllConnections());
  return (server.address() as AddressInfo).port;
}
