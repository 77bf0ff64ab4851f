import { promisify } from "node:util";
import { brotliDecompress, unzip } from "node:zlib";
import { counted, quoted } from "../core/base/display.js";
import { hasCode } from "../core/base/errors.js";
import { Unreachable } from "./unreachable.js";

const DECOMPRESSORS = new Map([
  ["gzip", promisify(unzip)],
  ["x-gzip", promisify(unzip)],
  ["deflate", promisify(unzip)],
  ["br", promisify(brotliDecompress)],
]);
/** Not deflate, which servers disagree about (RFC 9110, section 8.4.1.2). */
export const ACCEPT_ENCODING = "gzip, br";

/** A sign-in page, an error page or a single-page site often answers 200 for any path. */
export const looksLikeWebPage = (body: Uint8Array): boolean =>
  /^\s*<(!doctype|!--|\?xml|(html|head|body|meta|title|script|h1|div|p)\b)/i.test(
    Buffer.from(body.subarray(0, 256)).toString(),
  );

interface Arriving {
  status: number;
  headers: Record<string, string>;
  body: AsyncIterable<Buffer>;
}

/** The body, decompressed. It may not pass `limit` bytes, before or after. */
export async function readBody({ status, headers, body }: Arriving, limit: number): Promise<Uint8Array> {
  const bytes = await readUpTo(body, limit);
  const content = bytes && (await decompressed(bytes, headers["content-encoding"], limit));
  if (content) return content;
  // The status of a long error page says more than its length does.
  if (status >= 400) return new Uint8Array();
  const what = headers["content-type"]?.startsWith("text/html") ? "a web page of " : "";
  throw new Unreachable(`the answer is ${what}over ${counted(limit, "byte")}`, { code: "answer_too_large" });
}

async function readUpTo(body: AsyncIterable<Buffer>, limit: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  try {
    for await (const chunk of body) {
      length += chunk.length;
      if (length > limit) return undefined;
      chunks.push(chunk);
    }
  } catch {
    throw new Unreachable("the answer was cut short");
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
