import { type Check, failed, failingOnBadInput, ok, unchecked } from "../core/base/checks.js";
import { quoted } from "../core/base/display.js";
import { valueOrThrow } from "../core/base/shape.js";
import { keyringOfNote } from "../core/records/filing-note.js";
import { type Judgement, type JudgeOptions, sentencesOf } from "../core/records/format.js";
import { knowsRules, VERIFIER_VERSION } from "../core/records/rules-version.js";
import type { AuditorInputs } from "./inputs.js";
import { checkLowerBound } from "./lower-bound.js";
import type { BundleParts, FiledRecord } from "./parts.js";
import { pinnedFilesIn } from "./pinned.js";

export interface SignaturesCheck extends Check {
  /** Made with the filing note's keys. */
  judgement?: Judgement;
  /** Set if the check is ok. */
  pinnedFiles?: Map<string, Uint8Array>;
}

/** The record passes its rules under the keys that the operator says it saw, and the files with it are those that it pins. */
export async function checkSignatures(parts: BundleParts, inputs: AuditorInputs): Promise<SignaturesCheck> {
  const filed = valueOrThrow(parts.filed);
  const judgement = await filed.judge(keyringOfNote(filed.note), judgeOptionsFor(filed, inputs));
  const check: SignaturesCheck = await failingOnBadInput(() => {
    const outcome = outcomeOf(filed, judgement);
    return outcome.result === "ok" ? { ...outcome, pinnedFiles: pinnedFilesIn(parts) } : outcome;
  });
  return { ...check, judgement };
}

export const judgeOptionsFor = ({ facts }: FiledRecord, { blocks, check }: AuditorInputs): JudgeOptions => ({
  check,
  isLowerBoundChecked: checkLowerBound(facts, blocks) !== undefined,
});

function outcomeOf({ note, sha256, facts }: FiledRecord, judgement: Judgement): Check {
  if (note.sha256 !== sha256)
    return failed("The filing note names another record: one of the two was changed.");
  if (facts && facts.address !== sha256) return failed("The record is not in its canonical form.");
  if (new Set(note.keys.map(({ url, kid }) => `${kid} ${url}`)).size < note.keys.length)
    return failed("The filing note gives two keys under one name.");

  const [refusal] = sentencesOf(judgement.refusals);
  if (refusal && judgement.signaturesHold && !knowsRules(note.rules)) {
    return unchecked(
      `Every signature holds, but the record was filed under rules ${quoted(note.rules)}, and this verifier's rules (${VERIFIER_VERSION}) refuse it. Check it with a later release. ${refusal}`,
    );
  }
  if (refusal)
    return failed(`The record does not pass its rules with the keys in the filing note. ${refusal}`);
  if (
    !judgement.signaturesHold ||
    facts?.publishers.some(({ keyUrl }) => !note.keys.some(({ url }) => url === keyUrl))
  )
    return failed("The filing note lacks a party's key.");
  return ok("The record passes its rules, and every signature holds under the keys in the filing note.");
}
