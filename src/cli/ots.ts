import { existsSync } from "node:fs";
import { reversed, toHex } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import type { ConfirmedBlock } from "../core/bundle/inputs.js";
import { givenHeader, verifyProof } from "../core/bundle/plain-proof.js";
import { type DetachedProof, decodeProof } from "../core/ots/codec.js";
import { type Claim, claimsOf } from "../core/ots/timestamp.js";
import { summariseProof } from "../core/report/summary.js";
import { headerSource } from "../net/bitcoin.js";
import { readNetworkSettings } from "../net/settings.js";
import { asVerdict } from "./errors.js";
import { hashFile, readInput } from "./input.js";
import { EXIT, type Exit, type JsonOption, report, sayJson, saySummary } from "./output.js";

async function readProof(path: string): Promise<DetachedProof> {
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

export async function verify(
  path: string,
  flags: JsonOption & { file?: string; block?: ConfirmedBlock; header?: string },
): Promise<Exit> {
  if (flags.header && !flags.block)
    throw new InputError("bad_option", "A header does not hold its height; also give --block HEIGHT:HASH.");
  const headerAt = flags.block
    ? givenHeader(flags.header, flags.block)
    : headerSource(readNetworkSettings(process.env).bitcoin);
  const proof = await readProof(path);
  const beside = path.endsWith(".ots") && existsSync(path.slice(0, -4)) ? path.slice(0, -4) : undefined;
  const file = flags.file ?? beside;

  const result = await verifyProof(
    proof,
    file === undefined ? undefined : await hashFile(file, proof.hash),
    headerAt,
  );
  if (flags.json) sayJson(result);
  else
    saySummary(summariseProof(result), [
      `proof  ${path}`,
      `file   ${file ?? "not found; name it with --file"}`,
    ]);
  return EXIT[result.verdict];
}
