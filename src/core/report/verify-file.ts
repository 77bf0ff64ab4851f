// Verifying whatever file an auditor has. The command and the browser page both come here.
import type { Check, Hints } from "../base/checks.js";
import { InputError } from "../base/errors.js";
import type { JsonReading } from "../base/json.js";
import { isBundle } from "../bundle/format.js";
import { type AuditorInputs, unusedInputs } from "../bundle/inputs.js";
import { type BundleParts, readParts } from "../bundle/parts.js";
import { type BundleChecks, type BundleReport, checkBundle, reportOn } from "../bundle/verify.js";
import type { RecordDescription } from "../records/description.js";
import type { RecordFacts, RecordFormat, RecordReport } from "../records/format.js";
import { keysFor } from "../records/key-files.js";
import { formatOfFile } from "../records/kinds.js";
import { type Summary, summariseBundle } from "./summary.js";
import { whyUnreadable } from "./unreadable.js";

export interface Verification {
  /** For the exit status. A file that is no record at all is `failed` here, though its summary is `unchecked`. */
  verdict: Check["result"];
  /** For programs. */
  report: BundleReport | (RecordReport & { unused: string[] });
  /** For people. */
  summary: Summary;
  format: RecordFormat;
  facts: RecordFacts | undefined;
  description: RecordDescription | undefined;
  /** False if the signatures were not checked, or do not hold: the description is then only what the file claims. */
  signaturesHold: boolean;
  /** Whether the file names a block of a simulated chain. */
  isSimulated: boolean;
}

export interface FrontEnd {
  hints: Hints;
  /** Makes a bundle's checks, for a front end that can also ask the network. */
  checkBundle?: (parts: BundleParts, inputs: AuditorInputs) => Promise<BundleChecks>;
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
  const summary: Summary = {
    ...verification.summary,
    result: "unchecked",
    headline: "Nothing was checked: this file cannot be read as a record or a bundle",
    checks: [{ name: "file", result: "unchecked", why: cause }],
    findings: [],
    unused: [],
    limits: [],
  };
  return { ...verification, summary, description: undefined };
}

async function verifyAsBundle(
  reading: JsonReading,
  inputs: AuditorInputs,
  frontEnd: FrontEnd,
): Promise<Verification> {
  const parts = await readParts(reading, inputs);
  const checks = await (frontEnd.checkBundle ?? checkBundle)(parts, inputs);
  const report = reportOn(parts, inputs, checks, frontEnd.hints);
  const filed = parts.filed.value;
  return {
    verdict: report.verdict,
    report,
    summary: summariseBundle(report, checks.domains.judgement ?? filed?.judgement),
    format: filed?.format ?? formatOfFile(reading),
    facts: filed?.facts,
    description: filed?.format.describe(filed.reading),
    signaturesHold: checks.signatures.result === "ok",
    isSimulated: parts.anchor.value?.bitcoin?.network === "regtest",
  };
}

async function verifyAsRecord(reading: JsonReading, inputs: AuditorInputs): Promise<Verification> {
  const format = formatOfFile(reading);
  const { facts, judge } = format.read(reading, { ...inputs, filedAt: inputs.now });
  const keys = keysFor(format.kind, inputs.keys);
  if (!keys && inputs.keys.length > 0 && facts && !whyUnreadable(reading))
    throw new InputError(
      "wrong_kind",
      `The keys that you gave are for another kind of record. This one needs ${format.keysNeeded}.`,
    );
  const { report, signaturesHold } = await judge(keys, inputs);
  const unused = unusedInputs(inputs, facts);
  const summary = { ...format.summarise(report), unused };
  return {
    verdict: summary.result,
    report: { ...report, unused },
    summary,
    format,
    facts,
    description: format.describe(reading),
    signaturesHold,
    isSimulated: false,
  };
}
