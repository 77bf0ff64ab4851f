// The bytes of a proof. The reader is strict: a proof that is cut short, padded or past a limit is an error, never a
// shorter proof.

import { fromHex, sameBytes, toUtf8 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import {
  applyOperation,
  HASHES,
  type HashName,
  isHashName,
  MAX_MESSAGE_BYTES,
  type Operation,
  TAGS,
} from "./operations.js";
import {
  ATTESTATION_TAGS,
  type Attestation,
  type Step,
  type Timestamp,
  tagOf,
  timestampOf,
} from "./timestamp.js";
import { Reader, Writer } from "./wire.js";

/** The reference implementation reads no deeper. */
export const MAX_DEPTH = 255;
/** Ours, to bound a reader's time and memory. A proof through four calendars has about 4,000 bytes and 300 operations. */
export const MAX_PROOF_BYTES = 1024 * 1024;
export const MAX_OPERATIONS = 10_000;
const MAX_PAYLOAD_BYTES = 8192;
const MAX_URI_BYTES = 1000;

const MAGIC = fromHex("004f70656e54696d657374616d7073000050726f6f6600bf89e2e884e89294");
const VERSION = 1;
const ATTESTATION = 0x00;
const MORE_FOLLOW = 0xff;
const OPERATION_NAMES = new Map(Object.entries(TAGS).map(([name, tag]) => [tag, name as Operation["name"]]));

const malformed = (why: string) => new InputError("malformed", why);

/** A `.ots` file. Its timestamp starts from the stamped file's digest. */
export interface DetachedProof {
  hash: HashName;
  timestamp: Timestamp;
}

export const looksLikeProof = (bytes: Uint8Array): boolean =>
  sameBytes(bytes.subarray(0, MAGIC.length), MAGIC);

export function decodeProof(bytes: Uint8Array): DetachedProof {
  if (bytes.length > MAX_PROOF_BYTES) throw new InputError("too_large", "The proof is over 1 MiB.");
  if (bytes.length === 0) throw new InputError("truncated", "The file is empty.");
  if (!sameBytes(bytes.subarray(0, MAGIC.length), MAGIC.subarray(0, bytes.length))) {
    throw new InputError(
      "not_ots",
      "This is not an OpenTimestamps proof: it does not begin as one does. Usually it is another kind of file, it is still in Base64, it was damaged by being saved as text, or it is a bare timestamp as a calendar sends it.",
    );
  }
  const reader = new Reader(bytes);
  reader.bytes(MAGIC.length);
  const version = reader.integer();
  if (version !== VERSION) throw malformed(`The proof is of version ${version}; only version 1 is known.`);
  const { name: hash } = readOperation(reader.byte(), reader);
  if (!isHashName(hash)) throw malformed("The proof does not start with a file hash.");
  return { hash, timestamp: readToEnd(reader, reader.bytes(HASHES[hash].length)) };
}

/** A bare timestamp, as calendars send it. */
export const decodeTimestamp = (bytes: Uint8Array, message: Uint8Array): Timestamp =>
  readToEnd(new Reader(bytes), message);

function readToEnd(reader: Reader, start: Uint8Array): Timestamp {
  let operations = 0;
  const readNode = (message: Uint8Array, depth: number): Timestamp => {
    if (depth > MAX_DEPTH)
      throw new InputError("too_deep", `The proof is over ${MAX_DEPTH} operations deep.`);
    const attestations: Attestation[] = [];
    const steps: Step[] = [];
    for (let more = true; more; ) {
      const first = reader.byte();
      more = first === MORE_FOLLOW;
      const tag = more ? reader.byte() : first;
      if (tag === ATTESTATION) {
        attestations.push(readAttestation(reader));
        continue;
      }
      if (++operations > MAX_OPERATIONS)
        throw new InputError("too_large", `The proof has over ${MAX_OPERATIONS} operations.`);
      const operation = readOperation(tag, reader);
      steps.push({ operation, next: readNode(applyOperation(operation, message), depth + 1) });
    }
    return timestampOf(message, attestations, steps);
  };
  const timestamp = readNode(start, 0);
  reader.end();
  return timestamp;
}

function readOperation(tag: number, reader: Reader): Operation {
  const name = OPERATION_NAMES.get(tag);
  if (!name) throw malformed(`The proof holds an unknown operation, 0x${tag.toString(16)}.`);
  if (name !== "append" && name !== "prepend") return { name };
  const argument = reader.sized("an argument", MAX_MESSAGE_BYTES);
  if (argument.length === 0) throw malformed(`The proof holds an empty ${name}.`);
  return { name, argument };
}

function writeOperation({ name, argument }: Operation, writer: Writer): void {
  writer.byte(TAGS[name]);
  if (argument) writer.sized(argument);
}

function readAttestation(reader: Reader): Attestation {
  const tag = reader.bytes(ATTESTATION_TAGS.bitcoin.length);
  const payload = reader.sized("an attestation", MAX_PAYLOAD_BYTES);
  const inner = new Reader(payload);
  let attestation: Attestation;
  if (sameBytes(tag, ATTESTATION_TAGS.bitcoin)) attestation = { kind: "bitcoin", height: inner.integer() };
  else if (sameBytes(tag, ATTESTATION_TAGS.pending)) attestation = { kind: "pending", uri: readUri(inner) };
  else return { kind: "unknown", tag, payload };
  inner.end();
  return attestation;
}

function readUri(reader: Reader): string {
  const uri = String.fromCharCode(...reader.sized("a calendar URI", MAX_URI_BYTES));
  if (/[^A-Za-z0-9._/:-]/.test(uri))
    throw malformed("The proof holds a calendar URI with a forbidden character.");
  return uri;
}

function payloadOf(attestation: Attestation): Uint8Array {
  if (attestation.kind === "bitcoin") return new Writer().integer(attestation.height).finish();
  if (attestation.kind === "pending") return new Writer().sized(toUtf8(attestation.uri)).finish();
  return attestation.payload;
}

function writeNode({ attestations, steps }: Timestamp, writer: Writer): Writer {
  let left = attestations.length + steps.length;
  if (left === 0) throw malformed("A path that ends in no attestation cannot be written.");
  for (const attestation of attestations) {
    if (--left > 0) writer.byte(MORE_FOLLOW);
    writer.byte(ATTESTATION).bytes(tagOf(attestation)).sized(payloadOf(attestation));
  }
  for (const { operation, next } of steps) {
    if (--left > 0) writer.byte(MORE_FOLLOW);
    writeOperation(operation, writer);
    writeNode(next, writer);
  }
  return writer;
}

function startProof(hash: HashName, digest: Uint8Array): Writer {
  const writer = new Writer().bytes(MAGIC).integer(VERSION);
  writeOperation({ name: hash }, writer);
  return writer.bytes(digest);
}

export const encodeTimestamp = (timestamp: Timestamp): Uint8Array =>
  writeNode(timestamp, new Writer()).finish();

export const encodeProof = ({ hash, timestamp }: DetachedProof): Uint8Array =>
  writeNode(timestamp, startProof(hash, timestamp.message)).finish();

/** A SHA-256 proof that walks `operations` and goes on with an encoded timestamp of their result. */
export function assembleProof(digest: Uint8Array, operations: Operation[], rest: Uint8Array): Uint8Array {
  const writer = startProof("sha256", digest);
  for (const operation of operations) writeOperation(operation, writer);
  return writer.bytes(rest).finish();
}
