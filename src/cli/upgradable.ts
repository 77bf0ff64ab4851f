// The two kinds of file that hold a proof: a `.ots`, and a bundle.
import { fromUtf8, sameBytes, toBase64 } from "../core/base/encoding.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { parseCheckpoint, parseLogKey } from "../core/log/checkpoint.js";
import type { Network } from "../core/ots/block-header.js";
import { type DetachedProof, decodeProof, encodeProof } from "../core/ots/codec.js";
import type { JudgedClaims } from "../core/ots/verify.js";
import { type Bundle, BundleShape, writeBundle } from "../core/records/bundle.js";
import { readFilingNote } from "../core/records/filing-note.js";
import { readBundleProof } from "../verify/time.js";

export interface Upgradable {
  proof: DetachedProof;
  /** The message from which on the proof's attestations count. */
  batch: Uint8Array;
  /** The chain that the file says it is anchored in. */
  network?: Network;
  /** The file with this proof in it; undefined if it would say nothing new. */
  rewrite(encoded: Uint8Array, claims: JudgedClaims, network: Network): string | Uint8Array | undefined;
}

/** Undefined for a bundle that was fetched before it was stamped. */
export function readUpgradable(bytes: Uint8Array): Upgradable | undefined {
  const isJson = /^\W*\{/.test(Buffer.from(bytes.subarray(0, 1024)).toString());
  return isJson ? readBundle(bytes) : readPlainProof(bytes);
}

function readPlainProof(bytes: Uint8Array): Upgradable {
  const proof = decodeProof(bytes);
  return {
    proof,
    batch: proof.timestamp.message,
    rewrite: (encoded) => (sameBytes(encoded, encodeProof(proof)) ? undefined : encoded),
  };
}

function readBundle(bytes: Uint8Array): Upgradable | undefined {
  const bundle = valueOrThrow(readShape(BundleShape, bytes));
  if (bundle.ots === null) return undefined;
  const checkpoint = parseCheckpoint(bundle.log.checkpoint);
  const { whole, batch } = readBundleProof(
    bundle.ots,
    readFilingNote(bundle.note).sha256,
    checkpoint,
    parseLogKey(bundle.log.key),
  );
  const proof: DetachedProof = { hash: "sha256", timestamp: whole };
  return {
    proof,
    batch: batch.message,
    network: bundle.bitcoin?.network,
    rewrite(encoded, claims, network) {
      const isSameProof = sameBytes(encoded, encodeProof(proof));
      const bitcoin = blockToName(bundle.bitcoin, claims, network);
      const isSameBlock =
        bitcoin?.height === bundle.bitcoin?.height && bitcoin?.header === bundle.bitcoin?.header;
      if (isSameProof && (isSameBlock || !bitcoin)) return undefined;
      // From the file itself, so that members unknown to this release are kept.
      return writeBundle({ ...JSON.parse(fromUtf8(bytes)), ots: toBase64(encoded), bitcoin });
    },
  };
}

/** The lowest confirmed block, unless the bundle names a lower one that could not be looked up. */
function blockToName(
  named: Bundle["bitcoin"],
  { confirmed, unchecked }: JudgedClaims,
  network: Network,
): Bundle["bitcoin"] {
  const [lowest] = confirmed;
  const mayStand = named && unchecked.some(({ claim }) => claim.height === named.height);
  if (mayStand && named.height < (lowest?.claim.height ?? Number.POSITIVE_INFINITY)) return named;
  return lowest ? { network, height: lowest.claim.height, header: lowest.header.hex } : null;
}
