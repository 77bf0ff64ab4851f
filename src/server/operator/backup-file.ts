// The format of a backup: gzip around lines of text, each a word, a space and JSON.
//
//   chirograph-backup-v1 {"made_at": …, "migrations": […], "counters": {…}, "log": {…}, "is_move": false}
//   TABLE [{…}, {…}]        as many as it takes, each table after those that it refers to
//   end "SHA-256 of all the lines above"

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { pipeline, Readable } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import * as v from "valibot";
import { InputError } from "../../core/base/errors.js";
import { LARGE_ROWS } from "../store/dump.js";

const FORMAT = "chirograph-backup-v1";
const END = "end";
/** Well above a page of the largest rows. */
const MAX_LINE_BYTES = 128 * 2 ** 20;
const NEWLINE = 0x0a;

const HeaderShape = v.object({
  made_at: v.string(),
  migrations: v.array(v.string()),
  counters: v.record(v.string(), v.number()),
  // Release 0.2.0 wrote neither of these.
  log: v.optional(
    v.object({ first_key: v.string(), filings: v.number(), checkpoint: v.nullable(v.string()) }),
  ),
  is_move: v.optional(v.boolean()),
});
export type Header = v.InferOutput<typeof HeaderShape>;

/** Some rows of one table, as the text of a JSON array. */
export interface Page {
  table: string;
  rows: string;
}

export function encodeBackup(header: Header, pages: AsyncIterable<Page>): Readable {
  async function* lines() {
    const hash = createHash("sha256");
    const line = (word: string, json: string) => {
      const bytes = Buffer.from(`${word} ${json}\n`);
      hash.update(bytes);
      return bytes;
    };
    yield line(FORMAT, JSON.stringify(header));
    for await (const { table, rows } of pages) yield line(table, rows);
    yield `${END} "${hash.digest("hex")}"\n`;
  }
  // An error reaches whoever reads the last stream.
  return pipeline(Readable.from(lines(), { objectMode: false }), createGzip({ level: 1 }), () => {});
}

const notABackup = (path: string) =>
  new InputError(
    "wrong_kind",
    `${path} is not a backup that chirograph backup wrote, or its start is damaged.`,
  );
const damaged = (path: string) => new InputError("malformed", `${path} is damaged.`);
const cutShort = (path: string) => new InputError("truncated", `${path} is cut short.`);

export async function readHeader(path: string): Promise<Header> {
  try {
    for await (const line of linesOf(path)) {
      const [word, json] = split(line);
      if (word !== FORMAT) break;
      return v.parse(HeaderShape, JSON.parse(String(json)));
    }
  } catch (error) {
    if (
      error instanceof InputError ? error.code === "truncated" : error instanceof Error && "syscall" in error
    )
      throw error;
  }
  throw notABackup(path);
}

/** Which log a backup is of, and how much of it. */
export async function logIn(path: string): Promise<NonNullable<Header["log"]>> {
  const { log } = await readHeader(path);
  if (log) return log;
  const found = { first_key: "", filings: 0, checkpoint: null };
  for await (const { table, rows } of readPages(path, () => {})) {
    if (table === "log_identity") found.first_key = JSON.parse(rows)[0].log_key;
    if (table === "filings") found.filings += JSON.parse(rows).length;
  }
  return found;
}

/** The pages are known to be intact only when this ends without an error. */
export async function* readPages(
  path: string,
  onProgress: (bytes: number, total: number) => void,
): AsyncGenerator<Page> {
  const { size } = await stat(path);
  const hash = createHash("sha256");
  let hasEnded = false;
  for await (const line of linesOf(path, (bytes) => onProgress(bytes, size))) {
    const [word, json] = split(line);
    if (hasEnded || (word === END && String(json) !== `"${hash.copy().digest("hex")}"`)) throw damaged(path);
    hash.update(line);
    if (word === END) hasEnded = true;
    else if (word === LARGE_ROWS) for (const row of rowsIn(json)) yield { table: word, rows: `[${row}]` };
    else if (word !== FORMAT) yield { table: word, rows: String(json) };
  }
  if (!hasEnded) throw cutShort(path);
}

function split(line: Buffer): [word: string, json: Buffer] {
  const space = line.indexOf(" ");
  return [line.toString("utf8", 0, space), line.subarray(space + 1, -1)];
}

/** Release 0.2.0 put 32 pinned files on a line. Their rows hold only hex, so a closing brace ends one. */
function* rowsIn(array: Buffer): Generator<Buffer> {
  for (let start = 1, end = array.indexOf("}"); end > 0; start = end + 2, end = array.indexOf("}", start))
    yield array.subarray(start, end + 1);
}

/** Each with its newline. Unlike node:readline, this neither reads far ahead nor accepts a line of any length. */
async function* linesOf(path: string, onRead: (bytes: number) => void = () => {}): AsyncGenerator<Buffer> {
  const file = createReadStream(path);
  const chunks: AsyncIterable<Buffer> = pipeline(file, createGunzip({ chunkSize: 2 ** 18 }), () => {});
  let [parts, length]: [Buffer[], number] = [[], 0];
  try {
    for await (let chunk of chunks) {
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE)) {
        yield Buffer.concat([...parts, chunk.subarray(0, end + 1)]);
        [parts, length, chunk] = [[], 0, chunk.subarray(end + 1)];
      }
      parts.push(chunk);
      length += chunk.length;
      if (length > MAX_LINE_BYTES) throw damaged(path);
      onRead(file.bytesRead);
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "Z_BUF_ERROR") throw cutShort(path);
    throw code === "Z_DATA_ERROR" ? damaged(path) : error;
  }
  if (length > 0) throw damaged(path);
}
