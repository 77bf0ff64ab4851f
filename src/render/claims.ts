import { fromBase64, toBase64, toHex } from "../core/base/encoding.js";
import { nodeHash } from "../core/log/tree.js";
import { leafOf } from "../verify/log.js";
import type { BundleParts } from "../verify/parts.js";
import type { Verification } from "../verify/verify-file.js";

/** What one file commits its signers to. Plain data, so that it can pass between threads. */
export interface Claims {
  identity?: string;
  version?: { series: string; history: string };
  /** The hashes that a checkpoint vouches for, each after its place in the log's tree. */
  log?: { name: string; nodes: [place: string, hash: string][] };
}

/** Only what a signature that holds vouches for, so that a forged file never casts doubt on a genuine one. */
export function claimsOf({ results, facts, bundle }: Verification): Claims {
  const isSigned = results.signatures === "ok" && results.domains !== "failed" && results.log !== "failed";
  const { identity, version } = (isSigned && facts) || {};
  return {
    identity,
    version: version && { series: toHex(version.series), history: toHex(version.history) },
    log: bundle && results.log !== "failed" ? logClaimsOf(bundle, results.log === "ok") : undefined,
  };
}

/** A complete subtree never changes as a log grows, so two checkpoints of any sizes must agree on each (RFC 6962, section 2.1). */
function logClaimsOf(bundle: BundleParts, isTrusted: boolean): Claims["log"] {
  if (bundle.log.fault || bundle.texts.fault || bundle.checkpoint.fault) return undefined;
  const { index, inclusion, key } = bundle.log.value.log;
  const { origin, size, root } = bundle.checkpoint.value;
  const nodes: [string, string][] = [[`0-${size}`, toBase64(root)]];
  const siblings = inclusion.values();
  let hash = leafOf(bundle.texts.value);
  for (let width = 1; width < size; width *= 2) {
    const start = index - (index % width);
    const isRight = (start / width) % 2 === 1;
    const siblingStart = isRight ? start - width : start + width;
    if (start + width <= size) nodes.push([`${start}-${start + width}`, toBase64(hash)]);
    const sibling = siblingStart < size ? siblings.next().value : undefined;
    if (sibling === undefined) continue;
    nodes.push([`${siblingStart}-${Math.min(siblingStart + width, size)}`, sibling]);
    hash = isRight ? nodeHash(fromBase64(sibling), hash) : nodeHash(hash, fromBase64(sibling));
  }
  // Anyone can sign under a log's name, so only keys that the auditor trusts are taken as one log.
  return { name: isTrusted ? origin : key, nodes };
}
