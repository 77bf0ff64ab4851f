// How a request reaches its server: directly or through a proxy, on a new connection or a kept one.
// It uses node:http, because fetch cannot close a connection that is still being opened.
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { isIP, type LookupFunction, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { createSecureContext, type SecureContext } from "node:tls";
import { causeOf, Unreachable } from "./unreachable.js";
import { type Endpoint, hostnameOf, portOf } from "./urls.js";

/** Longer than a key stays in the cache, so that its refresh finds the connection open. */
const IDLE_SECONDS = 70;
/** Other people's hosts must not be able to use up our file descriptors. */
const MAX_IDLE_CONNECTIONS = 1024;

/** Where to connect for a URL. With nothing set, that is wherever the system resolves its host to. */
export interface Route {
  proxy?: Endpoint;
  address?: { host: string; port: string };
  lookup?: LookupFunction;
}

export interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body: string | Uint8Array | undefined;
  signal: AbortSignal;
}

interface TunnelOptions extends https.RequestOptions {
  openTunnel?: () => Promise<Socket>;
}

class TunnellingAgent extends https.Agent {
  readonly #idle = new Set<Duplex>();
  readonly #watched = new WeakSet<Duplex>();
  #context: SecureContext | undefined;

  constructor(
    options: https.AgentOptions,
    private readonly maxIdle: number,
  ) {
    super(options);
  }

  override createConnection(options: TunnelOptions, done: (error: Error | null, socket: Duplex) => void) {
    // One for all connections. By default each would get its own, which costs time and memory.
    this.#context ??= createSecureContext({ ca: this.options.ca });
    const shared = { ...options, secureContext: this.#context };
    if (!options.openTunnel) return super.createConnection(shared);
    options
      .openTunnel()
      .then((socket) => super.createConnection({ ...shared, socket } as https.RequestOptions))
      .then((secured) => done(null, secured as Duplex), done as (error: Error) => void);
    return undefined;
  }

  override keepSocketAlive(socket: Duplex) {
    if (this.#idle.size >= this.maxIdle) return false;
    if (!this.#watched.has(socket)) this.#watched.add(socket.once("close", () => this.#idle.delete(socket)));
    this.#idle.add(socket);
    return super.keepSocketAlive(socket);
  }

  override reuseSocket(socket: Duplex, request: http.ClientRequest) {
    this.#idle.delete(socket);
    super.reuseSocket(socket, request);
  }
}

interface ConnectionOptions {
  keepAlive: boolean;
  /** Trusted in place of the system's authorities. */
  ca?: string;
  /** The most https connections that are kept, to all hosts together. */
  maxIdle?: number;
}

export class Connections {
  readonly #plain: http.Agent;
  readonly #secure: https.Agent;

  constructor({ keepAlive, ca, maxIdle = MAX_IDLE_CONNECTIONS }: ConnectionOptions) {
    const options = { keepAlive, maxFreeSockets: 32, timeout: IDLE_SECONDS * 1000 };
    this.#plain = new http.Agent(options);
    this.#secure = new TunnellingAgent({ ...options, ca }, maxIdle);
  }

  /** Resolves when the answer's headers have come. Aborting closes the socket, whatever stage it is at. */
  async send(url: URL, route: Route, outgoing: Outgoing): Promise<http.IncomingMessage> {
    const request = this.#open(url, route, outgoing);
    try {
      // Once the answer has begun, an error also reaches whoever reads its body.
      request.on("error", () => {}).end(outgoing.body);
      const [response] = await once(request, "response", { signal: outgoing.signal });
      return response;
    } catch (error) {
      // A server may close an idle connection just as we use it again.
      if (request.reusedSocket && wasClosed(error)) return this.send(url, route, outgoing);
      throw route.proxy
        ? new Unreachable(`${causeOf(error)}, through the proxy ${route.proxy.url.host}`)
        : error;
    }
  }

  close(): void {
    this.#plain.destroy();
    this.#secure.destroy();
  }

  #open(url: URL, { proxy, address, lookup }: Route, { method, headers, signal }: Outgoing) {
    const request = {
      method,
      signal,
      path: url.pathname + url.search,
      headers: { ...headers, host: url.host },
    };
    if (proxy && url.protocol === "http:") {
      return this.#request(proxy.url, {
        ...request,
        path: url.origin + request.path,
        headers: { ...request.headers, ...loginTo(proxy) },
      });
    }
    const openTunnel = proxy && (() => this.#tunnel(proxy, url, signal));
    return this.#request(url, { ...request, ...address, lookup, openTunnel });
  }

  #request(server: URL, options: TunnelOptions): http.ClientRequest {
    const host = hostnameOf(server);
    const all = { host, port: portOf(server), servername: isIP(host) ? "" : host, ...options };
    return server.protocol === "https:"
      ? https.request({ agent: this.#secure, ...all })
      : http.request({ agent: this.#plain, ...all });
  }

  /** RFC 9110, section 9.3.6. */
  async #tunnel(proxy: Endpoint, url: URL, signal: AbortSignal): Promise<Socket> {
    const path = `${url.hostname}:${portOf(url)}`;
    const headers = { host: path, ...loginTo(proxy) };
    const request = this.#request(proxy.url, { method: "CONNECT", path, headers, signal });
    const [{ statusCode }, socket] = await once(request.end(), "connect");
    if (statusCode === 200) return socket;
    socket.destroy();
    throw new Unreachable(`the request for a tunnel was answered with ${statusCode}`);
  }
}

const loginTo = ({ authorization }: Endpoint) =>
  authorization ? { "proxy-authorization": authorization } : {};

const wasClosed = (error: unknown) =>
  error instanceof Error && "code" in error && (error.code === "ECONNRESET" || error.code === "EPIPE");
