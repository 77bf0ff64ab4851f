import { type Check, failed, ok, unchecked } from "../core/base/checks.js";
import { printable } from "../core/base/display.js";
import { fromBase64 } from "../core/base/encoding.js";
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
import { checkInclusion, siblingSides } from "../core/log/tree.js";
import type { BundleParts } from "./parts.js";
import type { Cosignature } from "./report.js";

export interface WitnessCheck extends Check {
  witnesses?: Cosignature[];
  isQuorumMet?: boolean;
}

/** An entry of the log, and the checkpoint that it is proven to be in. */
export interface ProvenEntry {
  leaf: Uint8Array;
  index: number;
  inclusion: string[];
  checkpoint: Checkpoint;
}

/** A quorum of the auditor's witnesses cosigned a checkpoint that holds the entry (C2SP tlog-policy). */
export async function checkWitnesses(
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

  const judged = await Promise.all(checkpoints.map((checkpoint) => judgeCosignatures(checkpoint, policy)));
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
  if ((await Promise.all(named.map((key) => isSignedBy(checkpoint, key)))).includes(false))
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
