// Calls to a server that the operator or the user chose: calendars, Bitcoin, witnesses and services.

import { Connections } from "./connections.js";
import { proxyFor } from "./proxy.js";
import { type Download, type RequestOptions, request } from "./request.js";
import { retryAfterOf } from "./retry.js";
import { Unreachable } from "./unreachable.js";
import { requireEndpoint } from "./urls.js";

const connections = new Connections();

/** One request, with no address guard. A user name and password in the URL are sent as Basic authorization. */
export async function download(text: string, options: RequestOptions): Promise<Download> {
  const { url, authorization } = requireEndpoint(text);
  const headers = { ...(authorization && { authorization }), ...options.headers };
  try {
    return await request(connections, (next) => ({ proxy: proxyFor(next) }), url, {
      keepAlive: true,
      ...options,
      headers,
    });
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
