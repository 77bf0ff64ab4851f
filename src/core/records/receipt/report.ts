import type { Fault, ReceiptState } from "./lifecycle.js";

export const STEPS = ["schema", "hash_chain", "signatures", "lifecycle"] as const;
export type Step = (typeof STEPS)[number];
export type StepResult = "passed" | "failed" | "not_checked";
export type StepFault = Fault & { step: Step };

/** The specification's own sentence, which every display must carry. */
export const BOUNDARY =
  "Symbolon verifies issuer-attested receipt history — not payment finality, not customer identity, not legal enforceability, not dispute outcomes.";

export const CAVEATS = [
  "agent.id is self-asserted: it is not authenticated.",
  "Later events may exist: a receipt that was cut short is still valid.",
];

export const LIMITS = { title: "Bear in mind", items: [BOUNDARY, ...CAVEATS] };

export interface ReceiptReport {
  schema: "chirograph-receipt-verify-v1";
  verifier_version: string;
  /** `incomplete`: the keys could not be had, so nothing is judged. */
  verdict: "valid" | "invalid" | "incomplete";
  /** Of a valid receipt, at the time given. */
  state?: ReceiptState;
  /** Of an invalid receipt: the first step that fails. */
  step?: Step;
  why?: string;
  pointer?: string;
  steps: Record<Step, StepResult>;
  receipt_id: string | null;
  issuer_origin: string | null;
  /** Of the RFC 8785 form. */
  canonical_sha256: string | null;
  boundary: string;
  caveats: string[];
}
