// Verifying whatever file an auditor has. The command and the browser page both come here.
import type { Check, Hints } from "../core/base/checks.js";
import { InputError } from "../core/base/errors.js";
import type { JsonReading } from "../core/base/json.js";
import type { Json } from "../core/base/json-value.js";
import { isBundle } from "../core/records/bundle.js";
import type { RecordDescription } from "../core/records/description.js";
import type { RecordFacts, RecordFormat, RecordReport } from "../core/records/format.js";
import { keysFor } from "../core/records/key-files.js";
import { formatOfFile } from "../core/records/kinds.js";
import { compareWithPins, isPinOf } from "../core/records/pins.js";
import { type Summary, summariseBundle, summariseRecord, summariseUnreadable } from "../render/summary.js";
import { type CheckName, checkBundle } from "./checks.js";
import type { AuditorInputs } from "./inputs.js";
import { checkLowerBound } from "./lower-bound.js";
import { type Online, type Versions, withLiveLog, withLookedUpBlocks, withOtherVersions } from "./online.js";
import { type BundleParts, readParts } from "./parts.js";
import { type BundleReport, reportOn, VERSIONS_NOT_LOOKED_FOR } from "./report.js";
import { whyUnreadable } from "./unreadable.js";
import { inputsAbout, namesOf, unusedInputs } from "./used-inputs.js";
import type { InputsReport } from "./verify-record.js";

export interface Verification {
  /** For the exit status. A file that is no record at all is `failed` here, though its summary is `unchecked`. */
  verdict: Check["result"];
  /** A record outside a bundle has no log or time, so those two are `unchecked`. */
  results: Record<CheckName, Check["result"]>;
  /** For programs. */
  report: (BundleReport & { versions?: Versions }) | (RecordReport & InputsReport & { lower_bound?: Check });
  /** For people. */
  summary: Summary;
  format: RecordFormat;
  facts: RecordFacts | undefined;
  description: RecordDescription | undefined;
  terms: Json | undefined;
  /** False if the signatures were not checked, or do not hold: the description is then only what the file claims. */
  signaturesHold: boolean;
  /** Whether the file names a block of a simulated chain. */
  isSimulated: boolean;
  bundle?: BundleParts;
  /** The names of the auditor's inputs that say something about this file. */
  usedInputs: string[];
  /** The pinned files that the bundle holds, by hash, once they are seen to match. */
  pinnedFiles: ReadonlyMap<string, Uint8Array>;
}

export interface FrontEnd {
  hints: Hints;
  online?: Online;
  /** In an audit of many files, an input may be meant for another file, so it counts only where it applies. */
  isOneOfMany?: boolean;
}

function inputsFor(
  all: AuditorInputs,
  { isOneOfMany }: FrontEnd,
  facts: RecordFacts | undefined,
  bundle?: BundleParts,
) {
  const about = inputsAbout(all, facts, bundle);
  if (!isOneOfMany) return { given: all, usedInputs: namesOf(about) };
  const files = about.files.filter((file) => facts?.pins.some((pin) => isPinOf(pin, file)));
  // Every log key stays: a bundle that none of them signed must fail.
  return {
    given: { ...about, files, logKeys: bundle ? all.logKeys : [] },
    usedInputs: namesOf({ ...about, files }),
  };
}

/** Throws an InputError if the auditor's inputs cannot apply to this file. */
export async function verifyFile(
  reading: JsonReading,
  inputs: AuditorInputs,
  frontEnd: FrontEnd,
): Promise<Verification> {
  const verification = await (isBundle(reading) ? verifyAsBundle : verifyAsRecord)(reading, inputs, frontEnd);
  const cause = whyUnreadable(reading);
  if (!cause) return verification;
  return {
    ...verification,
    results: NOTHING_CHECKED,
    summary: summariseUnreadable(cause),
    description: undefined,
    terms: undefined,
  };
}

export const NOTHING_CHECKED = {
  signatures: "unchecked",
  log: "unchecked",
  domains: "unchecked",
  time: "unchecked",
} as const;

async function verifyAsBundle(
  reading: JsonReading,
  all: AuditorInputs,
  frontEnd: FrontEnd,
): Promise<Verification> {
  const parts = readParts(reading, all);
  const filed = parts.filed.value;
  const { hints, online } = frontEnd;
  const { given, usedInputs } = inputsFor(all, frontEnd, filed?.facts, parts);
  const bitcoin = parts.anchor.value?.bitcoin;
  const inputs = await withLookedUpBlocks(given, [bitcoin?.height, filed?.facts?.lowerBound?.height], online);
  const offline = await checkBundle(parts, inputs);
  const { checks, versions } = online
    ? await withOtherVersions(filed?.facts, await withLiveLog(parts, inputs, offline, online), online)
    : { checks: offline, versions: undefined };

  const report = reportOn(parts, given, checks, hints);
  const limits = report.does_not_establish.filter((limit) => !versions || limit !== VERSIONS_NOT_LOOKED_FOR);
  const whole = { ...report, does_not_establish: limits, versions };
  const { signatures, log, domains, time } = checks;
  return {
    verdict: report.verdict,
    results: { signatures: signatures.result, log: log.result, domains: domains.result, time: time.result },
    report: whole,
    summary: summariseBundle(whole, domains.judgement ?? signatures.judgement),
    format: filed?.format ?? formatOfFile(reading),
    facts: filed?.facts,
    description: filed?.format.describe(filed.reading),
    terms: filed?.reading.value?.[filed.format.termsMember],
    signaturesHold: signatures.result === "ok",
    isSimulated: bitcoin?.network === "regtest",
    bundle: parts,
    usedInputs,
    pinnedFiles: signatures.pinnedFiles ?? new Map(),
  };
}

async function verifyAsRecord(
  reading: JsonReading,
  all: AuditorInputs,
  frontEnd: FrontEnd,
): Promise<Verification> {
  const format = formatOfFile(reading);
  const { facts, judge } = format.read(reading, { ...all, filedAt: all.now });
  const { online } = frontEnd;
  const { given, usedInputs } = inputsFor(all, frontEnd, facts);
  if (given.keys.length > 0 && !keysFor(format.kind, given.keys) && facts && !whyUnreadable(reading))
    throw new InputError(
      "wrong_kind",
      `The keys that you gave are for another kind of record. This one needs ${format.keysNeeded}.`,
    );

  const inputs = await withLookedUpBlocks(given, [facts?.lowerBound?.height], online);
  const lowerBound = checkLowerBound(facts, inputs.blocks);
  const options = { ...inputs, isLowerBoundChecked: lowerBound !== undefined };
  const offline = await judge(keysFor(format.kind, given.keys), options);
  const judgement =
    online && facts && offline.verdict === "incomplete"
      ? await judge(
          keysFor(format.kind, [
            await online.keysOf({ kind: facts.kind, publishers: facts.publishers }),
            ...given.keys,
          ]),
          options,
        )
      : offline;

  const { signaturesHold, verdict } = judgement;
  const report = {
    ...judgement.report,
    // A bound in bytes that nobody is known to have signed dates nothing.
    lower_bound: signaturesHold ? lowerBound : undefined,
    files: compareWithPins(inputs.files, facts, signaturesHold),
    unused: unusedInputs(given, facts),
  };
  const summary = summariseRecord(format, report, facts);
  return {
    verdict: summary.result,
    results: {
      ...NOTHING_CHECKED,
      signatures: verdict === "refused" ? "failed" : signaturesHold ? "ok" : "unchecked",
      domains: verdict === "accepted" ? "ok" : "unchecked",
    },
    report,
    summary,
    format,
    facts,
    description: format.describe(reading),
    terms: reading.value?.[format.termsMember],
    signaturesHold,
    isSimulated: false,
    usedInputs,
    pinnedFiles: new Map(),
  };
}
