// Any report, as people read it. The terminal and the pages both show these.

import type { Check } from "../bundle/checks.js";
import type { ProofReport } from "../bundle/plain-proof.js";
import type { BundleReport } from "../bundle/verify.js";
import type { Report } from "../records/agreement/report.js";
import { type ReceiptReport, STEPS } from "../records/receipt/report.js";

export interface Summary {
  result: Check["result"];
  headline: string;
  checks: (Check & { name: string })[];
  findings: string[];
  limitsTitle: string;
  limits: string[];
}

const DOES_NOT = "It does not establish";
const BEAR_IN_MIND = "Bear in mind";

export const findingsOf = ({ findings }: { findings: { code: string; why: string }[] }): string[] =>
  findings.map(({ code, why }) => `${code}: ${why}`);

const SIGNATURE_RESULTS: Record<NonNullable<Report["signatures"]>[number]["result"], Check> = {
  valid: { result: "ok", why: "holds." },
  invalid: { result: "failed", why: "does not hold." },
  unusable: { result: "failed", why: "is malformed, or its key is." },
  no_key: { result: "unchecked", why: "needs its key." },
};

export function summariseAgreement(report: Report): Summary {
  const refusals = report.refusals.filter(({ code }) => code !== "key_url_unreachable");
  const signatures = report.signatures ?? [];
  const rules: Summary["checks"] =
    refusals.length === 0
      ? [{ name: "rules", result: "ok", why: `The record follows ${report.record_schema}.` }]
      : refusals.map(({ code, why }) => ({ name: code, result: "failed", why }));
  const urls = signatures.flatMap(({ key_url }) => key_url ?? []).join(" and ");
  const domains: Check = report.key_urls_checked
    ? { result: "ok", why: `The keys are those given for ${urls}.` }
    : {
        result: "unchecked",
        why: `Nothing ties both keys to their domains. That takes the keys served at ${urls}, each on its party's domain.`,
      };
  const headlines = {
    accepted: `Agreement accepted: both signatures hold${report.key_urls_checked ? "" : ", but whose keys they are was not checked"}`,
    refused: "Agreement refused",
    incomplete: "Agreement incomplete: a key is missing",
  };
  return {
    result: ({ accepted: "ok", refused: "failed", incomplete: "unchecked" } as const)[report.verdict],
    headline: headlines[report.verdict],
    checks: [
      ...rules,
      ...signatures.map(({ domain, key_url, result }) => {
        const check = SIGNATURE_RESULTS[result];
        const supply = result === "no_key" && key_url ? ` Supply the one served at ${key_url}.` : "";
        return {
          name: "signature",
          result: check.result,
          why: `The signature of ${domain ?? "an unnamed signer"} ${check.why}${supply}`,
        };
      }),
      ...(report.verdict === "refused" ? [] : [{ name: "domains", ...domains }]),
    ],
    findings: findingsOf(report),
    limitsTitle: DOES_NOT,
    limits: report.verdict === "refused" ? [] : report.does_not_establish,
  };
}

const STEPS_PASSED = {
  schema: "The receipt has the shape of Symbolon 0.1.",
  hash_chain: "Every event's hash covers the receipt and the event before.",
  signatures: "Every event is signed by the issuer key that it names.",
  lifecycle: "The events are in a legal order, and in time.",
};

export function summariseReceipt(report: ReceiptReport): Summary {
  const checks = STEPS.map((name): Summary["checks"][number] => {
    const result = report.steps[name];
    if (result === "passed") return { name, result: "ok", why: STEPS_PASSED[name] };
    if (result === "failed") return { name, result, why: report.why ?? "" };
    return {
      name,
      result: "unchecked",
      why: report.verdict === "invalid" ? "Another step failed." : (report.why ?? ""),
    };
  });
  if (report.state)
    checks.push({ name: "state", result: "ok", why: `The effective state is ${report.state}.` });
  const headlines = {
    valid: `Receipt valid: ${report.state}, issued by ${report.issuer_origin}`,
    invalid: "Receipt invalid",
    incomplete: "Receipt incomplete: nothing is judged",
  };
  return {
    result: ({ valid: "ok", invalid: "failed", incomplete: "unchecked" } as const)[report.verdict],
    headline: headlines[report.verdict],
    checks,
    findings: [],
    limitsTitle: BEAR_IN_MIND,
    limits: [report.boundary, ...report.caveats],
  };
}

const named = (checks: Record<string, Check>) =>
  Object.entries(checks).map(([name, check]) => ({ name, ...check }));
const onChain = ({ block }: { block: BundleReport["block"] }) =>
  block && block.network !== "mainnet" ? ", on a simulated chain" : "";

export function summariseBundle(bundle: BundleReport): Summary {
  const { verdict, report } = bundle;
  const headlines = {
    ok: `Bundle verified: all four checks hold${onChain(bundle)}`,
    failed: "Bundle failed",
    unchecked: "Bundle not fully checked",
  };
  const state =
    report && "steps" in report && report.state && verdict !== "failed"
      ? [`The receipt's effective state is ${report.state}.`]
      : [];
  return {
    result: verdict,
    headline: headlines[verdict],
    checks: named(bundle.checks),
    findings: report && "findings" in report ? findingsOf(report) : state,
    limitsTitle: bundle.kind === "receipt" ? BEAR_IN_MIND : DOES_NOT,
    limits: bundle.kind ? bundle.does_not_establish : [],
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
    limitsTitle: DOES_NOT,
    limits,
  };
}

export const summariseAny = (report: Report | ReceiptReport | BundleReport): Summary =>
  "checks" in report
    ? summariseBundle(report)
    : "steps" in report
      ? summariseReceipt(report)
      : summariseAgreement(report);
