// Calls to URLs that a stranger chose: key documents, webhooks and other agents.

import { Resolver } from "node:dns/promises";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { Connections, proxyFor, type Resolve, type Route } from "./connections.js";
import { type Download, type RequestOptions, request } from "./request.js";
import type { ConnectTo } from "./settings.js";
import { Unreachable } from "./unreachable.js";
import { hostnameOf } from "./urls.js";

const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR("2000::/3");

export function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.parse(text);
  return address.range() === "unicast" && (address.kind() === "ipv4" || address.match(GLOBAL_IPV6));
}

/** Not getaddrinfo, whose four threads a few slow name servers could occupy. */
function systemResolver(): Resolve {
  const resolver = new Resolver({ timeout: 2000, tries: 2 });
  return async (host) => {
    const answers = await Promise.allSettled([resolver.resolve4(host), resolver.resolve6(host)]);
    return answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
  };
}

/** The socket dials what this returns, so a name cannot be rebound between the check and the call. */
export const guardedResolver =
  (resolve: Resolve): Resolve =>
  async (host) => {
    const addresses = await resolve(host);
    if (addresses.length === 0) throw new Error("its host name does not resolve");
    if (!addresses.every(isPublicAddress))
      throw new Error("its host resolves to an address that is not public");
    return addresses;
  };

export interface DiallerOptions {
  connectTo: readonly ConnectTo[];
  resolve?: Resolve;
  /** Trusted in place of the system's authorities. */
  ca?: string;
}

export interface Dialler {
  /** Throws Unreachable, with the cause as a clause, or the reason of an aborted signal. */
  request(url: string, options: RequestOptions): Promise<Download>;
  /** The same as a standard `fetch`, for libraries that take one. */
  fetcher(limits: Pick<RequestOptions, "limit" | "seconds" | "keepAlive">): typeof fetch;
  /** Closes every connection. An idle one never keeps a process running. */
  close(): void;
}

const MAX_HOST_LENGTH = 253;
const STATUSES_WITHOUT_BODY = [204, 205, 304];

export function guardedDialler({ connectTo, resolve = systemResolver(), ca }: DiallerOptions): Dialler {
  const resolvePublic = guardedResolver(resolve);
  const connections = new Connections({ ca });

  function routeTo(url: URL): Route {
    const name = hostnameOf(url);
    if (url.protocol !== "https:" || name.length > MAX_HOST_LENGTH) throw notDiallable();
    if (isIP(name)) throw new Unreachable("it names an address rather than a host");
    const rule = connectTo.find(({ pattern }) =>
      pattern.startsWith("*.") ? name.endsWith(pattern.slice(1)) : name === pattern,
    );
    if (rule) return { address: { host: rule.host, port: rule.port } };
    const proxy = proxyFor(url);
    if (!proxy) return { resolve: resolvePublic };
    // The proxy resolves the name, so all that we can refuse is a name that is never public.
    if (!name.includes(".") || /\.(localhost|local|internal)$/.test(name))
      throw new Unreachable("its host name is not public");
    return { proxy };
  }

  async function dial(text: string, options: RequestOptions): Promise<Download> {
    const url = URL.parse(text);
    if (!url) throw notDiallable();
    return request(connections, routeTo, url, options);
  }

  return {
    request: dial,
    fetcher: (limits) => async (input, init) => {
      const asked = new Request(input, init);
      const { status, headers, body } = await dial(asked.url, {
        ...limits,
        method: asked.method,
        headers: Object.fromEntries(asked.headers),
        body: asked.body ? new Uint8Array(await asked.arrayBuffer()) : undefined,
        signal: init?.signal ?? asked.signal,
      });
      // These two describe the body before it was decompressed.
      const { "content-encoding": _encoding, "content-length": _length, ...others } = headers;
      return new Response(STATUSES_WITHOUT_BODY.includes(status) ? null : Uint8Array.from(body), {
        status,
        headers: others,
      });
    },
    close: () => connections.close(),
  };
}

const notDiallable = () => new Unreachable("it is not an https URL that can be dialled");
