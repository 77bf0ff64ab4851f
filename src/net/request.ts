import { promisify } from "node:util";
import { brotliDecompress, unzip } from "node:zlib";
import type { Dispatcher } from "undici";
import { counted, quoted } from "../core/base/display.js";
import { hasCode } from "../core/base/errors.js";
import { Connections, proxyFor, type Route } from "./connections.js";
import { retryAfterOf } from "./retry.js";
import { causeOf, Unreachable } from "./unreachable.js";
import { requireEndpoint } from "./urls.js";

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
/** Not deflate, which servers disagree about (RFC 9110, section 8.4.1.2). */
const USUAL_HEADERS = { "user-agent": "chirograph", "accept-encoding": "gzip, br" };

/**
 * Every outbound request goes through here, bounded in time and size. It throws the signal's reason if it is
 * aborted, and otherwise Unreachable, with the cause as a clause that the caller puts in its own sentence.
 */
export async function request(
  connections: Connections,
  routeTo: (url: URL) => Route,
  firstUrl: URL,
  options: RequestOptions,
): Promise<Download> {
  const { limit, seconds = 10, method = "GET", body, keepAlive = false, redirects } = options;
  options.signal?.throwIfAborted();
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), seconds * 1000);
  const signal = options.signal ? AbortSignal.any([options.signal, deadline.signal]) : deadline.signal;

  const follow = async (url: URL, redirectsLeft: number): Promise<Download> => {
    const headers: Record<string, string> = { ...USUAL_HEADERS, ...options.headers };
    if (url.origin !== firstUrl.origin) delete headers.authorization;
    const outgoing = { method, headers, body, signal, keepAlive };
    const answer = await connections.exchange(url, routeTo(url), outgoing, (reply) =>
      readReply(reply, limit),
    );
    if (!REDIRECTS.includes(answer.status)) return answer;
    const next = answer.headers.location ? URL.parse(answer.headers.location, url.href) : null;
    const isAllowed = redirects?.sameOrigin
      ? next?.origin === url.origin
      : /^https?:$/.test(next?.protocol ?? "");
    if (next && isAllowed && redirectsLeft > 0) return follow(next, redirectsLeft - 1);
    throw new Unreachable(`it answered ${answer.status}, a redirect that is not followed`);
  };

  try {
    return await follow(firstUrl, redirects?.atMost ?? 0);
  } catch (error) {
    options.signal?.throwIfAborted();
    if (deadline.signal.aborted) throw new Unreachable(`no answer in ${counted(seconds, "second")}`);
    throw error instanceof Unreachable ? error : new Unreachable(causeOf(error));
  } finally {
    clearTimeout(timer);
  }
}

const DECOMPRESSORS = new Map([
  ["gzip", promisify(unzip)],
  ["x-gzip", promisify(unzip)],
  ["deflate", promisify(unzip)],
  ["br", promisify(brotliDecompress)],
]);

/** A sign-in page, an error page or a single-page site often answers 200 for any path. */
export const looksLikeWebPage = (body: Uint8Array): boolean =>
  /^\s*<(!doctype|!--|\?xml|(html|head|body|meta|title|script|h1|div|p)\b)/i.test(
    Buffer.from(body.subarray(0, 256)).toString(),
  );

/** The body is decompressed. It may not pass `limit` bytes, before or after. */
async function readReply(reply: Dispatcher.ResponseData, limit: number): Promise<Download> {
  const status = reply.statusCode;
  const headers = Object.fromEntries(
    Object.entries(reply.headers).map(([name, value]) => [name, [value].flat().join(", ")]),
  );
  if (limit === 0 || REDIRECTS.includes(status)) return { status, headers, body: new Uint8Array() };
  const bytes = await readUpTo(reply.body, limit).catch(() => {
    throw new Unreachable("the answer was cut short");
  });
  const body = bytes && (await decompressed(bytes, headers["content-encoding"], limit));
  // The status of a long error page says more than its length does.
  if (body || status >= 400) return { status, headers, body: body ?? new Uint8Array() };
  const what = headers["content-type"]?.startsWith("text/html") ? "a web page of " : "";
  throw new Unreachable(`the answer is ${what}over ${counted(limit, "byte")}`, { code: "answer_too_large" });
}

/** Undefined as soon as the body passes the limit. */
export async function readUpTo(body: AsyncIterable<Uint8Array>, limit: number): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of body) {
    length += chunk.length;
    if (length > limit) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Undefined if the result would pass the limit. */
async function decompressed(
  bytes: Buffer,
  header: string | undefined,
  limit: number,
): Promise<Buffer | undefined> {
  const encoding = header?.toLowerCase() || "identity";
  if (encoding === "identity" || bytes.length === 0) return bytes;
  const decompress = DECOMPRESSORS.get(encoding);
  if (!decompress) throw new Unreachable(`the answer has an unknown Content-Encoding, ${quoted(encoding)}`);
  try {
    return await decompress(bytes, { maxOutputLength: limit });
  } catch (error) {
    if (hasCode(error, "ERR_BUFFER_TOO_LARGE")) return undefined;
    throw new Unreachable(`the answer is marked as ${encoding}, but cannot be decompressed`);
  }
}

// Calls to a server that the operator or the user chose: calendars, Bitcoin, witnesses and services.

const connections = new Connections();

/** One request, with no address guard. A user name and password in the URL are sent as Basic authorization. */
export async function download(text: string, options: RequestOptions): Promise<Download> {
  const { url, authorization } = requireEndpoint(text);
  const headers = { ...(authorization && { authorization }), ...options.headers };
  const routeTo = (next: URL) => ({ proxy: proxyFor(next) });
  try {
    return await request(connections, routeTo, url, { keepAlive: true, ...options, headers });
  } catch (error) {
    throw error instanceof Unreachable ? new Unreachable(`${url.origin}: ${error.message}`, error) : error;
  }
}

export function bodyOf({ status, headers, body }: Download, source: string): Uint8Array {
  if (status !== 200)
    throw new Unreachable(`${source} answered ${status}`, { retryAfterSeconds: retryAfterOf(headers) });
  return body;
}

export const textOf = ({ body }: Download): string => Buffer.from(body).toString().trim();
