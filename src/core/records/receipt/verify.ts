import { quoted } from "../../base/display.js";
import { checkSignature, type SignatureCheck, usableKey } from "../../base/ed25519.js";
import { fromBase64 } from "../../base/encoding.js";
import { parseInstant } from "../../base/instant.js";
import type { JsonReading } from "../../base/json.js";
import { jcs } from "../../base/json-value.js";
import { sha256Hex } from "../../base/platform.js";
import { fitShape, type Shaped } from "../../base/shape.js";
import { VERIFIER_VERSION } from "../format.js";
import {
  chainFault,
  effectiveState,
  type Fault,
  lifecycleFault,
  type ReceiptState,
  SIGNATURE_PREFIX,
  signedBytes,
  stateAfter,
} from "./events.js";
import { type IssuerKeys, type Receipt, ReceiptShape, wellKnownUrl } from "./shapes.js";

export const STEPS = ["schema", "hash_chain", "signatures", "lifecycle"] as const;
export type Step = (typeof STEPS)[number];
export type StepResult = "passed" | "failed" | "not_checked";
type StepFault = Fault & { step: Step };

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
  /** `incomplete`: the keys are missing, so nothing is judged. */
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

export interface ExaminedReceipt {
  receipt: Receipt;
  origin: string;
  canonicalText: string;
  canonicalSha256: string;
}

/** The outcome of the steps that need no key. */
type ReceiptExamination =
  { examined: ExaminedReceipt; fault?: StepFault } | { examined?: undefined; fault: StepFault };

const inStep = (step: Step, fault: Fault | undefined) =>
  fault && { step, pointer: fault.pointer, why: fault.why };

export function examineReceipt(reading: JsonReading): ReceiptExamination {
  const shaped = reading.fault ? { fault: reading.fault } : fitShape(ReceiptShape, reading.value);
  if (shaped.fault)
    return { fault: { step: "schema", pointer: shaped.fault.pointer, why: shaped.fault.why } };
  const receipt = shaped.value;
  const canonicalText = jcs(receipt);
  return {
    examined: {
      receipt,
      origin: new URL(receipt.issuer.id).origin,
      canonicalText,
      canonicalSha256: sha256Hex(canonicalText),
    },
    fault:
      inStep("schema", keyUrlFault(receipt)) ??
      inStep("hash_chain", chainFault(receipt)) ??
      inStep("lifecycle", lifecycleFault(receipt.events, receipt.commitment.expires_at)),
  };
}

function keyUrlFault({ issuer }: Receipt): Fault | undefined {
  const expected = wellKnownUrl(issuer.id);
  return issuer.key_url === expected
    ? undefined
    : { pointer: "/issuer/key_url", why: `/issuer/key_url must be exactly ${expected}.` };
}

async function signatureFault(
  { events }: Receipt,
  { keys }: IssuerKeys,
  check: SignatureCheck,
): Promise<Fault | undefined> {
  const faults = events.map(async ({ kid, hash, sig }, index) => {
    const listed = keys.find((key) => key.kid === kid);
    const key = listed && usableKey(listed.pub);
    if (!key) {
      const cause = listed ? "is not a usable Ed25519 key" : "is not among the issuer's keys";
      return {
        pointer: `/events/${index}/kid`,
        why: `The key ${quoted(kid)} of event ${index + 1} ${cause}.`,
      };
    }
    if (!(await check(key, signedBytes(hash), fromBase64(sig.slice(SIGNATURE_PREFIX.length))))) {
      return {
        pointer: `/events/${index}/sig`,
        why: `The signature of event ${index + 1} is not by the issuer's key ${quoted(kid)}.`,
      };
    }
    return undefined;
  });
  return (await Promise.all(faults)).find((fault) => fault);
}

/** Adds the step that needs keys. A receipt that no key could save is invalid without them. */
export async function judgeReceipt(
  { examined, fault }: ReceiptExamination,
  keys: Shaped<IssuerKeys> | undefined,
  nowText: string,
  check: SignatureCheck = checkSignature,
): Promise<ReceiptReport> {
  const steps: ReceiptReport["steps"] = {
    schema: "not_checked",
    hash_chain: "not_checked",
    signatures: "not_checked",
    lifecycle: "not_checked",
  };
  const report = (
    outcome: Pick<ReceiptReport, "verdict" | "state" | "step" | "why" | "pointer">,
  ): ReceiptReport => ({
    schema: "chirograph-receipt-verify-v1",
    verifier_version: VERIFIER_VERSION,
    ...outcome,
    steps,
    receipt_id: examined?.receipt.receipt_id ?? null,
    issuer_origin: examined?.origin ?? null,
    canonical_sha256: examined?.canonicalSha256 ?? null,
    boundary: BOUNDARY,
    caveats: [...CAVEATS],
  });
  const invalid = (found: StepFault) => {
    steps[found.step] = "failed";
    return report({ verdict: "invalid", ...found });
  };

  if (!examined) return invalid(fault);
  for (const step of ["schema", "hash_chain"] as const) {
    if (fault?.step === step) return invalid(fault);
    steps[step] = "passed";
  }
  const { receipt } = examined;
  if (keys) {
    const unsigned = inStep(
      "signatures",
      keys.fault ? keys.fault : await signatureFault(receipt, keys.value, check),
    );
    if (unsigned) return invalid(unsigned);
    steps.signatures = "passed";
  }
  if (fault) return invalid(fault);
  steps.lifecycle = "passed";

  if (!keys)
    return report({
      verdict: "incomplete",
      why: `The issuer's keys are needed: the document served at ${receipt.issuer.key_url}.`,
    });
  const now = parseInstant(nowText);
  if (!now)
    return report({
      verdict: "incomplete",
      why: `${quoted(String(nowText))} is not an RFC 3339 time, so expiry was not judged.`,
    });
  return report({
    verdict: "valid",
    state: effectiveState(recordedState(receipt), receipt.commitment.expires_at, now),
  });
}

const recordedState = ({ events }: Receipt) => stateAfter(events.at(-1)?.type ?? "intent.quote_requested");
