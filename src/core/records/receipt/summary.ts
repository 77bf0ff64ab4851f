import type { ReportSummary } from "../format.js";
import { LIMITS, type ReceiptReport, STEPS } from "./report.js";

const STEPS_PASSED = {
  schema: "The receipt has the shape of Symbolon 0.1.",
  hash_chain: "Every event's hash covers the receipt and the event before.",
  signatures: "Every event is signed by the issuer key that it names.",
  lifecycle: "The events are in a legal order, and in time.",
};

export function summariseReceipt(report: ReceiptReport): ReportSummary {
  const checks = STEPS.map((name): ReportSummary["checks"][number] => {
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
    limitsTitle: LIMITS.title,
    limits: LIMITS.items,
  };
}
