import { compareBytes, fromHex, sameBytes, toUtf8 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { Reader, Writer } from "./wire.js";

export type Attestation =
  /** A claim that the message is the Merkle root of this block. */
  | { kind: "bitcoin"; height: number }
  /** A calendar's promise to have more later. */
  | { kind: "pending"; uri: string }
  | { kind: "unknown"; tag: Uint8Array; payload: Uint8Array };

const TAGS = { bitcoin: fromHex("0588960d73d71901"), pending: fromHex("83dfe30d2ef90c8e") };
const MAX_PAYLOAD_BYTES = 8192;
const MAX_URI_BYTES = 1000;

export function readAttestation(reader: Reader): Attestation {
  const tag = reader.bytes(TAGS.bitcoin.length);
  const payload = reader.sized("an attestation", MAX_PAYLOAD_BYTES);
  const inner = new Reader(payload);
  let attestation: Attestation;
  if (sameBytes(tag, TAGS.bitcoin)) attestation = { kind: "bitcoin", height: inner.integer() };
  else if (sameBytes(tag, TAGS.pending)) attestation = { kind: "pending", uri: readUri(inner) };
  else return { kind: "unknown", tag, payload };
  inner.end();
  return attestation;
}

function readUri(reader: Reader): string {
  const uri = String.fromCharCode(...reader.sized("a calendar URI", MAX_URI_BYTES));
  if (/[^A-Za-z0-9._/:-]/.test(uri))
    throw new InputError("malformed", "The proof holds a calendar URI with a forbidden character.");
  return uri;
}

const tagOf = (attestation: Attestation) =>
  attestation.kind === "unknown" ? attestation.tag : TAGS[attestation.kind];

function payloadOf(attestation: Attestation): Uint8Array {
  if (attestation.kind === "bitcoin") return new Writer().integer(attestation.height).finish();
  if (attestation.kind === "pending") return new Writer().sized(toUtf8(attestation.uri)).finish();
  return attestation.payload;
}

export function writeAttestation(attestation: Attestation, writer: Writer): void {
  writer.bytes(tagOf(attestation)).sized(payloadOf(attestation));
}

/** By tag, then by value rather than by encoding, as the reference implementation sorts. */
export function compareAttestations(a: Attestation, b: Attestation): number {
  if (a.kind === "bitcoin" && b.kind === "bitcoin") return a.height - b.height;
  if (a.kind === "pending" && b.kind === "pending") return compareBytes(toUtf8(a.uri), toUtf8(b.uri));
  return compareBytes(tagOf(a), tagOf(b)) || compareBytes(payloadOf(a), payloadOf(b));
}
