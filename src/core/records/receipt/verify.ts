import type * as v from "valibot";
import type { ReceiptReportShape } from "../../api/documents.js";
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
  faultAt,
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

export interface ReceiptReport extends v.InferOutput<typeof ReceiptReportShape> {
  /** `incomplete`: the keys are missing, so nothing is judged. */
  verdict: "valid" | "invalid" | "incomplete";
  /** Of a valid receipt, at the time given. */
  state?: ReceiptState;
  /** Of an invalid receipt: the first step that fails. */
  step?: Step;
  steps: Record<Step, StepResult>;
  /** Of the RFC 8785 form. */
  canonical_sha256: string | null;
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
  const { value: receipt, fault } = reading.fault ? reading : fitShape(ReceiptShape, reading.value);
  if (fault) return { fault: { step: "schema", pointer: fault.pointer, why: fault.why } };
  const canonicalText = jcs(receipt);
  const { origin } = new URL(receipt.issuer.id);
  return {
    examined: { receipt, origin, canonicalText, canonicalSha256: sha256Hex(canonicalText) },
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

async function signatureFault({ events }: Receipt, { keys }: IssuerKeys, check: SignatureCheck) {
  const faults = events.map(async ({ kid, hash, sig }, index) => {
    const listed = keys.find((key) => key.kid === kid);
    const key = listed && usableKey(listed.pub);
    if (!key) {
      const cause = listed ? "is not a usable Ed25519 key" : "is not among the issuer's keys";
      return faultAt(index, "kid", `The key ${quoted(kid)} of event ${index + 1} ${cause}.`);
    }
    if (await check(key, signedBytes(hash), fromBase64(sig.slice(SIGNATURE_PREFIX.length)))) return undefined;
    const why = `The signature of event ${index + 1} is not by the issuer's key ${quoted(kid)}.`;
    return faultAt(index, "sig", why);
  });
  return (await Promise.all(faults)).find((fault) => fault);
}

/** Adds the step that needs keys. A receipt that no key could save is invalid without them. */
export async function judgeReceipt(
  { examined, fault: faultWithoutKeys }: ReceiptExamination,
  keys: Shaped<IssuerKeys> | undefined,
  nowText: string,
  check: SignatureCheck = checkSignature,
): Promise<ReceiptReport> {
  let fault = faultWithoutKeys;
  if (examined && keys && (!fault || fault.step === "lifecycle")) {
    const unsigned = keys.fault ?? (await signatureFault(examined.receipt, keys.value, check));
    fault = inStep("signatures", unsigned) ?? fault;
  }
  function resultOf(step: Step): StepResult {
    if (step === fault?.step) return "failed";
    const isAfterFault = fault && STEPS.indexOf(step) > STEPS.indexOf(fault.step);
    return isAfterFault || (step === "signatures" && !keys) ? "not_checked" : "passed";
  }
  return {
    schema: "chirograph-receipt-verify-v1",
    verifier_version: VERIFIER_VERSION,
    ...(examined && !fault ? outcomeOf(examined.receipt, keys, nowText) : { verdict: "invalid", ...fault }),
    steps: Object.fromEntries(STEPS.map((step) => [step, resultOf(step)])) as ReceiptReport["steps"],
    receipt_id: examined?.receipt.receipt_id ?? null,
    issuer_origin: examined?.origin ?? null,
    canonical_sha256: examined?.canonicalSha256 ?? null,
    boundary: BOUNDARY,
    caveats: [...CAVEATS],
  };
}

/** Of a receipt in which no step found a fault. */
function outcomeOf({ issuer, events, commitment }: Receipt, keys: object | undefined, nowText: string) {
  const incomplete = (why: string) => ({ verdict: "incomplete" as const, why });
  if (!keys) return incomplete(`The issuer's keys are needed: the document served at ${issuer.key_url}.`);
  const now = parseInstant(nowText);
  if (!now)
    return incomplete(`${quoted(String(nowText))} is not an RFC 3339 time, so expiry was not judged.`);
  const recorded = stateAfter(events.at(-1)?.type ?? "intent.quote_requested");
  return { verdict: "valid" as const, state: effectiveState(recorded, commitment.expires_at, now) };
}
