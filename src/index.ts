// The library. Every name here is kept working in later releases, so add with care.

export { ChirographClient, type ClientOptions, ServiceError, type WaitOptions } from "./client/client.js";
export type { StatusDocument } from "./core/api/documents.js";
export type { Signer } from "./core/base/ed25519.js";
export { InputError } from "./core/base/errors.js";
export { generatePrivateKey, signerFromPem } from "./core/base/private-key.js";
export { type BundleReport, type VerifyBundleOptions, verifyBundle } from "./core/bundle/verify.js";
export { type AgreementDescription, draftAgreement } from "./core/records/agreement/draft.js";
export { type KeySet, keyDocument } from "./core/records/agreement/key-set.js";
export { type Finding, type Refusal, RefusedError } from "./core/records/agreement/remarks.js";
export type { Report } from "./core/records/agreement/report.js";
export {
  type SignedAgreement,
  type SignOptions,
  signAgreement,
} from "./core/records/agreement/sign.js";
export { type VerifyAgreementOptions, verifyAgreement } from "./core/records/agreement/verify.js";
export {
  addIssuerKey,
  appendEvent,
  type EventDetails,
  type Issuer,
  issueReceipt,
  type ReceiptDescription,
  termsDigest,
} from "./core/records/receipt/issue.js";
export type { ReceiptReport } from "./core/records/receipt/report.js";
export type { IssuerKeys } from "./core/records/receipt/shapes.js";
export { type VerifyReceiptOptions, verifyReceipt } from "./core/records/receipt/verify.js";
export { Unreachable } from "./net/download.js";
