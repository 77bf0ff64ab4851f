import { type Check, failed, ok, unchecked } from "../core/base/checks.js";
import { quoted } from "../core/base/display.js";
import { valueOrThrow } from "../core/base/shape.js";
import { Remarks } from "../core/records/agreement/remarks.js";
import { checkServedKey } from "../core/records/agreement/verify.js";
import { keyringOfNote } from "../core/records/filing-note.js";
import type { Judgement, Publisher, Reason } from "../core/records/format.js";
import type { BundleParts, FiledRecord } from "./bundle.js";
import { explainRefusal, keysOf, RETIRED_KEY, signersOf, uncheckedForLackOfKeys } from "./record.js";
import type { PinnedWalk, Report } from "./report.js";
import { judgeOptionsFor } from "./signatures.js";
import type { TimeCheck } from "./time.js";
import type { LookUps, Trust } from "./trust.js";

interface DomainsCheck extends Check {
  /** The record, judged with the auditor's own keys. */
  judgement?: Judgement;
  basis?: Report["domains_basis"];
  notes?: string[];
  findings?: Reason[];
}

/** The signing keys belong to the parties' domains, by the auditor's own keys or on the word of someone they trust. */
export async function checkDomains(
  parts: BundleParts,
  trust: Trust,
  { signatures, log, time, walks }: { signatures: Check; log: Check; time: TimeCheck; walks: PinnedWalk[] },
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

  // A log's word is about the day of filing, so a key that is served today cannot contradict it.
  const hasLogKey = trust.logKeys.length > 0;
  const own = keysOf(filed, hasLogKey ? { keys: trust.keys } : trust);
  const options = { anchoredBlock: time.block?.height, ...judgeOptionsFor(filed, trust) };
  // The format's rules decide what the auditor's keys mean. The filing note's stand in for any that were left out.
  const judgement = own && (await filed.judge(new Map([...keyringOfNote(filed.note), ...own]), options));
  if (judgement?.verdict === "refused")
    return failed(
      `The keys that you gave or fetched contradict the filing note. ${explainRefusal(judgement)}`,
    );
  if (judgement?.verdict === "incomplete") return { ...unchecked(RETIRED_KEY), judgement };

  const withoutOwnKey = publishers.filter(({ keyUrl }) => !own?.has(keyUrl));
  const trustedWalks = walks.filter(({ trusted }) => trusted);
  const attested = checkAttestedKeys(filed, withoutOwnKey, trustedWalks, log, trust);
  if (!hasLogKey || !trust.lookUps) return { judgement, ...attested };
  const { findings, notes } = await handoversOf(filed, withoutOwnKey, trust.lookUps, time.block?.height);
  if (findings.some(({ code }) => code === "key_rotated_time_unproven"))
    return { ...unchecked(RETIRED_KEY), judgement, findings };
  return { ...attested, judgement, findings, notes: [...(attested.notes ?? []), ...notes] };
}

/** An issuer of receipts keeps its old keys published, and never hands one over. */
export const mayHandOverKeys = ({ format }: FiledRecord): boolean => format.keyDocument.kind === "agreement";

/** What the parties' domains say today about the keys that signed. Only they can tell that a key was stolen. */
async function handoversOf(
  filed: FiledRecord,
  publishers: Publisher[],
  { keys }: LookUps,
  anchoredBlock: number | undefined,
) {
  const remarks = new Remarks();
  const notes: string[] = [];
  for (const { domain, keyUrl } of mayHandOverKeys(filed) ? publishers : []) {
    const { value: [served] = [], why } = keys.get(keyUrl) ?? {};
    const publicKey = filed.note.keys.find(({ url }) => url === keyUrl)?.public_key ?? "";
    const refusals = remarks.refusals.length;
    if (served) await checkServedKey({ pointer: "", domain, publicKey, anchoredBlock }, served, remarks);
    if (remarks.refusals.length > refusals)
      notes.push(`${domain} now serves another key, with no handover from the one that signed.`);
    if (why) notes.push(`Whether ${domain} has declared its key compromised was not checked. ${why}`);
  }
  return { findings: remarks.findings, notes };
}

/** A key that the auditor does not hold can rest on a measurer's walk, or failing that, on the log's filing note. */
function checkAttestedKeys(
  filed: FiledRecord,
  withoutOwnKey: Publisher[],
  walks: PinnedWalk[],
  log: Check,
  trust: Trust,
): DomainsCheck {
  const names = signersOf(filed);
  const conflicting = walks.find(({ same_key }) => same_key === false);
  if (conflicting)
    return unchecked(
      `Your measurer saw another key on ${conflicting.party} than the one that signed. Ask that party whether it had replaced its key.`,
    );
  const byOwnKeys = `The keys that you gave or fetched for ${names} account for every signature.`;
  if (withoutOwnKey.length === 0) return { basis: "keys", ...ok(byOwnKeys) };

  const unwalked = withoutOwnKey.filter(
    ({ domain }) => !walks.some(({ party, same_key }) => party === domain && same_key),
  );
  if (unwalked.length === 0) {
    const measurers = [...new Set(walks.map(({ measurer }) => measurer.domain ?? "that you named"))];
    const recorder = filed.format.describe(filed.reading)?.details?.recorder;
    const independence = measurers.includes(recorder ?? "")
      ? "That measurer is also the recorder, so it adds no independence."
      : "If that measurer is also the recorder, it adds no independence.";
    const why = `On the word of the measurer ${measurers.join(" and ")}, whose signed walks the record pins, these keys were served by ${names}.`;
    return { ...ok(`${why} ${independence}`), basis: "measurer" };
  }
  const missing = unwalked.map(({ domain }) => domain).join(" or ");
  const expectsWalks = trust.measurerKeys.length > 0 && filed.facts?.pins.length;
  const notes = expectsWalks ? [`No pinned walk that your measurer signed shows the key of ${missing}.`] : [];
  if (log.result === "ok") {
    const why = `On the word of the log's operator, these keys were served by ${names} when the record was filed.`;
    return { basis: "log", notes, ...ok(why) };
  }
  const why = `No log that you trust vouches for these keys, and nothing else ties them to ${names}.`;
  return { ...uncheckedForLackOfKeys(why, filed, trust), notes };
}
