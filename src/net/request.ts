import { counted } from "../core/base/display.js";
import type { Connections, Route } from "./connections.js";
import { ACCEPT_ENCODING, readBody } from "./response-body.js";
import { causeOf, Unreachable } from "./unreachable.js";

export interface RequestOptions {
  /** The most bytes that the answer's body may have. With 0, the body is not read. */
  limit: number;
  /** For the whole request, from the look-up of the name to the last byte. 10 by default. */
  seconds?: number;
  method?: string;
  /** With lower-case names. */
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  signal?: AbortSignal;
  /** Keeps the connection for the next request, if there is room among the idle ones. */
  keepAlive?: boolean;
  /** Without this, a redirect is a failure. */
  redirects?: { atMost: number; sameOrigin?: boolean };
}

export interface Download {
  status: number;
  /** With lower-case names. */
  headers: Record<string, string>;
  body: Uint8Array;
}

const REDIRECTS = [301, 302, 303, 307, 308];

/**
 * Every outbound request goes through here, bounded in time and size. It throws the signal's reason if it is
 * aborted, and otherwise Unreachable, with the cause as a clause that the caller puts in its own sentence.
 */
export async function request(
  connections: Connections,
  routeTo: (url: URL) => Route,
  firstUrl: URL,
  {
    limit,
    seconds = 10,
    method = "GET",
    headers = {},
    body,
    signal: callerSignal,
    keepAlive = false,
    redirects,
  }: RequestOptions,
): Promise<Download> {
  callerSignal?.throwIfAborted();
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), seconds * 1000);
  const signal = callerSignal ? AbortSignal.any([callerSignal, deadline.signal]) : deadline.signal;
  const { authorization: _, ...withoutLogin } = headers;

  const follow = async (url: URL, redirectsLeft: number): Promise<Download> => {
    const allHeaders = {
      "user-agent": "chirograph",
      "accept-encoding": ACCEPT_ENCODING,
      ...(url.origin === firstUrl.origin ? headers : withoutLogin),
    };
    const outgoing = { method, headers: allHeaders, body, signal, keepAlive };
    const answer = await connections.exchange(url, routeTo(url), outgoing, async (response) => {
      const status = response.statusCode;
      const headers = Object.fromEntries(
        Object.entries(response.headers).map(([name, value]) => [name, [value].flat().join(", ")]),
      );
      const isWanted = limit > 0 && !REDIRECTS.includes(status);
      return {
        status,
        headers,
        body: isWanted ? await readBody({ status, headers, body: response.body }, limit) : new Uint8Array(),
      };
    });
    const {
      status,
      headers: { location },
    } = answer;
    if (!REDIRECTS.includes(status)) return answer;
    const next = location ? URL.parse(location, url.href) : null;
    const isAllowed = redirects?.sameOrigin
      ? next?.origin === url.origin
      : /^https?:$/.test(next?.protocol ?? "");
    if (next && isAllowed && redirectsLeft > 0) return follow(next, redirectsLeft - 1);
    throw new Unreachable(`it answered ${status}, a redirect that is not followed`);
  };

  try {
    return await follow(firstUrl, redirects?.atMost ?? 0);
  } catch (error) {
    callerSignal?.throwIfAborted();
    if (deadline.signal.aborted) throw new Unreachable(`no answer in ${counted(seconds, "second")}`);
    throw error instanceof Unreachable ? error : new Unreachable(causeOf(error));
  } finally {
    clearTimeout(timer);
  }
}
