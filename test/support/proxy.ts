import { createServer, request } from "node:http";
import { connect } from "node:net";
import { onTestFinished } from "vitest";
import { serveOnLoopback } from "../../src/sandbox/loopback.js";

/** A forward proxy that knows only the hosts in `ports`, each at that port of loopback. */
export async function proxyForTest(ports, { login = undefined } = {}) {
  const asked = [];
  const tunnels = [];
  const refusalOf = ({ method, url, headers }, host) => {
    asked.push(`${method} ${url}`);
    if (login && headers["proxy-authorization"] !== `Basic ${btoa(login)}`) return 407;
    return ports[host] ? undefined : 502;
  };
  const server = createServer().on("connect", (incoming, socket) => {
    const [host] = incoming.url.split(":");
    const refusal = refusalOf(incoming, host);
    if (refusal) return socket.end(`HTTP/1.1 ${refusal} No\r\n\r\n`);
    const upstream = connect(ports[host], "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const [from, to] of [
      [socket, upstream],
      [upstream, socket],
    ])
      from.on("error", () => to.destroy()).pipe(to);
    tunnels.push(socket, upstream);
  });
  const { port, close } = await serveOnLoopback(server, (incoming, response, body) => {
    const { hostname, pathname, search } = new URL(incoming.url);
    const refusal = refusalOf(incoming, hostname);
    if (refusal) return void response.writeHead(refusal).end();
    const { method, headers } = incoming;
    request(
      { host: "127.0.0.1", port: ports[hostname], path: pathname + search, method, headers },
      (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    ).end(body);
  });
  onTestFinished(() => {
    for (const socket of tunnels) socket.destroy();
    return close();
  });
  return { url: `http://127.0.0.1:${port}`, asked };
}
