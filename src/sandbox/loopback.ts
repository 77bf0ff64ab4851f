import { once } from "node:events";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

export type Handler = (request: IncomingMessage, response: ServerResponse, body: Buffer) => void;

export interface Loopback {
  port: number;
  /** With `http`, whatever the server speaks. */
  url: string;
  close(): Promise<void>;
}

export async function serveOnLoopback(server: Server, handle: Handler): Promise<Loopback> {
  server.on("request", (request, response) => {
    buffer(request).then(
      (body) => handle(request, response, body),
      () => response.destroy(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    port,
    url: `http://127.0.0.1:${port}`,
    async close() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}
