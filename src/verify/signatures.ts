import { type Check, failed, ok, unchecked } from "../core/base/checks.js";
import { quoted } from "../core/base/display.js";
import { tryBase64 } from "../core/base/encoding.js";
import { sha256Hex } from "../core/base/platform.js";
import { valueOrThrow } from "../core/base/shape.js";
import { keyringOfNote } from "../core/records/filing-note.js";
import { type Judgement, type JudgeOptions, knowsRules, VERIFIER_VERSION } from "../core/records/format.js";
import type { BundleParts, FiledRecord } from "./bundle.js";
import { explainRefusal } from "./record.js";
import { checkLowerBound } from "./time.js";
import type { Trust } from "./trust.js";

interface SignaturesCheck extends Check {
  /** Made with the filing note's keys. */
  judgement: Judgement;
  /** By hash. Set if the check is ok. */
  pinnedFiles?: Map<string, Uint8Array>;
}

/** The record passes its rules under the keys that the operator says it saw, and the files with it are those that it pins. */
export async function checkSignatures(parts: BundleParts, trust: Trust): Promise<SignaturesCheck> {
  const filed = valueOrThrow(parts.filed);
  const judgement = await filed.judge(keyringOfNote(filed.note), judgeOptionsFor(filed, trust));
  const check = checkAgainstNote(filed, judgement);
  if (check.result !== "ok") return { judgement, ...check };

  const pinnedFiles = new Map<string, Uint8Array>();
  const failing = (why: string) => ({ judgement, ...failed(why) });
  for (const [sha256, encoded] of Object.entries(valueOrThrow(parts.pinned).pinned ?? {})) {
    const bytes = tryBase64(encoded);
    if (!filed.facts?.pins.some((pin) => pin.sha256 === sha256))
      return failing(`The bundle holds a file, ${quoted(sha256)}, that the record does not pin.`);
    if (!bytes || sha256Hex(bytes) !== sha256)
      return failing(`The bundle's copy of the pinned file ${sha256} does not have that hash.`);
    pinnedFiles.set(sha256, bytes);
  }
  return { judgement, pinnedFiles, ...check };
}

export const judgeOptionsFor = ({ facts }: FiledRecord, trust: Trust): JudgeOptions => ({
  check: trust.check,
  isLowerBoundChecked: checkLowerBound(facts, trust) !== undefined,
});

function checkAgainstNote({ note, sha256, facts }: FiledRecord, judgement: Judgement): Check {
  if (note.sha256 !== sha256)
    return failed("The filing note names another record: one of the two was changed.");
  if (facts && facts.address !== sha256) return failed("The record is not in its canonical form.");
  if (new Set(note.keys.map(({ url, kid }) => `${kid} ${url}`)).size < note.keys.length)
    return failed("The filing note gives two keys under one name.");

  const isRefused = judgement.refusals.length > 0;
  if (isRefused && judgement.signaturesHold && !knowsRules(note.rules)) {
    return unchecked(
      `Every signature holds, but the record was filed under rules ${quoted(note.rules)}, and this verifier's rules (${VERIFIER_VERSION}) refuse it. Check it with a later release. ${explainRefusal(judgement)}`,
    );
  }
  if (isRefused) return failed(explainRefusal(judgement));
  const lacksKey = facts?.publishers.some(({ keyUrl }) => !note.keys.some(({ url }) => url === keyUrl));
  if (lacksKey || !judgement.signaturesHold) return failed("The filing note lacks a party's key.");
  return ok("The record passes its rules, and every signature holds under the keys in the filing note.");
}
