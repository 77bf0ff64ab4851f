import { counted, messageOf } from "../core/base/display.js";
import { concatBytes } from "../core/base/encoding.js";

/** Another server could not be reached, or gave no usable answer. That is never a verdict. */
export class Unreachable extends Error {
  override name = "Unreachable";
}

export async function readAtMost(chunks: AsyncIterable<Uint8Array>, limit: number): Promise<Uint8Array> {
  const read: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    length += chunk.length;
    if (length > limit) throw new Unreachable(`the answer is over ${counted(limit, "byte")}`);
    read.push(chunk);
  }
  return Buffer.concat(read);
}

/** fetch hides the useful part of an error in its cause. */
export function causeOf(error: unknown): string {
  if (error instanceof AggregateError) return causeOf(error.errors[0]);
  if (error instanceof Error && error.name === "TimeoutError") return "no answer in time";
  // OpenSSL's own message is a line of thread ids and source paths.
  if (error instanceof Error && "library" in error && "reason" in error)
    return `TLS failed (${error.reason})`;
  return error instanceof Error && error.cause ? causeOf(error.cause) : messageOf(error);
}

export interface Download {
  status: number;
  headers: Headers;
  body: Uint8Array;
}

/** One request to a server that the operator or user chose, bounded in time and size. */
export async function download(
  url: string,
  { limit, seconds = 10, ...init }: RequestInit & { limit: number; seconds?: number },
): Promise<Download> {
  try {
    const response = await fetch(url, {
      redirect: "error",
      ...init,
      signal: AbortSignal.timeout(seconds * 1000),
    });
    const body = response.body ? await readAtMost(response.body, limit) : concatBytes();
    return { status: response.status, headers: response.headers, body };
  } catch (error) {
    throw new Unreachable(`${URL.canParse(url) ? new URL(url).origin : url}: ${causeOf(error)}`);
  }
}

export function bodyOf({ status, body }: Download, source: string): Uint8Array {
  if (status !== 200) throw new Unreachable(`${source} answered ${status}`);
  return body;
}

export const withoutTrailingSlash = (url: string): string => url.replace(/\/+$/, "");
