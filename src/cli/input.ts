import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import type { Readable } from "node:stream";
import { keccak_256 } from "@noble/hashes/sha3.js";
import type { Signer } from "../core/base/ed25519.js";
import { BASE64_32_BYTES } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { MAX_JSON_BYTES, readJson } from "../core/base/json.js";
import type { JsonObject } from "../core/base/json-value.js";
import { signerFromPem } from "../core/base/private-key.js";
import type { HashName } from "../core/ots/operations.js";
import { systemCause } from "./exit.js";

let isStandardInputRead = false;

async function eachChunk(path: string, take: (chunk: Buffer) => boolean): Promise<void> {
  if (path === "-" && isStandardInputRead)
    throw new InputError("bad_option", "Only one file can be read from standard input.");
  isStandardInputRead ||= path === "-";
  const stream: Readable = path === "-" ? process.stdin : createReadStream(path);
  try {
    for await (const chunk of stream) if (!take(chunk)) break;
  } catch (error) {
    throw new InputError("unreadable_file", `${path}: ${systemCause(error)}.`);
  }
}

/** Stops just past the largest size that any reader accepts, and leaves the refusal to the reader. */
export async function readInput(path: string): Promise<Uint8Array> {
  const chunks: Buffer[] = [];
  let length = 0;
  await eachChunk(path, (chunk) => {
    chunks.push(chunk);
    length += chunk.length;
    return length <= MAX_JSON_BYTES;
  });
  return Buffer.concat(chunks);
}

/** Reads a file and makes something of it. Whatever is wrong with it is said with its name. */
export async function fromFile<T>(path: string, read: (bytes: Uint8Array) => T | Promise<T>): Promise<T> {
  const bytes = await readInput(path);
  return naming(path, () => read(bytes));
}

/** The private key in a file. A key that was given in place of the file's name is never repeated in a message. */
export async function readSigner(path: string): Promise<Signer> {
  if (path.includes("-----BEGIN") || (BASE64_32_BYTES.test(path) && !existsSync(path)))
    throw new InputError(
      "bad_key",
      "--key takes the name of a private key's file, and this is the text of a key. A public key cannot sign.",
    );
  return fromFile(path, signerFromPem);
}

export function jsonObjectIn(bytes: Uint8Array): JsonObject {
  const reading = readJson(bytes);
  if (reading.fault) throw new InputError(reading.fault.code, reading.fault.why);
  return reading.value;
}

/** Of the exact bytes, and of a file of any size. */
export async function hashFile(path: string, name: HashName = "sha256"): Promise<Uint8Array> {
  const hash = name === "keccak256" ? keccak_256.create() : createHash(name);
  await eachChunk(path, (chunk) => Boolean(hash.update(chunk)));
  return hash.digest();
}

/** In one pass, since standard input can be read only once. `start` is cut as `readInput` cuts it. */
export async function readAndHash(path: string): Promise<{ start: Uint8Array; sha256: Uint8Array }> {
  const hash = createHash("sha256");
  const chunks: Buffer[] = [];
  let length = 0;
  await eachChunk(path, (chunk) => {
    if (length <= MAX_JSON_BYTES) chunks.push(chunk);
    length += chunk.length;
    return Boolean(hash.update(chunk));
  });
  return { start: Buffer.concat(chunks), sha256: hash.digest() };
}
