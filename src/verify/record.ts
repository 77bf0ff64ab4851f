// The checks of a record outside a bundle, and what a report says about any record.

import { type Check, failed, ok, unchecked } from "../core/base/checks.js";
import type { JsonReading } from "../core/base/json.js";
import { pinnedWalks } from "../core/conduct/walk.js";
import { contentOf } from "../core/records/description.js";
import {
  type Judgement,
  type Keyring,
  PIN_NAMES,
  type Pin,
  type ReadRecord,
  type RecordFormat,
} from "../core/records/format.js";
import { type Inputs, namesOf } from "./inputs.js";
import {
  type Checks,
  type FileCheck,
  type Found,
  type PinnedWalk,
  reportOn,
  type Verification,
} from "./report.js";
import { checkLowerBound } from "./time.js";
import { blocksLike, type HeldFile, type Trust } from "./trust.js";

export interface OpenedRecord extends Pick<ReadRecord, "facts" | "judge"> {
  format: RecordFormat;
  reading: JsonReading;
}

export async function verifyRecord(
  reading: JsonReading,
  format: RecordFormat,
  trust: Trust,
): Promise<Verification> {
  const { now, recorderDomain, anchoredBlock, check } = trust;
  const record = { ...format.read(reading, { now, recorderDomain, filedAt: now }), format, reading };
  const lowerBound = checkLowerBound(record.facts, trust);
  const options = { anchoredBlock, check, isLowerBoundChecked: lowerBound !== undefined };
  const own = keysOf(record, trust);
  // The rule book reads the whole key set, which can change its codes but never the result. An audit spares the work.
  const keys = trust.keys && !trust.isShared ? new Map([...trust.keys, ...(own ?? [])]) : own;
  const judgement = await record.judge(keys, options);
  // A record that passes with the keys inside it is intact, although the auditor's keys show that they are a stranger's.
  const alone = keys && judgement.verdict === "refused" ? await record.judge(undefined, options) : judgement;
  const hasForeignKeys = alone !== judgement && alone.verdict !== "refused" && alone.signaturesHold;

  const signatures = checkSignatures(record, hasForeignKeys ? alone : judgement, trust);
  const domains = hasForeignKeys ? failed(explainRefusal(judgement)) : checkDomains(record, judgement, trust);
  const log = checkLog(record, trust);
  const checks: Checks = { signatures, domains, ...(log && { log }) };
  // A bound in bytes that nobody is known to have signed dates nothing.
  if (lowerBound && (signatures.result === "ok" || lowerBound.result === "failed"))
    checks.lower_bound = lowerBound;

  // The walks are shown, but only a bundle can rest on them.
  const walks = signatures.result === "ok" ? await walksOf(record, { ...trust, measurerKeys: [] }) : [];
  const notes = signatures.result === "failed" ? [] : [NO_TIME];
  const found: Found = { evidence: "record", checks, notes, walks, domains_basis: "keys" };
  const bound = record.facts?.lowerBound;
  const questions = {
    blocks: bound && !trust.blocks.has(bound.height) ? [bound] : [],
    keys: judgement.verdict === "incomplete" ? missingKeys(record, trust) : [],
    checkpoints: [],
    versions: [],
  };
  return { ...verificationOf(record, judgement, trust, found, { anchoredBlock }), questions: [questions] };
}

const NO_TIME = "Without its bundle, nothing shows when it was signed.";

/** The keys that the auditor gave for this record's signers, or else looked up. Undefined if there are none. */
export function keysOf({ facts }: OpenedRecord, { keys, lookUps }: Partial<Trust>): Keyring | undefined {
  const found = (facts?.publishers ?? []).flatMap(({ keyUrl }) => {
    const published = keys?.get(keyUrl) ?? lookUps?.keys.get(keyUrl)?.value;
    return published ? [[keyUrl, published] as const] : [];
  });
  return found.length > 0 ? new Map(found) : undefined;
}

export function missingKeys(record: OpenedRecord, trust: Trust) {
  const known = keysOf(record, trust);
  const urls = record.facts?.publishers.map(({ keyUrl }) => keyUrl) ?? [];
  return urls.filter((url) => !known?.has(url)).map((url) => ({ kind: record.format.kind, url }));
}

/** `why`, followed by the keys that are missing, or by the reason that a look-up failed. */
export function uncheckedForLackOfKeys(why: string, record: OpenedRecord, trust: Trust): Check {
  const urls = missingKeys(record, trust).map(({ url }) => url);
  const faults = urls.flatMap((url) => trust.lookUps?.keys.get(url)?.why ?? []);
  if (faults.length > 0) return unchecked([why, ...faults].join(" "));
  return urls.length === 0
    ? unchecked(why)
    : unchecked(`${why} That takes the keys served at ${urls.join(" and ")}.`, { input: "keys" });
}

export const signersOf = ({ facts }: OpenedRecord): string =>
  facts?.publishers.map(({ domain }) => domain).join(" and ") ?? "";

export const RETIRED_KEY =
  "A party has retired the key that signed, and no block that you confirmed shows that the record is older.";

function checkSignatures(record: OpenedRecord, judgement: Judgement, trust: Trust): Check {
  if (judgement.verdict === "refused") return failed(explainRefusal(judgement));
  if (judgement.signaturesHold) return ok("The record passes its rules, and every signature holds.");
  const why = "The record passes its other rules, but its signatures were not checked.";
  return uncheckedForLackOfKeys(why, record, trust);
}

function checkDomains(record: OpenedRecord, { verdict, signaturesHold }: Judgement, trust: Trust): Check {
  if (verdict === "accepted")
    return ok(`The signing keys are those that you gave or fetched for ${signersOf(record)}.`);
  if (verdict === "refused" || !signaturesHold)
    return unchecked("Keys tie a record to domains only once its signatures hold.");
  const offDomain = record.facts?.publishers.find(({ isOnDomain }) => !isOnDomain);
  if (offDomain) return unchecked(`The key of ${offDomain.domain} is not published on that domain.`);
  if (missingKeys(record, trust).length === 0) return unchecked(RETIRED_KEY);
  const why = `Anyone could have made these keys: nothing that you gave ties them to ${signersOf(record)}.`;
  return uncheckedForLackOfKeys(why, record, trust);
}

/** Only a bundle shows a filing. This check is listed when the record or the auditor asks for one. */
function checkLog({ facts }: OpenedRecord, { logKeys, policy, lookUps }: Trust): Check | undefined {
  if (!facts?.fileBy && logKeys.length === 0 && !policy && !lookUps?.logUrl) return undefined;
  const why = facts?.fileBy
    ? `The record stands only if it was filed by ${facts.fileBy}, and only its bundle can show that.`
    : "This is not a bundle, so it was not shown to be in the log that you trust.";
  return unchecked(why, { input: "bundle" });
}

const isPinOf = ({ what, sha256 }: Pin, file: HeldFile) =>
  what === file.what && (sha256 === file.sha256 || sha256 === file.wrappedSha256);

/** A file of a sort that nothing pins is unused. So is one that may be meant for another file of the audit. */
export function checkHeldFiles(pins: readonly Pin[], trust: Trust, signaturesHold: boolean): FileCheck[] {
  return trust.files.flatMap((file) => {
    const { name, what, sha256 } = file;
    const matching = pins.filter((pin) => isPinOf(pin, file));
    const [pin] = matching;
    if (!pin && (trust.isShared || !pins.some((each) => each.what === what))) return [];
    const pinned_by = [...new Set(matching.map(({ by }) => by))];
    return { file: name, what, sha256, pinned_by, ...checkHeldFile(file, pin, pinned_by, signaturesHold) };
  });
}

function checkHeldFile({ name, sha256 }: HeldFile, pin: Pin | undefined, by: string[], isSigned: boolean) {
  const advice = "The hash is of exact bytes, so saving it again can change it.";
  if (!pin) return failed(`${name} is not pinned: its SHA-256 is ${sha256}. ${advice}`);
  if (!isSigned)
    return unchecked(`${name} has a hash that the record names, but its signatures are not known to hold.`);
  const verb = pin.sha256 === sha256 ? "is" : "wraps";
  return ok(`${name} ${verb} the ${PIN_NAMES[pin.what]} pinned by ${by.join(" and ")}.`);
}

/** The walks among the pinned files, whether the evidence or the auditor holds them. */
export async function walksOf(
  { facts }: OpenedRecord,
  { files, measurerKeys }: Trust,
  fileOf?: (sha256: string) => Uint8Array | undefined,
): Promise<PinnedWalk[]> {
  const ownCopy = (sha256: string) =>
    files.find((file) => [file.sha256, file.wrappedSha256].includes(sha256))?.bytes;
  const walks = facts ? await pinnedWalks(facts, (sha256) => fileOf?.(sha256) ?? ownCopy(sha256)) : [];
  return walks.map(({ party, walk }) => ({
    party,
    ...walk,
    trusted: measurerKeys.includes(walk.signed_by ?? ""),
  }));
}

/** Adds to a record's checks all else that its report holds, whether the record came alone or in a bundle. */
export function verificationOf(
  record: OpenedRecord | undefined,
  judgement: Judgement | undefined,
  trust: Trust,
  found: Found,
  used: Inputs,
): Verification {
  if (!record) return { report: reportOn(found, trust.mistakes), used: namesOf(used) };
  const { format, reading, facts } = record;
  const { checks, notes = [], findings = [], versions } = found;
  const signaturesHold = checks.signatures?.result === "ok";
  const description = format.describe(reading);
  const files = checkHeldFiles(facts?.pins ?? [], trust, signaturesHold);
  const versionsCaveat = facts?.version && !versions ? [VERSIONS_NOT_LOOKED_FOR] : [];
  Object.assign<Found, Partial<Found>>(found, {
    kind: format.kind,
    canonical_sha256: found.canonical_sha256 ?? facts?.address,
    files,
    parties: description?.parties,
    // A number that JavaScript would misreport is an object with methods, which cannot pass between threads.
    terms: JSON.parse(JSON.stringify(reading.value?.[format.termsMember] ?? null)),
    content: description && contentOf(description),
    state: judgement?.state,
    report: judgement?.report,
    refusals: judgement?.refusals,
    findings: [...(judgement?.findings ?? []), ...findings],
    notes: [...(description?.cautions ?? []), ...notes],
    does_not_establish: [...format.limits.items, ...versionsCaveat],
  });
  const keyUrls = facts?.publishers.map(({ keyUrl }) => keyUrl);
  const blocks = [...(used.blocks ?? []), ...(facts?.lowerBound ? blocksLike(trust, facts.lowerBound) : [])];
  // Only what a signature vouches for, so that a forged file never makes a genuine one fail.
  const isSigned = signaturesHold && checks.domains?.result !== "failed" && checks.log?.result !== "failed";
  const { identity, version } = (isSigned && facts) || {};
  return {
    report: reportOn(found, trust.mistakes),
    description,
    claims: { identity, version, logs: [] },
    used: namesOf(Object.assign(used, { keyUrls, blocks, files })),
  };
}

const VERSIONS_NOT_LOOKED_FOR = "Later or contradicting versions of this record were not looked for.";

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
