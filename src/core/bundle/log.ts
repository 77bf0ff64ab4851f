import { type Check, failed, ok, unchecked } from "../base/checks.js";
import { quoted } from "../base/display.js";
import { fromBase64, toUtf8 } from "../base/encoding.js";
import { sha256 } from "../base/platform.js";
import { valueOrThrow } from "../base/shape.js";
import { isSignedBy, parseCheckpoint, parseLogKey } from "../log/checkpoint.js";
import { checkInclusion, leafHash } from "../log/tree.js";
import { entryOf } from "../records/filing-note.js";
import type { AuditorInputs } from "./inputs.js";
import type { BundleParts } from "./parts.js";

/** The record and its filing note are an entry of a log that the auditor trusts. */
export async function checkLog(parts: BundleParts, { logKeys }: AuditorInputs): Promise<Check> {
  const { record, note } = valueOrThrow(parts.texts);
  const { log } = valueOrThrow(parts.log);
  const key = parseLogKey(log.key);
  const checkpoint = parseCheckpoint(log.checkpoint);
  if (!(await isSignedBy(checkpoint, key)))
    return failed("The checkpoint is not signed by the bundle's log key.");
  const leaf = leafHash(entryOf(sha256(toUtf8(record)), sha256(toUtf8(note))));
  if (!checkInclusion(leaf, log.index, log.inclusion.map(fromBase64), checkpoint))
    return failed(`This record and filing note are not entry ${log.index} of the checkpoint.`);

  if (logKeys.length === 0) {
    return unchecked(
      "The entry is in a checkpoint signed by the bundle's own key, which anyone could have made.",
      { input: "logKey" },
    );
  }
  if (!logKeys.some(({ text }) => text === key.text))
    return failed("The checkpoint is signed by another log key than any that you gave.");
  return ok(
    `It is entry ${log.index} of ${checkpoint.size} in the log ${quoted(key.origin)}, under the key that you gave.`,
  );
}
