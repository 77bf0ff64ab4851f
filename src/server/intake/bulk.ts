// Filing many records with one request, one record a line.
import pLimit from "p-limit";
import type { BulkLine } from "../../core/api/documents.js";
import { thousands } from "../../core/base/display.js";
import type { Kind } from "../../core/records/format.js";
import type { CheckResult } from "./check.js";
import type { Client } from "./clients.js";
import { badRequest, Failure, failureOf } from "./failure.js";
import { BODY, BULK, tooLarge } from "./limits.js";
import type { Shared } from "./recorder.js";
import { progressOf } from "./status.js";

/** Enough to keep every thread busy, and few enough that a record from another request does not wait long behind them. */
const CHECKS_AT_ONCE = 64;
/** Each may fetch two keys, which leaves some of the process's fetches to other requests. */
const FILINGS_AT_ONCE = 200;

const LINE_FEED = 0x0a;
const [OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, QUOTE] = Buffer.from('[]{"');
const isSpace = (byte: number | undefined) =>
  byte === 0x20 || byte === 0x09 || byte === 0x0d || byte === LINE_FEED;

/** Leaves out empty lines and a byte order mark. JSON that is laid out in another way is refused as a whole. */
export function linesOf(body: Uint8Array): Uint8Array[] {
  const bytes = Buffer.from(body.buffer, body.byteOffset, body.length);
  const lines: Buffer[] = [];
  for (let start = bytes.toString("utf8", 0, 3) === "\uFEFF" ? 3 : 0; start < bytes.length; start++) {
    if (isSpace(bytes[start])) continue;
    const lineFeed = bytes.indexOf(LINE_FEED, start);
    const next = lineFeed < 0 ? bytes.length : lineFeed;
    let end = next;
    while (isSpace(bytes[end - 1])) end--;
    if (lines.push(bytes.subarray(start, end)) > BULK.lines) break;
    start = next;
  }

  if (lines[0]?.[0] === OPEN_BRACKET && bytes.findLast((byte) => !isSpace(byte)) === CLOSE_BRACKET)
    throw notOneALine("The body is a JSON array", "jq -c '.[]'");
  // A line that ends by opening an object, before one that starts with a member's name.
  if (lines.some((line, i) => line.at(-1) === OPEN_BRACE && lines[i + 1]?.[0] === QUOTE))
    throw notOneALine("The body holds a record that is indented over several lines", "jq -c .");
  if (lines.length > BULK.lines)
    throw new Failure(413, "too_large", `The body has more than ${thousands(BULK.lines)} lines.`);
  return lines;
}

const notOneALine = (cause: string, command: string) =>
  badRequest(
    `${cause}, but this route takes one whole record on each line, so nothing was filed. Send each record as it was signed, or rewrite the file with ${command}, or file the records with chirograph submit.`,
  );

/** Never rejects: each line gets its own result, in order. */
export async function fileLines(
  shared: Shared,
  lines: Uint8Array[],
  kind: Kind,
  client: Client,
): Promise<BulkLine[]> {
  const { site, submissions, logger } = shared;
  const { recorderDomain } = site;
  const [checking, filing] = [pLimit(CHECKS_AT_ONCE), pLimit(FILINGS_AT_ONCE)];

  async function file(body: Uint8Array, checked: CheckResult): Promise<BulkLine> {
    try {
      const outcome = await submissions.file({ body, kind, recorderDomain }, checked, client);
      if (outcome.result === "filed")
        return { http_status: 201, canonical_sha256: outcome.facts.address, status: "pending_anchor" };
      const { status = "pending_anchor" } = await progressOf(site.store, outcome.first);
      return { http_status: 200, canonical_sha256: outcome.first.address, status, dedup: true };
    } catch (error) {
      return lineOf(failureOf(error, logger), checked.facts?.address);
    }
  }

  async function check(body: Uint8Array): Promise<CheckResult> {
    if (body.length > BODY.bytes) throw tooLarge(BODY.bytes);
    return site.checker.forFiling({ body, kind, recorderDomain }, "remembered");
  }

  const checks = lines.map((body) => ({
    body,
    check: checking(check, body).catch((error) => failureOf(error, logger)),
  }));
  const results: (BulkLine | Promise<BulkLine>)[] = [];
  // Lines that depend on each other are filed in order: copies of one record, and an agreement and its statements.
  const earlier = new Map<string, Promise<BulkLine>>();
  for (const { body, check } of checks) {
    const checked = await check;
    if (checked instanceof Failure) {
      results.push(lineOf(checked));
      continue;
    }
    const identity = checked.facts?.about?.agreement ?? checked.facts?.identity;
    const start = () => filing(file, body, checked);
    const result = (identity && earlier.get(identity)?.then(start)) || start();
    if (identity) earlier.set(identity, result);
    results.push(result);
  }
  return Promise.all(results);
}

export const lineOf = ({ status, error, retryAfterSeconds }: Failure, address?: string): BulkLine => ({
  http_status: status,
  canonical_sha256: address ?? null,
  status: null,
  ...error,
  retry_after: retryAfterSeconds,
});
