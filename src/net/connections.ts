// How a request reaches its server: directly or through a proxy, on a new connection or a kept one.
// Each connection is one undici Client. Undici's own pools cannot close a connection that is still being opened, so a
// host that stalls its handshakes would keep our sockets after their requests had been given up.
import { lookup } from "node:dns/promises";
import { BlockList, connect, isIP, type Socket } from "node:net";
import { createSecureContext } from "node:tls";
import type { buildConnector, Client, Dispatcher } from "undici";
import { hasCode } from "../core/base/errors.js";
import { causeOf, Unreachable } from "./unreachable.js";
import { type Endpoint, hostnameOf, parseEndpoint, portOf } from "./urls.js";

/** Longer than a key stays in the cache, so that its refresh finds the connection open. */
const IDLE_SECONDS = 70;
/** Other people's hosts must not be able to use up our file descriptors. */
const MAX_IDLE_CONNECTIONS = 1024;

/** Gives the addresses of a host. */
export type Resolve = (host: string) => Promise<string[]>;

/** Where to connect for a URL. With nothing set, that is wherever the system resolves its host to. */
export interface Route {
  proxy?: Endpoint;
  address?: { host: string; port: string };
  /** Exactly the addresses that this gives are dialled. */
  resolve?: Resolve;
}

interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body: string | Uint8Array | undefined;
  /** Closes the connection, whatever stage it is at. */
  signal: AbortSignal;
  keepAlive: boolean;
}

interface Connection {
  /** The origin and the proxy. Only requests that share both may share a connection. */
  name: string;
  client: Client;
  close(): void;
}

const systemLookup: Resolve = async (host) =>
  (await lookup(host, { all: true })).map(({ address }) => address);

export class Connections {
  readonly #open = new Set<Connection>();
  /** The most recently used is last. */
  #idle: Connection[] = [];
  /** Loaded on first use, since many commands that could make a request never do. */
  #undici: typeof import("./undici.js") | undefined;
  #startTls: buildConnector.connector | undefined;

  /** `ca` is trusted in place of the system's authorities. `maxIdle` counts all hosts together. */
  constructor(private readonly options: { ca?: string; maxIdle?: number } = {}) {}

  /** Sends one request, and gives its answer to `read`. The connection is kept only if the whole body was read. */
  async exchange<T>(
    url: URL,
    route: Route,
    outgoing: Outgoing,
    read: (response: Dispatcher.ResponseData) => Promise<T>,
  ): Promise<T> {
    this.#undici ??= await import("./undici.js");
    const { signal, keepAlive } = outgoing;
    signal.throwIfAborted();
    const name = `${url.origin} ${route.proxy?.url.origin} ${route.proxy?.authorization}`;
    const kept = keepAlive ? this.#takeIdle(name) : undefined;
    const connection = kept ?? this.#connect(this.#undici, name, url, route);
    let response: Dispatcher.ResponseData | undefined;
    signal.addEventListener("abort", connection.close);
    try {
      response = await connection.client.request(requestOf(url, route, outgoing));
      // An error in a body that nobody reads must not end the process.
      response.body.on("error", () => {});
      return await read(response);
    } catch (error) {
      if (response) throw error;
      // A server may close an idle connection just as we use it again.
      if (kept && hasCode(error, "UND_ERR_SOCKET", "ECONNRESET", "EPIPE"))
        return this.exchange(url, route, outgoing, read);
      throw route.proxy
        ? new Unreachable(`${causeOf(error)}, through the proxy ${route.proxy.url.host}`)
        : error;
    } finally {
      signal.removeEventListener("abort", connection.close);
      const isReusable = keepAlive && response?.body.readableEnded && connection.client.stats.connected;
      if (isReusable && this.#idle.length < (this.options.maxIdle ?? MAX_IDLE_CONNECTIONS))
        this.#idle.push(connection);
      else connection.close();
    }
  }

  close(): void {
    for (const connection of this.#open) connection.close();
  }

  #takeIdle(name: string): Connection | undefined {
    const place = this.#idle.findLastIndex((connection) => connection.name === name);
    return place < 0 ? undefined : this.#idle.splice(place, 1)[0];
  }

  #connect(undici: typeof import("./undici.js"), name: string, url: URL, route: Route): Connection {
    const closing = new AbortController();

    const clientOn = (server: URL, openSocket: () => Promise<Socket>) =>
      new undici.Client(server.origin, {
        // The request's own deadline covers every stage.
        headersTimeout: 0,
        bodyTimeout: 0,
        keepAliveTimeout: IDLE_SECONDS * 1000,
        keepAliveMaxTimeout: IDLE_SECONDS * 1000,
        connect: (options, done) =>
          void openSocket()
            .then((socket) => {
              if (server.protocol !== "https:") return done(null, socket);
              // One context for all connections. By default each would get its own, which costs time and memory.
              this.#startTls ??= undici.buildConnector({
                timeout: 0,
                secureContext: createSecureContext({ ca: this.options.ca }),
              });
              const servername = isIP(hostnameOf(server)) ? undefined : hostnameOf(server);
              this.#startTls({ ...options, servername, httpSocket: socket }, done);
            })
            .catch((error) => done(error, null)),
      });

    const directClient = (server: URL, { address, resolve = systemLookup }: Route = {}) =>
      clientOn(server, async () => {
        const { host, port } = address ?? { host: hostnameOf(server), port: portOf(server) };
        return connectToAny(await resolve(host), Number(port), closing.signal);
      });

    const { proxy } = route;
    const client = !proxy
      ? directClient(url, route)
      : url.protocol === "https:"
        ? clientOn(url, () => tunnel(directClient(proxy.url), proxy, url))
        : directClient(proxy.url);
    const connection = {
      name,
      client,
      close: () => {
        this.#open.delete(connection);
        this.#idle = this.#idle.filter((other) => other !== connection);
        void client.destroy();
        closing.abort();
      },
    };
    client.on("disconnect", () => this.#idle.includes(connection) && connection.close());
    this.#open.add(connection);
    return connection;
  }
}

function requestOf(
  url: URL,
  { proxy }: Route,
  { method, headers, body }: Outgoing,
): Dispatcher.RequestOptions {
  const path = url.pathname + url.search;
  // A proxy is asked for a plain http URL whole, with no tunnel.
  return proxy && url.protocol === "http:"
    ? { method, body, path: url.origin + path, headers: { ...headers, host: url.host, ...loginTo(proxy) } }
    : { method, body, path, headers: { ...headers, host: url.host } };
}

/** RFC 9110, section 9.3.6. */
async function tunnel(toProxy: Client, proxy: Endpoint, url: URL): Promise<Socket> {
  const path = `${url.hostname}:${portOf(url)}`;
  const { statusCode, socket } = await toProxy.connect({ path, headers: { host: path, ...loginTo(proxy) } });
  if (statusCode === 200) return socket as Socket;
  socket.on("error", () => {}).destroy();
  throw new Unreachable(`the request for a tunnel was answered with ${statusCode}`);
}

const loginTo = ({ authorization }: Endpoint) =>
  authorization ? { "proxy-authorization": authorization } : {};

/** RFC 8305's pause between two attempts. */
const STAGGER_MS = 250;
/** A stranger's name server can list any number of addresses, and each attempt holds a file descriptor. */
const MAX_ATTEMPTS = 4;

/** IPv4 and IPv6 in turn, starting with the family of the first address. */
function alternating(addresses: string[]): string[] {
  const family = isIP(addresses[0] ?? "");
  const first = addresses.filter((address) => isIP(address) === family);
  const other = addresses.filter((address) => isIP(address) !== family);
  return addresses.flatMap((_, i) => [first[i] ?? [], other[i] ?? []].flat());
}

/**
 * Connects to whichever address answers first. Node's own way gives up on each address after 250 ms, so it never
 * reaches a distant host whose last address is dead. Here the earlier attempts go on while later ones start.
 * The signal destroys the socket, also after it has connected.
 */
export function connectToAny(addresses: string[], port: number, signal: AbortSignal): Promise<Socket> {
  const waiting = alternating(addresses).slice(0, MAX_ATTEMPTS);
  const connecting = new Set<Socket>();
  let firstError: Error | undefined;
  let timer: NodeJS.Timeout | undefined;

  return new Promise((resolve, reject) => {
    function tryNext(): void {
      clearTimeout(timer);
      const host = signal.aborted ? undefined : waiting.shift();
      if (host === undefined) {
        if (connecting.size === 0) reject(firstError ?? signal.reason);
        return;
      }
      const socket = connect({
        host,
        port,
        signal,
        noDelay: true,
        keepAlive: true,
        keepAliveInitialDelay: 60_000,
      });
      connecting.add(socket);
      timer = setTimeout(tryNext, STAGGER_MS);
      socket.on("error", (error) => {
        firstError ??= error;
        if (connecting.delete(socket)) tryNext();
      });
      socket.once("connect", () => {
        clearTimeout(timer);
        for (const other of connecting) if (other !== socket) other.destroy();
        connecting.clear();
        resolve(socket);
      });
    }
    tryNext();
  });
}

// HTTPS_PROXY, HTTP_PROXY and NO_PROXY, read as curl reads them.

const variable = (name: string) => (process.env[name.toLowerCase()] || process.env[name])?.trim();

/** The proxy through which to reach a URL, if any. */
export function proxyFor(url: URL): Endpoint | undefined {
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const value = variable(name);
  const exemptions =
    variable("NO_PROXY")
      ?.toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (!value || exemptions.some((entry) => exempts(entry, url))) return undefined;
  const proxy = parseEndpoint(value.includes("://") ? value : `http://${value}`);
  if (!proxy)
    throw new Unreachable(`${name} must be an http or https URL, such as http://proxy.example:3128`);
  return proxy;
}

/** An entry is `*`, a name with its subdomains, an address or a CIDR range. A name or address may have a port. */
function exempts(entry: string, url: URL): boolean {
  const host = hostnameOf(url);
  if (entry === "*" || entry === host) return true;
  if (entry.includes("/")) return isInRange(host, entry);
  const [, name, port = portOf(url)] = /^(?:\*?\.|\[)?(.*?)[\].]?(?::(\d+))?$/.exec(entry) ?? [];
  return port === portOf(url) && (host === name || (!isIP(host) && host.endsWith(`.${name}`)));
}

function isInRange(address: string, range: string): boolean {
  const [network = "", bits = ""] = range.split("/");
  const [family, length] = isIP(address) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  if (!isIP(address) || isIP(network) !== isIP(address) || !/^\d+$/.test(bits) || Number(bits) > length)
    return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}
