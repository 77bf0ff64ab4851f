// Any report, as people read it. The terminal and the pages both show these.

import type { Check } from "../base/checks.js";
import type { ProofReport } from "../bundle/plain-proof.js";
import type { BundleReport } from "../bundle/verify.js";
import { type Judgement, type ReportSummary, sentencesOf } from "../records/format.js";
import { formatOf } from "../records/kinds.js";

export interface Summary extends ReportSummary {
  /** The auditor's inputs that played no part. */
  unused: string[];
}

const named = (checks: Record<string, Check>) =>
  Object.entries(checks).map(([name, check]) => ({ name, ...check }));
const onChain = ({ block }: { block: BundleReport["block"] }) =>
  block && block.network !== "mainnet" ? ", on a simulated chain" : "";

export function summariseBundle(bundle: BundleReport, judgement: Judgement | undefined): Summary {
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
    checks: named(bundle.checks),
    findings: [...sentencesOf(judgement?.findings ?? []), ...state],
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
