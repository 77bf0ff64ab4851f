import { type Check, failed, ok, unchecked } from "../core/base/checks.js";
import { quoted } from "../core/base/display.js";
import { tryBase64 } from "../core/base/encoding.js";
import { sha256Hex } from "../core/base/platform.js";
import { valueOrThrow } from "../core/base/shape.js";
import { keyringOfNote } from "../core/records/filing-note.js";
import { type Judgement, type JudgeOptions, knowsRules, VERIFIER_VERSION } from "../core/records/format.js";
import type { BundleParts, FiledRecord } from "./bundle.js";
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
  const outcome = outcomeOf(filed, judgement);
  if (outcome.result !== "ok") return { ...outcome, judgement };

  const pinnedFiles = new Map<string, Uint8Array>();
  for (const [sha256, encoded] of Object.entries(valueOrThrow(parts.pinned).pinned ?? {})) {
    const bytes = tryBase64(encoded);
    if (!filed.facts?.pins.some((pin) => pin.sha256 === sha256))
      return {
        ...failed(`The bundle holds a file, ${quoted(sha256)}, that the record does not pin.`),
        judgement,
      };
    if (!bytes || sha256Hex(bytes) !== sha256)
      return {
        ...failed(`The bundle's copy of the pinned file ${sha256} does not have that hash.`),
        judgement,
      };
    pinnedFiles.set(sha256, bytes);
  }
  return { judgement, pinnedFiles, ...outcome };
}

export const judgeOptionsFor = ({ facts }: FiledRecord, trust: Trust): JudgeOptions => ({
  check: trust.check,
  isLowerBoundChecked: checkLowerBound(facts, trust) !== undefined,
});

function outcomeOf({ note, sha256, facts }: FiledRecord, judgement: Judgement): Check {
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
  if (
    !judgement.signaturesHold ||
    facts?.publishers.some(({ keyUrl }) => !note.keys.some(({ url }) => url === keyUrl))
  )
    return failed("The filing note lacks a party's key.");
  return ok("The record passes its rules, and every signature holds under the keys in the filing note.");
}

const NOT_SIGNED =
  "A signature does not hold: the record was changed after signing, or another key signed it";
const RETIRED = "It was signed with a key that its party had already given up";

/** The rules' own sentences tell a signer what to change. These tell a reader of signed evidence what is wrong with it. */
const MEANINGS: Record<string, string> = {
  signature_invalid: NOT_SIGNED,
  signatures: NOT_SIGNED,
  signatures_disagree:
    "One signature holds and the other does not, so the parties did not sign the same record",
  bad_signature: "A signature or a key is malformed",
  one_sided: "Only one party has signed it",
  key_url_mismatch: "It was signed with another key than the one that its party publishes",
  signed_after_retirement: RETIRED,
  signed_after_compromise: RETIRED,
  not_canonical: "The file is not in the record's canonical form, as happens when an editor saves it again",
  hash_chain: "Its events do not match their hashes: it was changed after it was issued",
  lifecycle: "Its events are in an order, or at times, that the format does not allow",
};

export function explainRefusal({ refusals }: Judgement): string {
  const codes = [...new Set(refusals.map(({ code }) => code))];
  const meaning = codes.map((code) => MEANINGS[code]).find(Boolean) ?? "The record breaks its format's rules";
  return `${meaning} (${codes.join(", ")}).`;
}
