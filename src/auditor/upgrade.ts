// Completes a `.ots`, a bundle or a deal file from the calendars, with no service.

import pLimit from "p-limit";
import { type Result, worstOf } from "../core/base/checks.js";
import { fromUtf8, sameBytes, toBase64, toUtf8 } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { readJson } from "../core/base/json.js";
import { sha256Hex } from "../core/base/platform.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { parseCheckpoint, parseLogKey } from "../core/log/checkpoint.js";
import { type Block, blockOf, describeBlock, type Network } from "../core/ots/block-header.js";
import { type DetachedProof, decodeProof, encodeProof } from "../core/ots/codec.js";
import { type BitcoinClaim, type JudgedClaims, judgeClaims, nodeAt } from "../core/ots/timestamp.js";
import {
  type Bundle,
  BundleShape,
  DealFileShape,
  writeBundle,
  writeDealFile,
} from "../core/records/bundle.js";
import { readFilingNote } from "../core/records/filing-note.js";
import { createFile, replaceFile } from "../disk/durable.js";
import { readToChange } from "../disk/output.js";
import { askingOnce, headerSource } from "../net/bitcoin.js";
import { type Environment, readNetworkSettings } from "../net/settings.js";
import { type CalendarAnswer, proofUpgrader } from "../net/upgrade.js";
import { isDealFile } from "../verify/deal.js";
import { readBundleProof } from "../verify/time.js";

export interface ProofUpgrade {
  /** `ok` if it reaches a confirmed block, and `failed` if a claim was false and no other block was found. */
  result: Result;
  why: string;
  changed: boolean;
  block: Block | null;
  /** The heights of the false claims that were taken out. */
  withdrawn: number[];
  calendars: { uri: string; result: CalendarAnswer["result"]; why: string }[];
}

/**
 * Gives a function that completes or repairs one such file in place. Use one for many files,
 * since it asks for each block and each calendar's branch only once, and a new one to ask again.
 */
export function fileUpgrader({ environment = process.env }: { environment?: Environment } = {}) {
  const { bitcoin, calendars } = readNetworkSettings(environment);
  const headerAt = askingOnce(headerSource(bitcoin));
  const upgradeProof = proofUpgrader(calendars, headerAt);

  async function upgrade(file: Upgradable) {
    // Another chain has other blocks at the same heights, and would make true claims look false.
    if (file.network && file.network !== bitcoin.network)
      throw new InputError(
        "bad_setting",
        `It is anchored on ${file.network}, but BITCOIN_NETWORK is ${bitcoin.network}.`,
      );

    const { timestamp, withdrawn, answers } = await upgradeProof(file.proof.timestamp);
    const batch = timestamp && nodeAt(timestamp, file.batch);
    const claims = await judgeClaims(batch ?? file.proof.timestamp, headerAt);
    const encoded = timestamp && batch && encodeProof({ ...file.proof, timestamp });
    // Read back, so that a proof past the format's limits never replaces a sound one.
    if (encoded) await naming("The upgraded proof", () => decodeProof(encoded));
    const content = encoded && file.rewrite(encoded, claims, bitcoin.network);
    const lowest = batch && claims.confirmed[0];
    const block = lowest ? blockOf(bitcoin.network, lowest.claim.height, lowest.header) : null;
    const result: Result = block ? "ok" : withdrawn[0] ? "failed" : "unchecked";
    return { result, content, block, claims, withdrawn, answers };
  }

  return async (path: string): Promise<ProofUpgrade> => {
    const bytes = await readToChange(path);
    if (!bytes) throw new InputError("unreadable_file", `${path}: no such file or directory.`);
    const { parts, join } = await naming(path, () => partsOf(bytes));
    const outcomes = await pLimit(1).map(parts, (part) => naming(path, () => upgrade(readUpgradable(part))));
    const changed = outcomes.filter(({ content }) => content);
    const withdrawn = changed.flatMap((each) => each.withdrawn);
    const backup = withdrawn[0] && (await keepCopy(path, bytes));
    if (changed[0]) await replaceFile(path, join(parts.map((part, i) => outcomes[i]?.content ?? part)));

    // A deal file is only as far as its worst bundle, and is dated by its last.
    const result = worstOf(outcomes);
    const worst = outcomes.reduce((found, each) => (each.result === result ? each : found));
    return {
      result,
      why: describeOutcome(worst.block, worst.claims, [...worst.withdrawn, ...withdrawn], backup),
      changed: changed.length > 0,
      block: worst.block,
      withdrawn: [...new Set(withdrawn.map(({ height }) => height))],
      calendars: worst.answers.map((answer) => ({
        uri: answer.uri,
        result: answer.result,
        why: describeAnswer(answer),
      })),
    };
  };
}

/** The bundles of a deal file, or else the file itself, and the way to put them together again. */
function partsOf(bytes: Uint8Array): { parts: Uint8Array[]; join(parts: Uint8Array[]): Uint8Array | string } {
  const reading = readJson(bytes);
  if (!isDealFile(reading)) return { parts: [bytes], join: ([only = bytes]) => only };
  valueOrThrow(readShape(DealFileShape, bytes));
  // From the file itself, so that members unknown to this release are kept.
  const bundles: Bundle[] = JSON.parse(fromUtf8(bytes)).bundles;
  return {
    parts: bundles.map((bundle) => toUtf8(writeBundle(bundle))),
    join: (parts) => writeDealFile(parts.map((part) => JSON.parse(fromUtf8(part)))),
  };
}

/** If it is the Bitcoin source that is wrong, the claim that was taken out must not be lost. */
async function keepCopy(path: string, bytes: Uint8Array): Promise<string> {
  const copy = `${path}.${sha256Hex(bytes).slice(0, 8)}.bak`;
  await createFile(copy, bytes);
  return copy;
}

function describeOutcome(
  block: Block | null,
  { unchecked: [open] }: JudgedClaims,
  [wrong]: BitcoinClaim[],
  backup: string | undefined,
): string {
  const withdrawal = backup ? ` It was taken out, and the file as it was is kept as ${backup}.` : "";
  const falseClaim = wrong
    ? `Its claim to be in block ${wrong.height} is false; that block may have been replaced.${withdrawal} `
    : "";
  if (block) return `${falseClaim}It reaches ${describeBlock(block)}.`;
  if (open) return `${falseClaim}Block ${open.claim.height} could not be checked: ${open.why}.`;
  if (wrong)
    return `${falseClaim}No calendar has another block for it. Try again later, or fetch it again from the service.`;
  return "There is no block yet; try again later.";
}

function describeAnswer(answer: CalendarAnswer): string {
  if ("why" in answer) return answer.why;
  if (answer.result === "anchored") return `reaches block ${answer.height}`;
  return {
    skipped: "not a known calendar; add it to OTS_CALENDARS to follow it",
    wrong: "its attestation does not match the block's header, and was dropped",
    pending: "not in a block yet",
    lost: "it does not know this commitment; if that lasts an hour, it has lost it, so fetch the file again from the service",
  }[answer.result];
}

/** One of the two kinds of file that hold a proof. */
interface Upgradable {
  proof: DetachedProof;
  /** The message from which on the proof's attestations count. */
  batch: Uint8Array;
  /** The chain that the file says it is anchored in. */
  network?: Network;
  /** The file with this proof in it; undefined if it would say nothing new. */
  rewrite(encoded: Uint8Array, claims: JudgedClaims, network: Network): Uint8Array | undefined;
}

function readUpgradable(bytes: Uint8Array): Upgradable {
  const isJson = /^\W*\{/.test(Buffer.from(bytes.subarray(0, 1024)).toString());
  if (isJson) return readBundle(bytes);
  const proof = decodeProof(bytes);
  const rewrite = (encoded: Uint8Array) => (sameBytes(encoded, encodeProof(proof)) ? undefined : encoded);
  return { proof, batch: proof.timestamp.message, rewrite };
}

function readBundle(bytes: Uint8Array): Upgradable {
  const bundle = valueOrThrow(readShape(BundleShape, bytes));
  if (bundle.ots === null)
    throw new InputError(
      "not_ready",
      "The bundle was fetched before it was stamped, so it names no calendar. Fetch it again.",
    );
  const [checkpoint, key] = [parseCheckpoint(bundle.log.checkpoint), parseLogKey(bundle.log.key)];
  const { whole, batch } = readBundleProof(bundle.ots, readFilingNote(bundle.note).sha256, checkpoint, key);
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
      return toUtf8(writeBundle({ ...JSON.parse(fromUtf8(bytes)), ots: toBase64(encoded), bitcoin }));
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
