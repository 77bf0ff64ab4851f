// C2SP tlog-cosignature: a witness's dated statement that a checkpoint extends all that it has seen of the log.
import { checkSignature, type SignatureCheck, type Signer } from "../base/ed25519.js";
import { concatBytes, toUtf8 } from "../base/encoding.js";
import { wholeSeconds } from "../base/instant.js";
import type { Checkpoint } from "./checkpoint.js";
import { meetsQuorum, type Witness, type WitnessPolicy } from "./policy.js";
import { type SignatureLine, signaturesBy, type VerifierKey, writeSignatureLine } from "./signed-note.js";

const TIME_BYTES = 8;
const SIGNATURE_BYTES = 64;
/** The end of the year 9999. A verifier may refuse a future time, and a later one cannot be written as a date. */
const LATEST_TIME = 253_402_300_799n;

const cosignedMessage = (body: string, seconds: bigint) => toUtf8(`cosignature/v1\ntime ${seconds}\n${body}`);

/** The signature line with which a witness answers. */
export async function cosign(body: string, key: VerifierKey, signer: Signer, time: Date): Promise<string> {
  const seconds = BigInt(Math.floor(time.getTime() / 1000));
  const timeBytes = new Uint8Array(TIME_BYTES);
  new DataView(timeBytes.buffer).setBigUint64(0, seconds);
  return writeSignatureLine(key, concatBytes(timeBytes, await signer.sign(cosignedMessage(body, seconds))));
}

/** When the witness cosigned this body, in RFC 3339. Undefined if the line is wrong. */
export async function cosignedAt(
  body: string,
  key: VerifierKey,
  { signature }: SignatureLine,
  check: SignatureCheck = checkSignature,
): Promise<string | undefined> {
  if (signature.length !== TIME_BYTES + SIGNATURE_BYTES) return undefined;
  const seconds = new DataView(signature.buffer, signature.byteOffset).getBigUint64(0);
  if (seconds === 0n || seconds > LATEST_TIME) return undefined;
  const holds = await check(key.publicKey, cosignedMessage(body, seconds), signature.subarray(TIME_BYTES));
  return holds ? wholeSeconds(new Date(Number(seconds) * 1000)) : undefined;
}

export interface JudgedCosignatures {
  /** Each witness once, in the policy's order, with its earliest time. */
  cosigned: { witness: Witness; time: string }[];
  /** Witnesses of the policy with a line that does not verify. One such line rejects the checkpoint. */
  wrong: Witness[];
  /** False whenever a line is wrong. */
  isQuorumMet: boolean;
}

/** Judges the witnesses' lines only. The log's own signature is for `isSignedBy`. */
export async function judgeCosignatures(
  { body, signatures }: Checkpoint,
  policy: WitnessPolicy,
  check?: SignatureCheck,
): Promise<JudgedCosignatures> {
  const cosigned: JudgedCosignatures["cosigned"] = [];
  const wrong: Witness[] = [];
  for (const witness of policy.witnesses) {
    const lines = signaturesBy(witness.key, signatures);
    const times = await Promise.all(lines.map((line) => cosignedAt(body, witness.key, line, check)));
    const [time] = times.toSorted();
    if (times.includes(undefined)) wrong.push(witness);
    else if (time) cosigned.push({ witness, time });
  }
  const witnesses = cosigned.map(({ witness }) => witness);
  return { cosigned, wrong, isQuorumMet: wrong.length === 0 && meetsQuorum(policy, witnesses) };
}
