import { type Check, failed, ok, unchecked } from "../core/base/checks.js";
import { quoted } from "../core/base/display.js";
import { valueOrThrow } from "../core/base/shape.js";
import { keyringOfNote } from "../core/records/filing-note.js";
import { type Judgement, type JudgeOptions, type Keyring, sentencesOf } from "../core/records/format.js";
import { keysFor } from "../core/records/key-files.js";
import type { AuditorInputs } from "./inputs.js";
import type { BundleParts, FiledRecord } from "./parts.js";
import { judgeOptionsFor } from "./signatures.js";
import type { TimeCheck } from "./time.js";

export interface DomainsCheck extends Check {
  /** The record, judged with the auditor's own keys. */
  judgement?: Judgement;
}

/** The signing keys belong to the parties' domains, by the auditor's own keys or on the word of a trusted log. */
export async function checkDomains(
  parts: BundleParts,
  inputs: AuditorInputs,
  { signatures, log, time }: { signatures: Check; log: Check; time: TimeCheck },
): Promise<DomainsCheck> {
  const filed = valueOrThrow(parts.filed);
  const publishers = filed.facts?.publishers ?? [];
  if (publishers.length === 0) return failed("The record names no readable party.");
  const offDomain = publishers.find(({ isOnDomain }) => !isOnDomain);
  if (offDomain)
    return failed(
      `The key of ${offDomain.domain} is at ${quoted(offDomain.keyUrl)}, which is not on that domain.`,
    );
  const stray = filed.note.keys.find(({ url }) => !publishers.some(({ keyUrl }) => keyUrl === url));
  if (stray)
    return failed(`The filing note holds a key from ${quoted(stray.url)}, which is no party's key_url.`);
  if (signatures.result !== "ok")
    return unchecked("Keys tie a record to domains only once its signatures hold.");

  const given = keysFor(filed.format.kind, inputs.keys);
  const judgement = !given?.size
    ? undefined
    : await judgeWithOwnKeys(filed, given, {
        ...judgeOptionsFor(filed, inputs),
        anchoredBlock: time.block?.height,
      });
  if (judgement?.verdict === "refused")
    return failed(
      `The keys that you gave contradict those in the filing note. ${sentencesOf(judgement.refusals)[0]}`,
    );
  if (judgement?.verdict === "incomplete") {
    const why =
      "A party has retired the key that signed, and no block that you confirmed shows that the record is older.";
    return { ...unchecked(why), judgement };
  }

  const names = publishers.map(({ domain }) => domain).join(" and ");
  if (publishers.every(({ keyUrl }) => given?.has(keyUrl)))
    return { ...ok(`The keys that you gave for ${names} account for every signature.`), judgement };
  if (log.result === "ok")
    return {
      ...ok(
        `On the word of the log's operator, these keys were served by ${names} when the record was filed.`,
      ),
      judgement,
    };
  return unchecked(`Nothing that you gave ties these keys to ${names}.`, { input: "keys" });
}

/**
 * The record's own rules decide what the auditor's keys mean, key succession included (rule book, section 6).
 * The filing note's keys stand in only for a party whose keys the auditor left out.
 */
async function judgeWithOwnKeys(
  filed: FiledRecord,
  given: Keyring,
  options: JudgeOptions,
): Promise<Judgement> {
  const alone = await filed.judge(given, options);
  return alone.verdict === "incomplete"
    ? filed.judge(new Map([...keyringOfNote(filed.note), ...given]), options)
    : alone;
}
