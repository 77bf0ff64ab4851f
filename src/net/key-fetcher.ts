import { isIP } from "node:net";
import { buildConnector, Client, type Dispatcher } from "undici";
import type { Shaped } from "../core/base/shape.js";
import { trim } from "../core/records/agreement/definitions.js";
import type { Kind, PublishedKey } from "../core/records/format.js";
import { formatOf } from "../core/records/kinds.js";
import { guardedLookup, type Resolve, systemResolver } from "./address-guard.js";
import { causeOf, readAtMost, Unreachable } from "./download.js";
import type { ConnectTo } from "./settings.js";

export const KEY_FETCH = { seconds: 5, bytes: 16 * 1024 };

/** Throws Unreachable, with the cause, for anything but a well-formed key document. */
export type FetchKeys = (kind: Kind, url: string, signal?: AbortSignal) => Promise<PublishedKey[]>;

export interface KeyFetcherOptions {
  connectTo: ConnectTo[];
  resolve?: Resolve;
  /** Trusted in place of the system's authorities. */
  ca?: string;
}

export function keyFetcher({ connectTo, resolve = systemResolver(), ca }: KeyFetcherOptions): FetchKeys {
  const timeout = KEY_FETCH.seconds * 1000;
  const guarded = buildConnector({ ca, timeout, lookup: guardedLookup(resolve) });
  const direct = buildConnector({ ca, timeout });
  const connect: buildConnector.connector = (options, done) => {
    const name = options.hostname.replace(/\.$/, "");
    const rule = connectTo.find(({ pattern }) =>
      pattern.startsWith("*.") ? name.endsWith(pattern.slice(1)) : name === pattern,
    );
    if (rule) direct({ ...options, hostname: rule.host, port: rule.port, servername: name }, done);
    else guarded(options, done);
  };

  return async (kind, text, signal) => {
    const url = dialable(text);
    // A connection of its own: keys are cached, so one kept open would only hold a stranger's socket.
    const client = new Client(url.origin, { connect });
    const stop = (why: string) => void client.destroy(new Unreachable(why));
    const timer = setTimeout(stop, timeout, `no answer in ${KEY_FETCH.seconds} seconds`);
    signal?.addEventListener("abort", () => stop("it was slow while the service was busy"));
    try {
      const { redirects, read } = formatOf(kind).keyDocument;
      return wellFormed(read(await get(client, url, redirects)));
    } catch (error) {
      throw new Unreachable(causeOf(error));
    } finally {
      clearTimeout(timer);
      void client.destroy();
    }
  };
}

function dialable(text: string): URL {
  const url = URL.canParse(trim(text)) ? new URL(trim(text)) : undefined;
  if (url?.protocol !== "https:" || url.hostname.length > 254)
    throw new Unreachable("it is not an https URL that can be dialled");
  // An address needs no look-up, and so would pass the guard unseen.
  if (isIP(url.hostname) || url.hostname.startsWith("["))
    throw new Unreachable("it names an address rather than a host");
  return url;
}

async function get(client: Dispatcher, url: URL, redirectsLeft: number): Promise<Uint8Array> {
  const headers = { accept: "application/json", "user-agent": "chirograph" };
  const response = await client.request({ method: "GET", path: url.pathname + url.search, headers });
  const { statusCode, body } = response;
  if (statusCode === 200) return readAtMost(body, KEY_FETCH.bytes);
  await body.dump({ limit: 0 });
  const { location } = response.headers;
  if (![301, 302, 303, 307, 308].includes(statusCode) || typeof location !== "string")
    throw new Unreachable(`it answered ${statusCode}`);
  const next = new URL(location, url);
  if (next.origin !== url.origin || redirectsLeft === 0)
    throw new Unreachable(`it answered ${statusCode}, a redirect that is not followed`);
  return get(client, next, redirectsLeft - 1);
}

function wellFormed<T>(document: Shaped<T>): T {
  if (document.fault) throw new Unreachable(`it is not a key document (${document.fault.why.slice(0, 200)})`);
  return document.value;
}
