// C2SP tlog-cosignature: a witness's dated statement that a checkpoint extends all that it has seen of the log.

import { checkSignature, type Signer } from "../base/ed25519.js";
import { concatBytes, fromBase64, toUtf8 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { wholeSeconds } from "../base/instant.js";
import type { Checkpoint } from "./checkpoint.js";
import { meetsQuorum, type Witness, type WitnessPolicy } from "./policy.js";
import { type SignatureLine, signaturesBy, type VerifierKey, writeSignatureLine } from "./signed-note.js";

const TIME_BYTES = 8;
const SIGNATURE_BYTES = { Ed25519: 64, "ML-DSA-44": 2420 };
/** The end of the year 9999. A verifier may refuse a future time, and a later one cannot be written as a date. */
const LATEST_TIME = 253_402_300_799n;

function uint64(value: bigint): Uint8Array {
  const bytes = new Uint8Array(8);
  new DataView(bytes.buffer).setBigUint64(0, value);
  return bytes;
}

/** Undefined if the checkpoint cannot be signed with such a key. */
function cosignedMessage(body: string, key: VerifierKey, seconds: bigint): Uint8Array | undefined {
  if (key.algorithm === "Ed25519") return toUtf8(`cosignature/v1\ntime ${seconds}\n${body}`);
  // An ML-DSA-44 key signs the whole tree as the subtree from 0 to its size.
  const [originLine = "", size = "", root = ""] = body.split("\n");
  const [name, origin] = [toUtf8(key.name), toUtf8(originLine)];
  if (name.length > 255 || origin.length > 255) return undefined;
  return concatBytes(
    toUtf8("subtree/v1\n\0"),
    Uint8Array.of(name.length, ...name),
    uint64(seconds),
    Uint8Array.of(origin.length, ...origin),
    uint64(0n),
    uint64(BigInt(size)),
    fromBase64(root),
  );
}

/** The signature line with which a witness answers. */
export async function cosign(body: string, key: VerifierKey, signer: Signer, time: Date): Promise<string> {
  const seconds = BigInt(Math.floor(time.getTime() / 1000));
  const message = cosignedMessage(body, key, seconds);
  if (!message) throw new InputError("too_large", "An ML-DSA-44 key cannot sign a name of over 255 bytes.");
  return writeSignatureLine(key, concatBytes(uint64(seconds), await signer.sign(message)));
}

/** Undefined if the line is wrong. The time is RFC 3339, or null for an ML-DSA-44 witness that states none. */
export async function verifyCosignature(
  body: string,
  key: VerifierKey,
  { signature }: SignatureLine,
): Promise<{ time: string | null } | undefined> {
  const isEd25519 = key.algorithm === "Ed25519";
  if (signature.length !== TIME_BYTES + SIGNATURE_BYTES[key.algorithm]) return undefined;
  const seconds = new DataView(signature.buffer, signature.byteOffset).getBigUint64(0);
  const message = cosignedMessage(body, key, seconds);
  if (!message || (isEd25519 && seconds === 0n) || seconds > LATEST_TIME) return undefined;
  if (!(await checkSignature(key.publicKey, message, signature.subarray(TIME_BYTES)))) return undefined;
  return { time: seconds === 0n ? null : wholeSeconds(new Date(Number(seconds) * 1000)) };
}

interface JudgedCosignatures {
  /** Each witness once, in the policy's order, with its earliest time. */
  cosigned: { witness: Witness; time: string | null }[];
  /** Witnesses of the policy with a line that does not verify. One such line rejects the checkpoint. */
  wrong: Witness[];
  /** False whenever a line is wrong. */
  isQuorumMet: boolean;
}

/** Judges the witnesses' lines only. The log's own signature is for `isSignedBy`. */
export async function judgeCosignatures(
  { body, signatures }: Checkpoint,
  policy: WitnessPolicy,
): Promise<JudgedCosignatures> {
  const cosigned: JudgedCosignatures["cosigned"] = [];
  const wrong: Witness[] = [];
  for (const witness of policy.witnesses) {
    const lines = signaturesBy(witness.key, signatures);
    const verified = await Promise.all(lines.map((line) => verifyCosignature(body, witness.key, line)));
    const [time = null] = verified.flatMap((each) => each?.time ?? []).sort();
    if (verified.includes(undefined)) wrong.push(witness);
    else if (lines.length > 0) cosigned.push({ witness, time });
  }
  const witnesses = cosigned.map(({ witness }) => witness);
  return { cosigned, wrong, isQuorumMet: wrong.length === 0 && meetsQuorum(policy, witnesses) };
}
