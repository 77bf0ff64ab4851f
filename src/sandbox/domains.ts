// Lets a user's own programs serve and reach *.example domains, in place of DNS and a TLS proxy.

import { Agent, createServer, request as forwardRequest, type IncomingMessage } from "node:http";
import { connect } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { domainOf } from "../core/records/agreement/definitions.js";
import type { KeyHost } from "./key-host.js";
import { type Handler, type Loopback, serveOnLoopback } from "./loopback.js";

const USAGE = `PUT /DOMAIN       with a port as the body sends the domain's requests to that port on 127.0.0.1.
PUT /DOMAIN/PATH  serves the body at https://DOMAIN/PATH.
DOMAIN must end in .example. This address is also an HTTP proxy for those domains.
`;

function exampleDomain(name: string): string | undefined {
  const domain = domainOf(name);
  return domain?.endsWith(".example") ? domain : undefined;
}

/** The server that CHIROGRAPH_SANDBOX names. */
export function serveDomainRegistry(keyHost: KeyHost): Promise<Loopback> {
  const server = createServer().on("connect", (request, socket) => tunnel(request, socket, keyHost.port));
  return serveOnLoopback(server, ({ method, url = "" }, response, body) => {
    const [, name = "", path] = /^\/([^/]+)(\/.+)?\/?$/.exec(url) ?? [];
    const domain = exampleDomain(name);
    const port = Number(body.toString());
    const isPort = Number.isInteger(port) && port > 0 && port < 65_536;
    if (method !== "PUT" || !domain || !(path || isPort)) return void response.writeHead(400).end(USAGE);

    if (path) keyHost.routes.set(`https://${domain}${path}`, (_request, reply) => reply.end(body));
    else {
      // Documents that an earlier program left would hide those of this one.
      for (const route of keyHost.routes.keys())
        if (route.startsWith(`https://${domain}/`)) keyHost.routes.delete(route);
      keyHost.routes.set(domain, forwardTo(port));
    }
    response.writeHead(204).end();
  });
}

/** An idle one is closed before the five seconds after which a Node server would close it. */
const keptConnections = new Agent({ keepAlive: true, timeout: 2000, maxFreeSockets: 1024 });

/** Acts as the TLS proxy in front of a program that serves plain HTTP. */
export const forwardTo =
  (port: number): Handler =>
  ({ method, url: path, headers: { "transfer-encoding": _, ...headers } }, response, body) => {
    const request = forwardRequest(
      { host: "127.0.0.1", port, method, path, headers, agent: keptConnections },
      (reply) => {
        // These two are about the connection to the program, and not the one to its client.
        const { connection: _, "keep-alive": __, ...passedOn } = reply.headers;
        pipeline(reply, response.writeHead(reply.statusCode ?? 502, passedOn), () => {});
      },
    );
    request.on("error", () => {
      if (response.headersSent) response.destroy();
      else response.writeHead(502).end(`Nothing answers on port ${port} of the sandbox's machine.`);
    });
    response.on("close", () => response.writableFinished || request.destroy());
    request.end(body);
  };

/** For programs that do not read KEY_CONNECT_TO. It leads only to the sandbox's own hosts. */
function tunnel({ url = "" }: IncomingMessage, client: Duplex, port: number): void {
  client.on("error", () => {});
  if (!exampleDomain(url.replace(/:443$/, ""))) return void client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  client.write("HTTP/1.1 200 Connection established\r\n\r\n");
  pipeline(client, connect(port, "127.0.0.1"), client, () => client.destroy());
}
