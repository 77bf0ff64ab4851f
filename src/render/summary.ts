// Any report, as people read it. The terminal and the pages both show these.

import type { Check } from "../core/base/checks.js";
import { worstOf } from "../core/base/checks.js";
import {
  type Judgement,
  type RecordFacts,
  type RecordFormat,
  type RecordReport,
  type ReportSummary,
  sentencesOf,
} from "../core/records/format.js";
import { formatOf } from "../core/records/kinds.js";
import { type FileCheck, PIN_NAMES } from "../core/records/pins.js";
import type { Versions } from "../verify/online.js";
import type { ProofReport } from "../verify/plain-proof.js";
import type { BundleReport } from "../verify/report.js";
import { VERSIONS_NOT_LOOKED_FOR } from "../verify/report.js";
import type { InputsReport } from "../verify/verify-record.js";

export interface Summary extends ReportSummary {
  /** The auditor's inputs that played no part. */
  unused: string[];
  /** Of a bundle: whether it holds each file that its record pins. */
  pinned?: string[];
  /** Set if the file is no record or bundle at all. Its one check says why. */
  isUnreadable?: true;
}

const named = (checks: Record<string, Check>) =>
  Object.entries(checks).map(([name, check]) => ({ name, ...check }));
const onChain = ({ block }: { block: BundleReport["block"] }) =>
  block && block.network !== "mainnet" ? ", on a simulated chain" : "";

const namedAfterPin = ({ what, result, why }: FileCheck) => ({ name: PIN_NAMES[what], result, why });

const sentenceOnPin = ({ what, by, sha256, held }: BundleReport["pinned"][number]) =>
  `The ${PIN_NAMES[what]} pinned by ${by} is ${held ? "held in the bundle, and matches" : "not held in the bundle"}: ${sha256}`;

const sentenceOn = ({ superseded_by: later }: Versions) =>
  later.length > 0
    ? `The service has a later version on file: ${later.join(", ")}.`
    : "The service has no later version on file.";

export const summariseUnreadable = (cause: string): Summary => ({
  result: "unchecked",
  headline: "Nothing was checked: this file cannot be read as a record or a bundle",
  isUnreadable: true,
  checks: [{ name: "file", result: "unchecked", why: cause }],
  findings: [],
  unused: [],
  limitsTitle: "",
  limits: [],
});

export function summariseRecord(
  format: RecordFormat,
  report: RecordReport & InputsReport & { lower_bound?: Check },
  facts: RecordFacts | undefined,
): Summary {
  const own = format.summarise(report);
  const { lower_bound, files, unused } = report;
  const more = [...named(lower_bound ? { "lower bound": lower_bound } : {}), ...files.map(namedAfterPin)];
  const result = worstOf([own, ...more]);
  const contradicted = more.find((check) => check.result === result);
  return {
    ...own,
    result,
    headline: result === own.result ? own.headline : `The ${contradicted?.name} does not match`,
    checks: [...own.checks, ...more],
    unused,
    limits: facts?.version ? [...own.limits, VERSIONS_NOT_LOOKED_FOR] : own.limits,
  };
}

export function summariseBundle(
  bundle: BundleReport & { versions?: Versions },
  judgement: Judgement | undefined,
): Summary {
  const { verdict, kind } = bundle;
  const headlines = {
    ok: `Bundle verified: all four checks hold${onChain(bundle)}`,
    failed: "Bundle failed",
    unchecked: "Bundle not fully checked",
  };
  const state =
    judgement?.state && verdict !== "failed" ? [`The ${kind}'s effective state is ${judgement.state}.`] : [];
  return {
    result: verdict,
    headline: headlines[verdict],
    checks: [...named(bundle.checks), ...bundle.files.map(namedAfterPin)],
    findings: [
      ...sentencesOf(judgement?.findings ?? []),
      ...state,
      ...(bundle.versions ? [sentenceOn(bundle.versions)] : []),
    ],
    pinned: bundle.pinned.map(sentenceOnPin),
    unused: bundle.unused,
    limitsTitle: kind ? formatOf(kind).limits.title : "",
    limits: kind ? bundle.does_not_establish : [],
  };
}

export function summariseProof(report: ProofReport): Summary {
  const headlines = {
    ok: `Timestamp verified${onChain(report)}`,
    failed: "Timestamp failed",
    unchecked: "Timestamp not fully checked",
  };
  const limits = report.verdict === "ok" ? ["who made the file, or that what it says is true"] : [];
  return {
    result: report.verdict,
    headline: headlines[report.verdict],
    checks: named(report.checks),
    findings: [],
    unused: [],
    limitsTitle: "It does not establish",
    limits,
  };
}
