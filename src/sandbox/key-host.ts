import { createServer as createTlsServer } from "node:https";
import { LRUCache } from "lru-cache";
import { createAuthority } from "./authority.js";
import { type Handler, serveOnLoopback } from "./loopback.js";

/** One https server on loopback that stands in for every party's host. */
export class KeyHost {
  port = 0;
  certificate = "";
  /** Hosts that drop every connection. */
  readonly down = new Set<string>();
  /** How many requests each host has had. */
  readonly requests = new Map<string, number>();
  /** Handlers by exact URL, or by host for all of its other paths. */
  readonly routes = new Map<string, Handler>();
  close = async () => {};

  static async start(): Promise<KeyHost> {
    const host = new KeyHost();
    const { certificate, contextFor } = createAuthority();
    const contexts = new LRUCache({ max: 10_000, memoMethod: contextFor });
    const server = createTlsServer({
      SNICallback: (name, done) => done(null, contexts.memo(name)),
      // As long as nginx keeps an idle connection by default.
      keepAliveTimeout: 75_000,
    });
    return Object.assign(host, { certificate }, await serveOnLoopback(server, host.#handle));
  }

  publish(url: string, document: object | string): void {
    const text = typeof document === "string" ? document : JSON.stringify(document);
    this.routes.set(url, (_request, response) =>
      response.setHeader("content-type", "application/json").end(text),
    );
  }

  readonly #handle: Handler = (request, response, body) => {
    const host = request.headers.host ?? "";
    this.requests.set(host, (this.requests.get(host) ?? 0) + 1);
    if (this.down.has(host)) return void request.socket.destroy();
    const route = this.routes.get(`https://${host}${request.url}`) ?? this.routes.get(host);
    if (route) route(request, response, body);
    else response.writeHead(404).end();
  };
}
