import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { KEEP_ALIVE_MS } from "../../net/settings.js";
import { BODY, LOAD } from "../intake/limits.js";
import type { App } from "./context.js";

export interface Listener {
  url: string;
  /** Takes no new connection, and resolves when the requests in flight are answered. */
  close(): Promise<void>;
}

/** Longer than a slow body, a key fetch and a database time-out together. */
const DRAIN_MS = 25_000;

/** The app is made once the port is known, since it names its own URL. */
export async function listen(host: string, port: number, appAt: (url: string) => App): Promise<Listener> {
  const server = createServer({
    headersTimeout: BODY.seconds * 1000,
    requestTimeout: 2 * BODY.seconds * 1000,
    connectionsCheckingInterval: 1000,
    keepAliveTimeout: KEEP_ALIVE_MS,
  });
  server.maxConnections = LOAD.connections;
  server.setTimeout(30_000);
  await once(server.listen({ host, port, backlog: 4096 }), "listening");

  const url = `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  const handle = getRequestListener(appAt(url).fetch);
  const afterAccepting = acceptingFirst(server);
  server.on("request", (incoming, outgoing) =>
    afterAccepting(() => {
      if (!server.listening) outgoing.shouldKeepAlive = false;
      void handle(incoming, outgoing);
    }),
  );

  return {
    url,
    async close() {
      const closed = once(server.close(), "close");
      const sweep = setInterval(() => server.closeIdleConnections(), 50);
      const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
      await closed;
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
}

/**
 * Node accepts one connection in each turn of its event loop, and under load a turn is long, so the last of a thousand
 * new connections would wait for seconds while the old ones are served. This holds back new requests, which keeps the
 * turns short, until a turn passes with no connection to accept.
 */
function acceptingFirst(server: Server): (work: () => void) => void {
  let held: (() => void)[] | undefined;
  let hasAccepted = false;

  function releaseWhenQuiet(deadline: number): void {
    const isBusy = hasAccepted && performance.now() < deadline;
    hasAccepted = false;
    if (isBusy) return void setImmediate(releaseWhenQuiet, deadline);
    const released = held ?? [];
    held = undefined;
    for (const work of released) work();
  }

  server.on("connection", () => {
    hasAccepted = true;
    if (held) return;
    held = [];
    setImmediate(releaseWhenQuiet, performance.now() + LOAD.acceptingMs);
  });
  return (work) => (held ? void held.push(work) : work());
}
