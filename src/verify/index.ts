// The package @chirograph/verify, and the verifying half of chirograph. Every name here is kept working in later releases.
import type { Refusal } from "../core/records/agreement/remarks.js";

export type { Check, Need, Result } from "../core/base/checks.js";
export { InputError, type InputErrorCode } from "../core/base/errors.js";
export type { Block, Network } from "../core/ots/block-header.js";
export type { AgreementSchema } from "../core/records/agreement/canonical.js";
export type { KeySet } from "../core/records/agreement/key-set.js";
export type { Finding, FindingCode, Refusal } from "../core/records/agreement/remarks.js";
export type RefusalCode = Refusal["code"];
export type { SignatureResult } from "../core/records/agreement/verify.js";
export type { RecordContent } from "../core/records/description.js";
export type { Kind, Pin } from "../core/records/format.js";
export type { AuditorKeys, LabelledKeys } from "../core/records/key-files.js";
export type { ReceiptState } from "../core/records/receipt/events.js";
export type { Step, StepResult } from "../core/records/receipt/verify.js";
export type { BundleReport, CheckName, Cosignature, FileCheck, PinnedWalk, Report } from "./report.js";
export type { DealStep } from "./timeline.js";
export { type OtsAttestation, type OtsContent, type ProofReport, readOts } from "./timestamp.js";
export type { ConfirmedBlock, NamedContent, VerifyOptions } from "./trust.js";
export {
  type AgreementReport,
  type ReceiptReport,
  verify,
  verifyAgreement,
  verifyBundle,
  verifyOts,
  verifyReceipt,
} from "./verify.js";
