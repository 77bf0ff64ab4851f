import * as v from "valibot";
import { usableKey } from "../../base/ed25519.js";
import { fromBase64, toUtf8 } from "../../base/encoding.js";
import { sha256Hex } from "../../base/platform.js";
import { Count, closedObject, fitShape, listOf, oneOf, Sha256Hex } from "../../base/shape.js";
import { canonicalJson } from "./canonical.js";
import { domainOf } from "./definitions.js";
import { Signature, UsableKey } from "./shapes.js";

const SCHEMA = "a2a-key-succession-v0";

export const HandoverShape = closedObject({
  schema: oneOf(SCHEMA),
  domain: v.string(),
  purpose: oneOf("agreement"),
  reason: oneOf("rotation", "compromise"),
  old_public_key_ed25519_b64: UsableKey,
  new_public_key_ed25519_b64: UsableKey,
  effective_block: v.pipe(Count, v.minValue(1), v.maxValue(Number.MAX_SAFE_INTEGER)),
  prev_succession_sha256: v.nullable(Sha256Hex),
  signatures: v.pipe(listOf(closedObject({ by: oneOf("old", "new"), sig: Signature })), v.maxLength(2)),
});
type Handover = v.InferOutput<typeof HandoverShape>;

const ChainShape = v.pipe(
  listOf(v.unknown()),
  v.minLength(1, "must hold a handover"),
  v.maxLength(64, "must hold at most 64 handovers"),
  listOf(HandoverShape),
);

export type Retirement =
  { broken: string } | { broken?: undefined; block: number; reason: Handover["reason"] };

/** Follows a chain of handovers from the key in a record to the key served now. */
export async function findRetirement(
  succession: unknown,
  ends: { domain: string; recordKey: string; servedKey: string },
): Promise<Retirement> {
  const shaped = fitShape(ChainShape, succession);
  if (shaped.fault) return { broken: `it is malformed at ${shaped.fault.pointer || "its top"}` };
  const chain = shaped.value;

  const retired = new Map<string, Handover>();
  for (const [index, handover] of chain.entries()) {
    const fault = linkFault(handover, chain[index - 1], ends.domain) ?? (await signatureFault(handover));
    if (fault) return { broken: `handover ${index + 1} ${fault}` };
    if (retired.has(handover.old_public_key_ed25519_b64)) return { broken: "it retires one key twice" };
    retired.set(handover.old_public_key_ed25519_b64, handover);
  }
  if (chain.at(-1)?.new_public_key_ed25519_b64 !== ends.servedKey)
    return { broken: "it does not end at the served key" };
  if (retired.has(ends.servedKey)) return { broken: "it retires the served key" };
  const handover = retired.get(ends.recordKey);
  if (!handover) return { broken: "it never retires the record's key" };
  return { block: handover.effective_block, reason: handover.reason };
}

function linkFault(handover: Handover, previous: Handover | undefined, domain: string): string | undefined {
  if (domainOf(handover.domain) !== domain) return "is for another domain";
  if (handover.old_public_key_ed25519_b64 === handover.new_public_key_ed25519_b64)
    return "keeps the same key";
  if (handover.prev_succession_sha256 !== (previous ? sha256Hex(canonicalJson(previous)) : null)) {
    return "has the wrong prev_succession_sha256";
  }
  if (!previous) return undefined;
  if (handover.old_public_key_ed25519_b64 !== previous.new_public_key_ed25519_b64) {
    return "does not start from the previous handover's new key";
  }
  return handover.effective_block > previous.effective_block
    ? undefined
    : "takes effect no later than the one before";
}

async function signatureFault({ signatures, ...handover }: Handover): Promise<string | undefined> {
  const signers = new Set(signatures.map(({ by }) => by));
  if (signers.size < signatures.length) return "is signed twice by one key";
  if (!signers.has("new")) return "is not signed by the new key";
  if (handover.reason === "rotation" && !signers.has("old"))
    return "is a rotation that the old key did not sign";
  const message = toUtf8(`${SCHEMA}\n${canonicalJson(handover)}`);
  for (const { by, sig } of signatures) {
    const key = usableKey(handover[`${by}_public_key_ed25519_b64`]);
    if (!(await key?.verify(message, fromBase64(sig)))) return `has an invalid signature by the ${by} key`;
  }
  return undefined;
}
