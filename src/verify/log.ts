// The log check: the record is an entry of a trusted log, which the auditor's witnesses have cosigned.

import { type Check, failed, ok, unchecked, worstOf } from "../core/base/checks.js";
import { printable, quoted } from "../core/base/display.js";
import { fromBase64, toBase64, toUtf8 } from "../core/base/encoding.js";
import { instantOf, isAfter } from "../core/base/instant.js";
import { memoize } from "../core/base/memoize.js";
import { sha256, sha256Hex } from "../core/base/platform.js";
import { valueOrThrow } from "../core/base/shape.js";
import {
  type Checkpoint,
  isSignedBy,
  type LogKey,
  namesKey,
  parseCheckpoint,
} from "../core/log/checkpoint.js";
import { judgeCosignatures } from "../core/log/cosignature.js";
import type { WitnessPolicy } from "../core/log/policy.js";
import { checkInclusion, leafHash, nodeHash, siblingSides } from "../core/log/tree.js";
import { entryOf } from "../core/records/filing-note.js";
import type { BundleParts, FiledRecord } from "./bundle.js";
import type { Claims, Cosignature } from "./report.js";
import type { TimeCheck } from "./time.js";
import type { Trust } from "./trust.js";

export const leafOf = ({ record, note }: { record: string; note: string }): Uint8Array =>
  leafHash(entryOf(sha256(toUtf8(record)), sha256(toUtf8(note))));

/** A batch's bundles all hold the same checkpoint. */
const isSignedOnce = memoize<Parameters<typeof isSignedBy>, boolean>(isSignedBy, {
  key: ({ text }, key) => sha256Hex(`${key.text}\n${text}`),
});

const cosignatureJudges = new WeakMap<
  WitnessPolicy,
  (checkpoint: Checkpoint) => ReturnType<typeof judgeCosignatures>
>();

/** They hold the same cosignatures too, and one by ML-DSA-44 takes longer to check than all the rest of a bundle. */
function judgeCosignaturesOnce(checkpoint: Checkpoint, policy: WitnessPolicy) {
  const judge =
    cosignatureJudges.get(policy) ??
    memoize((each: Checkpoint) => judgeCosignatures(each, policy), { key: ({ text }) => sha256Hex(text) });
  cosignatureJudges.set(policy, judge);
  return judge(checkpoint);
}

/** The record and its filing note are an entry of a log that the auditor trusts. */
export async function checkLog(
  parts: BundleParts,
  { logKeys, policy, check, lookUps }: Trust,
  time: TimeCheck,
): Promise<WitnessCheck> {
  const leaf = valueOrThrow(parts.leaf);
  const { log } = valueOrThrow(parts.log);
  const trusted = logKeys.find(({ key }) => key.text === log.key);
  const key = valueOrThrow(parts.logKey);
  const checkpoint = valueOrThrow(parts.checkpoint);
  if (!(await isSignedOnce(checkpoint, key, check)))
    return failed("The checkpoint is not signed by the bundle's log key.");
  if (!checkInclusion(leaf, log.index, log.inclusion.map(fromBase64), checkpoint))
    return failed(`This record and filing note are not entry ${log.index} of the checkpoint.`);

  if (!trusted && logKeys.length > 0)
    return failed("The checkpoint is signed by another log key than any that you gave.");
  const entry = trusted
    ? ok(
        `It is entry ${log.index} of ${checkpoint.size} in the log ${quoted(key.origin)}, under the key that you gave.`,
      )
    : unchecked(
        "The entry is in a checkpoint signed by the bundle's own key, which anyone could have made.",
        { input: "logKey" },
      );
  const inTime = trusted?.lastBlock === undefined ? undefined : checkLastBlock(trusted.lastBlock, time);
  const signers = [key, ...logKeys.map((each) => each.key)];
  const witnessed = policy && (await checkWitnesses(parts, { ...log, leaf, checkpoint }, signers, policy));

  const filed = parts.filed.value;
  const steps = [
    entry,
    filed && checkOffer(filed),
    inTime,
    witnessed,
    lookUps?.liveLog.get(log.checkpoint),
    filed && checkOtherVersions(filed, lookUps),
  ].filter((step) => !!step);
  const why = steps.map((step) => step.why).join(" ");
  const failure = steps.find(({ result }) => result === "failed");
  return (
    failure ?? {
      result: worstOf(steps),
      why,
      needs: entry.needs,
      witnesses: witnessed?.witnesses,
      isQuorumMet: witnessed?.isQuorumMet,
    }
  );
}

/** Whoever holds an offer can countersign it at any time, so it stands only if it was filed before it lapsed. */
function checkOffer({ facts, note }: FiledRecord): Check | undefined {
  const fileBy = facts?.fileBy;
  if (!fileBy) return undefined;
  return isAfter(instantOf(note.filed_at), instantOf(fileBy))
    ? failed(
        `The record does not stand: its offer lapsed at ${fileBy}, and it was filed at ${note.filed_at}.`,
      )
    : ok(`By its filing note, it was filed before its offer lapsed at ${fileBy}.`);
}

function checkOtherVersions({ sha256 }: FiledRecord, lookUps: Trust["lookUps"]): Check | undefined {
  const answer = lookUps?.versions.get(sha256);
  if (!answer) return undefined;
  if (!answer.value) return unchecked(`But its other versions could not be looked up: ${answer.why}`);
  const { conflicts_with: rivals, superseded_by: later } = answer.value;
  if (rivals.length > 0)
    return failed(
      `The service has another signed version on file, which contradicts this one: ${rivals.join(", ")}.`,
    );
  return ok(
    `The service has ${later.length > 0 ? `a later version on file: ${later.join(", ")}` : "no later version on file"}.`,
  );
}

/** A thief can sign anything with a leaked key, but cannot get it into a block that is already mined. */
function checkLastBlock(lastBlock: number, { block }: TimeCheck): Check {
  if (!block)
    return unchecked(
      `But you trust that key only up to block ${lastBlock}, and no block that you confirmed dates this checkpoint.`,
    );
  return block.height <= lastBlock
    ? ok(`It was signed by block ${block.height}, and you trust that key up to block ${lastBlock}.`)
    : failed(
        `You trust this log key only up to block ${lastBlock}, but the checkpoint is dated by block ${block.height}.`,
      );
}

/** A complete subtree never changes as a log grows, so two checkpoints of any sizes must agree on each (RFC 6962, section 2.1). */
export function logClaimsOf(bundle: BundleParts, { result }: Check): Claims["log"] {
  if (bundle.log.fault || bundle.leaf.fault || bundle.checkpoint.fault) return undefined;
  const { index, inclusion, key } = bundle.log.value.log;
  const { origin, size, root } = bundle.checkpoint.value;
  const nodes: [string, string][] = [[`0-${size}`, toBase64(root)]];
  const siblings = inclusion.values();
  let hash = bundle.leaf.value;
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
  return { name: result === "ok" ? origin : key, nodes };
}

interface WitnessCheck extends Check {
  witnesses?: Cosignature[];
  isQuorumMet?: boolean;
}

/** An entry of the log, and the checkpoint that it is proven to be in. */
interface ProvenEntry {
  leaf: Uint8Array;
  index: number;
  inclusion: string[];
  checkpoint: Checkpoint;
}

/** A quorum of the auditor's witnesses cosigned a checkpoint that holds the entry (C2SP tlog-policy). */
async function checkWitnesses(
  parts: BundleParts,
  entry: ProvenEntry,
  logKeys: LogKey[],
  policy: WitnessPolicy,
): Promise<WitnessCheck> {
  const { witnessed } = valueOrThrow(parts.witnessed);
  const checkpoints = [entry.checkpoint];
  if (witnessed) {
    const checkpoint = parseCheckpoint(witnessed.checkpoint);
    const fault = await witnessedFault(
      { ...entry, inclusion: witnessed.inclusion, checkpoint },
      entry,
      logKeys,
    );
    if (fault) return fault;
    checkpoints.unshift(checkpoint);
  }

  const judged = await Promise.all(
    checkpoints.map((checkpoint) => judgeCosignaturesOnce(checkpoint, policy)),
  );
  const [wrong] = judged.flatMap((each) => each.wrong);
  if (wrong) return failed(`The cosignature of the witness ${printable(wrong.name)} is wrong.`);
  const best = judged.find(({ isQuorumMet }) => isQuorumMet) ?? judged[0];
  const witnesses = (best?.cosigned ?? []).map(({ witness, time }) => ({
    name: witness.name,
    key: witness.key.text,
    time,
  }));
  const who =
    witnesses.map(({ name, time }) => printable(name) + (time ? ` at ${time}` : "")).join(", ") ||
    "none of your witnesses";
  const isQuorumMet = best?.isQuorumMet === true;
  const check = isQuorumMet
    ? ok(`It was cosigned by ${who}, which meets your policy's quorum.`)
    : unchecked(
        `But it was cosigned by ${who}, which does not meet your policy's quorum. A bundle fetched later may have more cosignatures.`,
      );
  return { ...check, witnesses, isQuorumMet };
}

async function witnessedFault(
  witnessed: ProvenEntry,
  own: ProvenEntry,
  logKeys: LogKey[],
): Promise<Check | undefined> {
  const { leaf, index, inclusion, checkpoint } = witnessed;
  if (checkpoint.origin !== own.checkpoint.origin)
    return failed("The witnessed checkpoint is of another log.");
  if (!checkInclusion(leaf, index, inclusion.map(fromBase64), checkpoint))
    return failed(`This record and filing note are not entry ${index} of the witnessed checkpoint.`);
  const named = logKeys.filter((key) => namesKey(checkpoint, key));
  if (named.length === 0)
    return unchecked("But the witnessed checkpoint is signed by no log key that you gave.");
  if ((await Promise.all(named.map((key) => isSignedOnce(checkpoint, key)))).includes(false))
    return failed("The log's signature on the witnessed checkpoint is wrong.");
  const isSameSize = checkpoint.size === own.checkpoint.size;
  const sharedPart = (entry: ProvenEntry) => {
    const standsLeft = siblingSides(entry.index, entry.checkpoint.size);
    // What stands to an entry's left was there before it, and is the same in every later tree.
    return entry.inclusion.filter((_, level) => isSameSize || standsLeft[level]).join();
  };
  return sharedPart(witnessed) === sharedPart(own)
    ? undefined
    : failed("The bundle's two checkpoints cannot both be true: the log has signed two histories.");
}
