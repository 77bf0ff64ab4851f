import { type Check, failed, ok, unchecked } from "../core/base/checks.js";
import { quoted } from "../core/base/display.js";
import { valueOrThrow } from "../core/base/shape.js";
import { keyringOfNote } from "../core/records/filing-note.js";
import type { Judgement, JudgeOptions, Keyring } from "../core/records/format.js";
import type { BundleParts, FiledRecord } from "./parts.js";
import { keysOf, missingKeys, RETIRED_KEY, signersOf, wantingKeys } from "./record.js";
import { explainRefusal, judgeOptionsFor } from "./signatures.js";
import type { TimeCheck } from "./time.js";
import type { Trust } from "./trust.js";

interface DomainsCheck extends Check {
  /** The record, judged with the auditor's own keys. */
  judgement?: Judgement;
}

/** The signing keys belong to the parties' domains, by the auditor's own keys or on the word of a trusted log. */
export async function checkDomains(
  parts: BundleParts,
  trust: Trust,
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

  const own = keysOf(filed, trust);
  const options = { ...judgeOptionsFor(filed, trust), anchoredBlock: time.block?.height };
  const judgement = own && (await judgeWithOwnKeys(filed, own, options));
  if (judgement?.verdict === "refused")
    return failed(
      `The keys that you gave or fetched contradict the filing note. ${explainRefusal(judgement)}`,
    );
  if (judgement?.verdict === "incomplete") return { ...unchecked(RETIRED_KEY), judgement };

  const names = signersOf(filed);
  if (missingKeys(filed, trust).length === 0)
    return {
      ...ok(`The keys that you gave or fetched for ${names} account for every signature.`),
      judgement,
    };
  if (log.result === "ok") {
    const why = `On the word of the log's operator, these keys were served by ${names} when the record was filed.`;
    return { ...ok(why), judgement };
  }
  return wantingKeys(
    `No log that you trust vouches for these keys, and nothing else ties them to ${names}.`,
    filed,
    trust,
  );
}

/**
 * The record's own rules decide what the auditor's keys mean, key succession included (rule book, section 6).
 * The filing note's keys stand in only for a party whose keys the auditor left out.
 */
const judgeWithOwnKeys = (filed: FiledRecord, own: Keyring, options: JudgeOptions): Promise<Judgement> =>
  filed.judge(new Map([...keyringOfNote(filed.note), ...own]), options);
