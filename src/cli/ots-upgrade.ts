import pLimit from "p-limit";
import { fromUtf8, sameBytes, toBase64 } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { BundleShape } from "../core/bundle/format.js";
import { readBundleProof } from "../core/bundle/time.js";
import { parseCheckpoint } from "../core/log/checkpoint.js";
import { type Block, type BlockHeader, blockOf, describeBlock } from "../core/ots/block-header.js";
import { type DetachedProof, decodeProof, encodeProof, looksLikeProof } from "../core/ots/codec.js";
import {
  bitcoinClaimsOf,
  graft,
  nodeAt,
  type PendingClaim,
  pendingClaimsOf,
  type Timestamp,
} from "../core/ots/timestamp.js";
import { judgeClaims } from "../core/ots/verify.js";
import { readFilingNote } from "../core/records/filing-note.js";
import { replaceFile } from "../disk/durable.js";
import { headerSource } from "../net/bitcoin.js";
import { mayFollow } from "../net/calendars.js";
import { type NetworkSettings, readNetworkSettings } from "../net/settings.js";
import { upgradeBranch } from "../net/upgrade.js";
import { asVerdict } from "./errors.js";
import { readInput } from "./input.js";
import { EXIT, type Exit, type JsonOption, report } from "./output.js";

/** A real proof has one branch for each of a few calendars. */
const MAX_BRANCHES_ASKED = 64;

/** A `.ots` or a bundle. `batch` is the part of the proof whose attestations count. */
interface Upgradable {
  proof: DetachedProof;
  batch: Uint8Array;
  /** The new file; undefined if it would say nothing new. */
  rewrite(
    proof: Uint8Array | undefined,
    lowest: (Block & { header: BlockHeader }) | undefined,
  ): string | Uint8Array | undefined;
}

function readUpgradable(bytes: Uint8Array): Upgradable {
  if (looksLikeProof(bytes) || !bytes.subarray(0, 64).includes("{".charCodeAt(0))) {
    const proof = decodeProof(bytes);
    return { proof, batch: proof.timestamp.message, rewrite: (encoded) => encoded };
  }
  const bundle = valueOrThrow(readShape(BundleShape, bytes));
  if (bundle.ots === null)
    throw new InputError(
      "not_ready",
      "The bundle was fetched before it was stamped, so it names no calendar. Fetch it again.",
    );
  const { whole, batch } = readBundleProof(
    bundle.ots,
    readFilingNote(bundle.note).sha256,
    parseCheckpoint(bundle.log.checkpoint),
  );
  return {
    proof: { hash: "sha256", timestamp: whole },
    batch: batch.message,
    rewrite(encoded, lowest) {
      const isLower = lowest && lowest.height < (bundle.bitcoin?.height ?? Number.POSITIVE_INFINITY);
      if (!encoded && !isLower) return undefined;
      const bitcoin = isLower
        ? { network: lowest.network, height: lowest.height, header: lowest.header.hex }
        : bundle.bitcoin;
      // From the file itself, so that members unknown to this release are kept.
      return `${JSON.stringify({ ...JSON.parse(fromUtf8(bytes)), ots: encoded ? toBase64(encoded) : bundle.ots, bitcoin }, null, 2)}\n`;
    },
  };
}

async function follow(
  claim: PendingClaim,
  settings: NetworkSettings,
): Promise<{ uri: string; result: string; why: string; branch?: Timestamp }> {
  const { uri } = claim;
  if (!mayFollow(uri, settings.calendars))
    return { uri, result: "skipped", why: "not a known calendar; add it to OTS_CALENDARS to follow it" };
  const upgrade = await upgradeBranch(claim, headerSource(settings.bitcoin));
  const { result } = upgrade;
  if (result === "anchored")
    return { uri, result, why: `reaches block ${upgrade.height}`, branch: upgrade.branch };
  if (result === "wrong")
    return { uri, result, why: "its attestation does not match the block's header, and was dropped" };
  if (result === "lost")
    return { uri, result, why: "it does not know this commitment; if that lasts an hour, it has lost it" };
  return { uri, result, why: result === "pending" ? "not in a block yet" : upgrade.why };
}

export async function upgrade(path: string, flags: JsonOption): Promise<Exit> {
  if (path === "-")
    throw new InputError("bad_option", "`ots upgrade` replaces its file, so it cannot read standard input.");
  const settings = readNetworkSettings(process.env);
  const bytes = await readInput(path);
  const { proof, batch, rewrite } = await asVerdict(() => naming(path, () => readUpgradable(bytes)));

  const open = pendingClaimsOf(proof.timestamp)
    .slice(0, MAX_BRANCHES_ASKED)
    .filter(
      ({ message }) => bitcoinClaimsOf(nodeAt(proof.timestamp, message) ?? proof.timestamp).length === 0,
    );
  const answers = await pLimit(4).map(open, (claim) => follow(claim, settings));
  const timestamp = answers.reduce(
    (grown, { branch }) => (branch ? graft(grown, branch) : grown),
    proof.timestamp,
  );
  const encoded = encodeProof({ ...proof, timestamp });
  // Read back, so that a proof past the format's limits never replaces a sound one.
  await naming("The upgraded proof", () => decodeProof(encoded));

  const { confirmed, wrong, unchecked } = await judgeClaims(
    nodeAt(timestamp, batch) ?? timestamp,
    headerSource(settings.bitcoin),
  );
  const [lowest] = confirmed;
  const block = lowest && blockOf(settings.bitcoin.network, lowest.claim.height, lowest.header);
  const content = rewrite(
    sameBytes(encoded, encodeProof(proof)) ? undefined : encoded,
    block && { ...block, header: lowest.header },
  );
  if (content) await replaceFile(path, content);

  const whyNoBlock = unchecked[0]
    ? `Block ${unchecked[0].claim.height} could not be checked: ${unchecked[0].why}.`
    : "There is no block yet; try again later.";
  report(
    flags,
    {
      changed: content !== undefined,
      block: block ?? null,
      calendars: answers.map(({ uri, result, why }) => ({ uri, result, why })),
    },
    ...answers.map(({ uri, result, why }) => `${result.padEnd(9)}  ${uri}: ${why}`),
    `${path} ${content ? "was upgraded" : "is unchanged"}.`,
    block
      ? `It reaches ${describeBlock(block)}.`
      : wrong[0]
        ? `Its claim to be in block ${wrong[0].height} is false.`
        : whyNoBlock,
  );
  return block ? EXIT.ok : wrong.length > 0 ? EXIT.failed : EXIT.unchecked;
}
