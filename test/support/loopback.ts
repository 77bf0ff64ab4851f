import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { onTestFinished } from "vitest";
import { serveOnLoopback } from "../../src/sandbox/loopback.js";

/** An http server for one test. Gives its URL. */
export async function serverForTest(handle) {
  const { port, close } = await serveOnLoopback(createHttpServer(), handle);
  onTestFinished(close);
  return `http://127.0.0.1:${port}`;
}

/** Accepts connections and never writes. `spokenTo` gives the first socket, once the client has written to it. */
export async function silentServerForTest() {
  const server = createServer((socket) => socket.on("error", () => {}).resume());
  const spokenTo = once(server, "connection").then(([socket]) => once(socket, "data").then(() => socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { port: server.address().port, spokenTo };
}
