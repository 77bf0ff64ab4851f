// The package @chirograph/verify, and the verifying half of chirograph. Every name here is kept working in later releases.
export type { Check, Need } from "../core/base/checks.js";
export { InputError, type InputErrorCode } from "../core/base/errors.js";
export type { Block, Network } from "../core/ots/block-header.js";
export type { AgreementSchema } from "../core/records/agreement/canonical.js";
export type { KeySet } from "../core/records/agreement/key-set.js";
export type { Finding, FindingCode, Refusal, RefusalCode } from "../core/records/agreement/remarks.js";
export type { Report } from "../core/records/agreement/report.js";
export type { SignatureResult } from "../core/records/agreement/signatures.js";
export type { Kind, Pin } from "../core/records/format.js";
export type { AuditorKeys } from "../core/records/key-files.js";
export type { FileCheck, HeldFileOptions } from "../core/records/pins.js";
export type { ReceiptState } from "../core/records/receipt/lifecycle.js";
export type { ReceiptReport, Step, StepResult } from "../core/records/receipt/report.js";
export type { LabelledKeys } from "../core/records/receipt/verify.js";
export type { CheckName } from "./checks.js";
export type { ConfirmedBlock } from "./inputs.js";
export {
  type OtsAttestation,
  type OtsContent,
  readOts,
  type VerifyOtsOptions,
  verifyOts,
} from "./ots.js";
export type { ProofReport } from "./plain-proof.js";
export type { BundleReport } from "./report.js";
export { type VerifyBundleOptions, verifyBundle } from "./verify.js";
export {
  type InputsReport,
  type VerifyAgreementOptions,
  type VerifyReceiptOptions,
  verifyAgreement,
  verifyReceipt,
} from "./verify-record.js";
export type { Cosignature } from "./witnesses.js";
