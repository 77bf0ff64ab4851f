import type { Check } from "../../base/checks.js";
import { type ReportSummary, sentencesOf } from "../format.js";
import { LIMITS, type Report } from "./report.js";

const SIGNATURE_RESULTS: Record<NonNullable<Report["signatures"]>[number]["result"], Check> = {
  valid: { result: "ok", why: "holds." },
  invalid: { result: "failed", why: "does not hold." },
  unusable: { result: "failed", why: "is malformed, or its key is." },
  no_key: { result: "unchecked", why: "needs its key." },
};

export function summariseAgreement(report: Report): ReportSummary {
  const refusals = report.refusals.filter(({ code }) => code !== "key_url_unreachable");
  const signatures = report.signatures ?? [];
  const rules: ReportSummary["checks"] =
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
    findings: sentencesOf(report.findings),
    limitsTitle: LIMITS.title,
    limits: report.verdict === "refused" ? [] : report.does_not_establish,
  };
}
