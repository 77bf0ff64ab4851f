import type { IncomingMessage } from "node:http";
import { promisify } from "node:util";
import { brotliDecompress, inflateRaw, unzip } from "node:zlib";
import { counted, quoted } from "../core/base/display.js";
import { Unreachable } from "./unreachable.js";

type Decompress = (bytes: Buffer, options: { maxOutputLength: number }) => Promise<Buffer>;

const hasZlibHeader = (bytes: Buffer) => bytes.length > 1 && (bytes.readUInt8() & 0x0f) === 8;

const DECOMPRESSORS = new Map<string, Decompress>([
  ["gzip", promisify(unzip)],
  ["x-gzip", promisify(unzip)],
  // Some servers leave out the zlib wrapper (RFC 9110, section 8.4.1.2).
  ["deflate", (bytes, options) => promisify(hasZlibHeader(bytes) ? unzip : inflateRaw)(bytes, options)],
  ["br", promisify(brotliDecompress)],
]);
export const ACCEPT_ENCODING = "gzip, deflate, br";

/** A sign-in page, an error page or a single-page site often answers 200 for any path. */
export const looksLikeWebPage = (body: Uint8Array): boolean =>
  /^\s*<(!doctype|!--|\?xml|(html|head|body|meta|title|script|h1|div|p)\b)/i.test(
    Buffer.from(body.subarray(0, 256)).toString(),
  );

/** The body, decompressed. It may not pass `limit` bytes, before or after. */
export async function readBody(response: IncomingMessage, limit: number): Promise<Uint8Array> {
  const what = response.headers["content-type"]?.startsWith("text/html") ? "a web page of " : "";
  const tooLarge = () =>
    new Unreachable(`the answer is ${what}over ${counted(limit, "byte")}`, { code: "answer_too_large" });
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of response) {
    length += chunk.length;
    if (length > limit) throw tooLarge();
    chunks.push(chunk);
  }

  const body = Buffer.concat(chunks);
  const encoding = response.headers["content-encoding"]?.toLowerCase() || "identity";
  if (encoding === "identity" || length === 0) return body;
  const decompress = DECOMPRESSORS.get(encoding);
  if (!decompress) throw new Unreachable(`the answer has an unknown Content-Encoding, ${quoted(encoding)}`);
  return decompress(body, { maxOutputLength: limit }).catch((error) => {
    if (error.code === "ERR_BUFFER_TOO_LARGE") throw tooLarge();
    throw new Unreachable(`the answer is marked as ${encoding}, but cannot be decompressed`);
  });
}
