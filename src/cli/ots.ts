import { naming } from "../core/base/errors.js";
import { type OtsAttestation, readOts } from "../verify/ots.js";
import { asVerdict } from "./errors.js";
import { readInput } from "./input.js";
import { EXIT, type Exit, type JsonOption, report } from "./output.js";

/** A file that cannot be opened is the user's slip, but a damaged proof does not hold. */
export async function fromProofFile<T>(path: string, read: (bytes: Uint8Array) => T): Promise<T> {
  const bytes = await readInput(path);
  return asVerdict(() => naming(path, () => read(bytes)));
}

function describe(claim: OtsAttestation): string {
  if (claim.kind === "pending") return `pending  at ${claim.uri}`;
  if (claim.kind === "unknown") return `unknown  of type ${claim.tag}`;
  return `bitcoin  claims that block ${claim.height} has the Merkle root ${claim.merkle_root}`;
}

export async function info(path: string, flags: JsonOption): Promise<Exit> {
  const content = await fromProofFile(path, readOts);
  report(
    flags,
    content,
    `${content.file_hash.padEnd(7)}  ${content.file_digest}`,
    ...content.attestations.map(describe),
    "These are the proof's own claims. `chirograph ots verify` checks them.",
  );
  return EXIT.ok;
}
