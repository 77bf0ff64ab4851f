import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { counted } from "../core/base/display.js";
import { hasCode } from "../core/base/errors.js";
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
  /** Without this, a redirect is a failure. */
  redirects?: { atMost: number; sameOrigin?: boolean };
}

export interface Download {
  status: number;
  headers: IncomingHttpHeaders;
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
    const response = await connections.send(url, routeTo(url), { method, headers: allHeaders, body, signal });
    const { statusCode: status = 0, headers: answered } = response;
    if (!REDIRECTS.includes(status))
      return { status, headers: answered, body: await bodyIn(response, limit) };
    response.destroy();
    const next = answered.location ? URL.parse(answered.location, url.href) : null;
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
    throw new Unreachable(
      deadline.signal.aborted ? `no answer in ${counted(seconds, "second")}` : causeOf(error),
    );
  } finally {
    clearTimeout(timer);
  }
}

async function bodyIn(response: IncomingMessage, limit: number): Promise<Uint8Array> {
  try {
    if (limit > 0) return await readBody(response, limit);
  } catch (error) {
    // The status of a long error page says more than its length does.
    const isErrorPage = hasCode(error, "answer_too_large") && (response.statusCode ?? 0) >= 400;
    if (!isErrorPage)
      throw error instanceof Unreachable ? error : new Unreachable("the answer was cut short");
  }
  response.destroy();
  return new Uint8Array();
}
