import { reversed, toHex } from "../core/base/encoding.js";
import { naming } from "../core/base/errors.js";
import { type DetachedProof, decodeProof } from "../core/ots/codec.js";
import { type Claim, claimsOf } from "../core/ots/timestamp.js";
import { asVerdict } from "./errors.js";
import { readInput } from "./input.js";
import { EXIT, type Exit, type JsonOption, report } from "./output.js";

export async function readProof(path: string): Promise<DetachedProof> {
  const bytes = await readInput(path);
  return asVerdict(() => naming(path, () => decodeProof(bytes)));
}

function describe(claim: Claim) {
  const { kind } = claim;
  if (kind === "pending")
    return { line: `pending  at ${claim.uri}`, kind, uri: claim.uri, commitment: toHex(claim.message) };
  if (kind === "unknown")
    return { line: `unknown  of type ${toHex(claim.tag)}`, kind, tag: toHex(claim.tag) };
  const root = toHex(reversed(claim.message));
  return {
    line: `bitcoin  claims that block ${claim.height} has the Merkle root ${root}`,
    kind,
    height: claim.height,
    merkle_root: root,
  };
}

export async function info(path: string, flags: JsonOption): Promise<Exit> {
  const { hash, timestamp } = await readProof(path);
  const claims = claimsOf(timestamp).map(describe);
  report(
    flags,
    {
      file_hash: hash,
      file_digest: toHex(timestamp.message),
      attestations: claims.map(({ line: _, ...attestation }) => attestation),
    },
    `${hash.padEnd(7)}  ${toHex(timestamp.message)}`,
    ...claims.map(({ line }) => line),
    "These are the proof's own claims. `chirograph ots verify` checks them.",
  );
  return EXIT.ok;
}
