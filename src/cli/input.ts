import { createHash, type Hash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { keccak_256 } from "@noble/hashes/sha3.js";
import { printable } from "../core/base/display.js";
import type { Signer } from "../core/base/ed25519.js";
import { BASE64_32_BYTES } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { MAX_JSON_BYTES, readJson } from "../core/base/json.js";
import type { JsonObject } from "../core/base/json-value.js";
import { signerFromPem } from "../core/base/private-key.js";
import type { HashName } from "../core/ots/operations.js";
import { systemCause } from "./exit.js";

let isStandardInputRead = false;

async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  if (path === "-" && isStandardInputRead)
    throw new InputError("bad_option", "Only one file can be read from standard input.");
  isStandardInputRead ||= path === "-";
  try {
    yield* path === "-" ? process.stdin : createReadStream(path);
  } catch (error) {
    throw new InputError("unreadable_file", `${path}: ${systemCause(error)}.`);
  }
}

/**
 * Keeps just over the largest size that any reader accepts, and leaves the refusal to the reader. A `hash` is given
 * the whole file in the same pass, since standard input can be read only once.
 */
export async function readInput(path: string, hash?: Hash): Promise<Uint8Array> {
  const kept: Buffer[] = [];
  let length = 0;
  for await (const chunk of chunksOf(path)) {
    if (length <= MAX_JSON_BYTES) kept.push(chunk);
    length += chunk.length;
    if (hash) hash.update(chunk);
    else if (length > MAX_JSON_BYTES) break;
  }
  return Buffer.concat(kept);
}

export const namedInput = async (name: string) => ({ name, content: await readInput(name) });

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
  for await (const chunk of chunksOf(path)) hash.update(chunk);
  return hash.digest();
}

/** Asks on standard error. Only a yes on standard input counts. */
export async function confirm(question: string): Promise<boolean> {
  const { createInterface } = await import("node:readline");
  process.stderr.write(`${printable(question)} [y/N] `);
  const input = createInterface({ input: process.stdin });
  const { value = "" } = await input[Symbol.asyncIterator]().next();
  input.close();
  // A terminal has echoed the end of the line.
  if (!process.stdin.isTTY) process.stderr.write("\n");
  return /^y(es)?$/i.test(value.trim());
}

/** The path, if the user named just one file, and so expects the full output for one. */
export async function onlyFileIn([path, ...others]: string[]): Promise<string | undefined> {
  if (path === undefined || others.length > 0) return undefined;
  return (await stat(path).catch(() => undefined))?.isDirectory() ? undefined : path;
}
