// The log check: the record is an entry of a trusted log, which the auditor's witnesses have cosigned.

import { type Check, failed, ok, unchecked, worstOf } from "../core/base/checks.js";
import { printable, quoted } from "../core/base/display.js";
import { fromBase64, toBase64, toUtf8 } from "../core/base/encoding.js";
import { instantOf, isAfter } from "../core/base/instant.js";
import { sha256 } from "../core/base/platform.js";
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
import { checkInclusion, leafHash, nodeHash } from "../core/log/tree.js";
import { entryOf } from "../core/records/filing-note.js";
import type { BundleParts, FiledRecord } from "./bundle.js";
import type { Cosignature, LogClaims } from "./report.js";
import type { TimeCheck } from "./time.js";
import type { Trust } from "./trust.js";

export const leafOf = ({ record, note }: { record: string; note: string }): Uint8Array =>
  leafHash(entryOf(sha256(toUtf8(record)), sha256(toUtf8(note))));

interface LogCheck extends Check {
  witnesses?: Cosignature[];
  isQuorumMet?: boolean;
  /** Set unless the check failed. */
  claims?: LogClaims;
}

/** An entry of the log, and a checkpoint that it is said to be in. */
interface Entry {
  leaf: Uint8Array;
  index: number;
  inclusion: string[];
  checkpoint: Checkpoint;
}

const isIncluded = ({ leaf, index, inclusion, checkpoint }: Entry) =>
  checkInclusion(leaf, index, inclusion.map(fromBase64), checkpoint);

/** The record and its filing note are an entry of a log that the auditor trusts. */
export async function checkLog(parts: BundleParts, trust: Trust, time: TimeCheck): Promise<LogCheck> {
  const { logKeys, policy, lookUps } = trust;
  const leaf = valueOrThrow(parts.leaf);
  const { log } = valueOrThrow(parts.log);
  const key = valueOrThrow(parts.logKey);
  const checkpoint = valueOrThrow(parts.checkpoint);
  const entry = { leaf, index: log.index, inclusion: log.inclusion, checkpoint };
  if (!(await isSignedBy(checkpoint, key)))
    return failed("The checkpoint is not signed by the bundle's log key.");
  if (!isIncluded(entry))
    return failed(`This record and filing note are not entry ${log.index} of the checkpoint.`);

  const trusted = logKeys.find((each) => each.key.text === log.key);
  if (!trusted && logKeys.length > 0)
    return failed("The checkpoint is signed by another log key than any that you gave.");
  const place = `entry ${log.index} of ${checkpoint.size} in the log ${quoted(key.origin)}`;
  const signed = trusted ? ok(`It is ${place}, under the key that you gave.`) : UNKNOWN_LOG;
  const signers = [key, ...logKeys.map((each) => each.key)];
  const witnessed = policy && (await checkWitnesses(parts, entry, signers, policy));
  const filed = parts.filed.value;
  const steps = [
    signed,
    filed && checkOffer(filed),
    trusted?.lastBlock !== undefined && checkLastBlock(trusted.lastBlock, time),
    witnessed,
    lookUps?.liveLog.get(log.checkpoint),
    filed && checkOtherVersions(filed, lookUps),
  ].filter((step) => !!step);
  const failure = steps.find(({ result }) => result === "failed");
  if (failure) return failure;

  const result = worstOf(steps);
  return {
    result,
    why: steps.map((step) => step.why).join(" "),
    needs: signed.needs,
    witnesses: witnessed?.witnesses,
    isQuorumMet: witnessed?.isQuorumMet,
    // Anyone can sign under a log's name, so only keys that the auditor trusts are taken as one log.
    claims: { name: result === "ok" ? key.origin : key.text, nodes: nodesOf(entry) },
  };
}

const UNKNOWN_LOG = unchecked(
  "The entry is in a checkpoint signed by the bundle's own key, which anyone could have made.",
  { input: "logKey" },
);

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

/** The hash of a span of entries never changes as a log grows, so any two checkpoints must agree on it (RFC 6962, section 2.1). */
function nodesOf({ leaf, index, inclusion, checkpoint: { size, root } }: Entry): LogClaims["nodes"] {
  const nodes: LogClaims["nodes"] = [[`0-${size}`, toBase64(root)]];
  const siblings = inclusion.values();
  let hash = leaf;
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
  return nodes;
}

/** A quorum of the auditor's witnesses cosigned a checkpoint that holds the entry (C2SP tlog-policy). */
async function checkWitnesses(
  parts: BundleParts,
  entry: Entry,
  logKeys: LogKey[],
  policy: WitnessPolicy,
): Promise<LogCheck> {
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

  const judged = await Promise.all(checkpoints.map((checkpoint) => judgeCosignatures(checkpoint, policy)));
  const [wrong] = judged.flatMap((each) => each.wrong);
  if (wrong) return failed(`The cosignature of the witness ${printable(wrong.name)} is wrong.`);
  const best = judged.find(({ isQuorumMet }) => isQuorumMet) ?? judged[0];
  const witnesses = (best?.cosigned ?? []).map(({ witness, time }) => ({
    name: witness.name,
    key: witness.key.text,
    time,
  }));
  const names = witnesses.map(({ name, time }) => printable(name) + (time ? ` at ${time}` : ""));
  const who = names.join(", ") || "none of your witnesses";
  const isQuorumMet = best?.isQuorumMet === true;
  const check = isQuorumMet
    ? ok(`It was cosigned by ${who}, which meets your policy's quorum.`)
    : unchecked(
        `But it was cosigned by ${who}, which does not meet your policy's quorum. A bundle fetched later may have more cosignatures.`,
      );
  return { ...check, witnesses, isQuorumMet };
}

async function witnessedFault(witnessed: Entry, own: Entry, logKeys: LogKey[]): Promise<Check | undefined> {
  const { index, checkpoint } = witnessed;
  if (checkpoint.origin !== own.checkpoint.origin)
    return failed("The witnessed checkpoint is of another log.");
  if (!isIncluded(witnessed))
    return failed(`This record and filing note are not entry ${index} of the witnessed checkpoint.`);
  const named = logKeys.filter((key) => namesKey(checkpoint, key));
  if (named.length === 0)
    return unchecked("But the witnessed checkpoint is signed by no log key that you gave.");
  if ((await Promise.all(named.map((key) => isSignedBy(checkpoint, key)))).includes(false))
    return failed("The log's signature on the witnessed checkpoint is wrong.");
  const known = new Map(nodesOf(own));
  return nodesOf(witnessed).every(([span, hash]) => (known.get(span) ?? hash) === hash)
    ? undefined
    : failed("The bundle's two checkpoints cannot both be true: the log has signed two histories.");
}
