// The library. Every name here is kept working in later releases, so add with care.
export { type AgreementDescription, draftAgreement } from "./agreement/draft.js";
export { type KeySet, keyDocument } from "./agreement/key-set.js";
export type { Finding, Refusal } from "./agreement/remarks.js";
export type { Report } from "./agreement/report.js";
export { RefusedError, type SignedAgreement, type SignOptions, signAgreement } from "./agreement/sign.js";
export { type VerifyAgreementOptions, verifyAgreement } from "./agreement/verify.js";
export type { StatusDocument } from "./api/documents.js";
export { type BundleReport, type VerifyBundleOptions, verifyBundle } from "./bundle/verify.js";
export { ChirographClient, type ClientOptions, ServiceError, type WaitOptions } from "./client/client.js";
export type { Signer } from "./crypto/ed25519.js";
export { generatePrivateKey, signerFromPem } from "./crypto/private-key.js";
export { Unreachable } from "./net/download.js";
export {
  addIssuerKey,
  appendEvent,
  type EventDetails,
  type Issuer,
  issueReceipt,
  type ReceiptDescription,
  termsDigest,
} from "./symbolon/issue.js";
export type { ReceiptReport } from "./symbolon/report.js";
export type { IssuerKeys } from "./symbolon/shapes.js";
export { type VerifyReceiptOptions, verifyReceipt } from "./symbolon/verify.js";
export { InputError } from "./text/input-error.js";
