import * as v from "valibot";
import { checkSignature, type Signer, usableKey } from "../../base/ed25519.js";
import { fromBase64, toBase64, toUtf8 } from "../../base/encoding.js";
import { InputError } from "../../base/errors.js";
import { sha256Hex } from "../../base/platform.js";
import { Count, closedObject, fitShape, listOf, oneOf, Sha256Hex } from "../../base/shape.js";
import type { PublishedKey } from "../format.js";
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
export type Handover = v.InferOutput<typeof HandoverShape>;
type UnsignedHandover = Omit<Handover, "signatures">;

const ChainShape = v.pipe(
  listOf(v.unknown()),
  v.minLength(1, "must hold a handover"),
  v.maxLength(64, "must hold at most 64 handovers"),
  listOf(HandoverShape),
);

type Broken = { broken: string };
type Retirement = Broken | { broken?: undefined; block: number; reason: Handover["reason"] };

/** The handovers, if they keep every rule and end at the served key. */
export async function readChain(
  succession: unknown,
  domain: string,
  servedKey: string,
): Promise<Handover[] | Broken> {
  const { value: chain, fault } = fitShape(ChainShape, succession);
  if (fault) return { broken: `it is malformed at ${fault.pointer || "its top"}` };
  const retired = new Set<string>();
  for (const [index, handover] of chain.entries()) {
    const fault = linkFault(handover, chain[index - 1], domain) ?? (await signatureFault(handover));
    if (fault) return { broken: `handover ${index + 1} ${fault}` };
    if (retired.has(handover.old_public_key_ed25519_b64)) return { broken: "it retires one key twice" };
    retired.add(handover.old_public_key_ed25519_b64);
  }
  if (chain.at(-1)?.new_public_key_ed25519_b64 !== servedKey)
    return { broken: "it does not end at the served key" };
  return retired.has(servedKey) ? { broken: "it retires the served key" } : chain;
}

/** Follows a chain of handovers from the key in a record to the key served now. */
export async function findRetirement(
  succession: unknown,
  ends: { domain: string; recordKey: string; servedKey: string },
): Promise<Retirement> {
  const chain = await readChain(succession, ends.domain, ends.servedKey);
  if ("broken" in chain) return chain;
  const handover = chain.find((each) => each.old_public_key_ed25519_b64 === ends.recordKey);
  if (!handover) return { broken: "it never retires the record's key" };
  return { block: handover.effective_block, reason: handover.reason };
}

/** The served key, then each earlier key from which it descends by handovers that the old key signed. */
export async function keysLeadingTo(
  { publicKey, succession }: PublishedKey,
  domain: string,
): Promise<string[]> {
  const chain = await readChain(succession, domain, publicKey);
  if ("broken" in chain) return [publicKey];
  const lastUnsigned = chain.findLastIndex(({ signatures }) => !signatures.some(({ by }) => by === "old"));
  const earlier = chain.slice(lastUnsigned + 1).map((handover) => handover.old_public_key_ed25519_b64);
  return [publicKey, ...earlier.toReversed()];
}

export interface KeyChange {
  domain: string;
  /** The party's earlier handovers, oldest first. */
  chain: readonly Handover[];
  reason: Handover["reason"];
  effectiveBlock: number;
}

/** Returns the chain with one more handover. A key that was lost is given as its public key, and does not sign. */
export async function signHandover(
  change: KeyChange,
  old: Signer | string,
  next: Signer,
): Promise<Handover[]> {
  const { domain, chain, reason, effectiveBlock } = change;
  const unsigned: UnsignedHandover = {
    schema: SCHEMA,
    domain,
    purpose: "agreement",
    reason,
    old_public_key_ed25519_b64: typeof old === "string" ? old : old.publicKey,
    new_public_key_ed25519_b64: next.publicKey,
    effective_block: effectiveBlock,
    prev_succession_sha256: linkTo(chain.at(-1)),
  };
  const sign = async (by: "old" | "new", signer: Signer) => ({
    by,
    sig: toBase64(await signer.sign(signedBytesOf(unsigned))),
  });
  const signatures = [...(typeof old === "string" ? [] : [await sign("old", old)]), await sign("new", next)];
  const longer = await readChain([...chain, { ...unsigned, signatures }], domain, next.publicKey);
  if ("broken" in longer)
    throw new InputError("refused", `The chain of handovers would be broken: ${longer.broken}.`);
  return longer;
}

const linkTo = (previous: Handover | undefined) => (previous ? sha256Hex(canonicalJson(previous)) : null);
const signedBytesOf = (handover: UnsignedHandover) => toUtf8(`${SCHEMA}\n${canonicalJson(handover)}`);

function linkFault(handover: Handover, previous: Handover | undefined, domain: string): string | undefined {
  if (domainOf(handover.domain) !== domain) return "is for another domain";
  if (handover.old_public_key_ed25519_b64 === handover.new_public_key_ed25519_b64)
    return "keeps the same key";
  if (handover.prev_succession_sha256 !== linkTo(previous)) return "has the wrong prev_succession_sha256";
  if (!previous) return undefined;
  if (handover.old_public_key_ed25519_b64 !== previous.new_public_key_ed25519_b64)
    return "does not start from the previous handover's new key";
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
  const message = signedBytesOf(handover);
  for (const { by, sig } of signatures) {
    const key = usableKey(handover[`${by}_public_key_ed25519_b64`]);
    if (!key || !(await checkSignature(key, message, fromBase64(sig))))
      return `has an invalid signature by the ${by} key`;
  }
  return undefined;
}
