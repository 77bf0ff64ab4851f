// C2SP tlog-witness: asks a witness to cosign a checkpoint.

import { toBase64 } from "../core/base/encoding.js";
import type { Checkpoint } from "../core/log/checkpoint.js";
import { verifyCosignature } from "../core/log/cosignature.js";
import { linesOf, readSignatureLine, signaturesBy, type VerifierKey } from "../core/log/signed-note.js";
import { download, textOf } from "./request.js";
import { retryAfterOf } from "./retry.js";
import { Unreachable } from "./unreachable.js";
import { withoutTrailingSlash } from "./urls.js";

interface CosignatureRequest {
  /** The size that the witness is thought to hold. */
  oldSize: number;
  proof: Uint8Array[];
  /** With the log's own signature line only: some witnesses refuse a long request. */
  checkpoint: Checkpoint;
}

type WitnessAnswer =
  | { result: "cosigned"; line: string }
  /** The witness holds another size than `oldSize`. This answer is not signed, so it proves nothing. */
  | { result: "conflict"; size: number }
  /** It has cosigned a tree that this one does not extend. That is not signed either. */
  | { result: "inconsistent" };

/** A post-quantum line beside the Ed25519 one takes 3.3 kB. */
const MAX_ANSWER_BYTES = 64 * 1024;

const REFUSALS: Record<number, string> = {
  403: "it has not enrolled this log's current key",
  404: "it has not enrolled this log's origin, or its URL is wrong",
};

/** Throws Unreachable for any other answer, and for a cosignature that does not verify. */
export async function askToCosign(
  { url, key }: { url: string; key: VerifierKey },
  { oldSize, proof, checkpoint }: CosignatureRequest,
  signal?: AbortSignal,
): Promise<WitnessAnswer> {
  const body = [`old ${oldSize}`, ...proof.map(toBase64), "", checkpoint.text].join("\n");
  const reply = await download(`${withoutTrailingSlash(url)}/add-checkpoint`, {
    method: "POST",
    body,
    limit: MAX_ANSWER_BYTES,
    signal,
  });
  const text = textOf(reply);
  if (reply.status === 200) return { result: "cosigned", line: await checkedLine(text, key, checkpoint) };
  if (reply.status === 409 && /^[0-9]{1,20}$/.test(text) && Number(text) !== oldSize)
    return { result: "conflict", size: Math.min(Number(text), Number.MAX_SAFE_INTEGER) };
  // Version 1.0.0 of the protocol answers 409 where later ones answer 422.
  if (reply.status === 422 || reply.status === 409) return { result: "inconsistent" };
  const meaning = REFUSALS[reply.status];
  throw new Unreachable(`The witness answered ${reply.status}${meaning ? `: ${meaning}` : ""}.`, {
    retryAfterSeconds: retryAfterOf(reply.headers),
  });
}

async function checkedLine(answer: string, key: VerifierKey, { body }: Checkpoint): Promise<string> {
  const lines = linesOf(`${answer}\n`).flatMap((line) => readSignatureLine(line) ?? []);
  const [own] = signaturesBy(key, lines);
  if (!own) throw new Unreachable("The witness's answer has no cosignature by the key in the policy.");
  if (!(await verifyCosignature(body, key, own)))
    throw new Unreachable("The witness's cosignature does not verify.");
  return own.text;
}
