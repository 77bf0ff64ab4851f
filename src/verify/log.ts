import { type Check, failed, ok, unchecked, worstOf } from "../core/base/checks.js";
import { quoted } from "../core/base/display.js";
import { fromBase64, toUtf8 } from "../core/base/encoding.js";
import { sha256 } from "../core/base/platform.js";
import { valueOrThrow } from "../core/base/shape.js";
import { isSignedBy } from "../core/log/checkpoint.js";
import { checkInclusion, leafHash } from "../core/log/tree.js";
import { entryOf } from "../core/records/filing-note.js";
import type { AuditorInputs } from "./inputs.js";
import type { BundleParts } from "./parts.js";
import type { TimeCheck } from "./time.js";
import { checkWitnesses, type WitnessCheck } from "./witnesses.js";

export const leafOf = ({ record, note }: { record: string; note: string }): Uint8Array =>
  leafHash(entryOf(sha256(toUtf8(record)), sha256(toUtf8(note))));

/** The record and its filing note are an entry of a log that the auditor trusts. */
export async function checkLog(
  parts: BundleParts,
  { logKeys, policy, check }: AuditorInputs,
  time: TimeCheck,
): Promise<WitnessCheck> {
  const leaf = leafOf(valueOrThrow(parts.texts));
  const { log } = valueOrThrow(parts.log);
  const trusted = logKeys.find(({ key }) => key.text === log.key);
  const key = valueOrThrow(parts.logKey);
  const checkpoint = valueOrThrow(parts.checkpoint);
  if (!(await isSignedBy(checkpoint, key, check)))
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

  const steps = [entry, inTime, witnessed].filter((step) => !!step);
  const why = steps.map((step) => step.why).join(" ");
  return (
    steps.find(({ result }) => result === "failed") ?? {
      ...entry,
      result: worstOf(steps),
      why,
      witnesses: witnessed?.witnesses,
    }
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
