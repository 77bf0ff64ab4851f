// The library. Every name here is kept working in later releases, so add with care.

export { saveBundle } from "./auditor/evidence-folder.js";
export { type FolderOptions, verifyFiles } from "./auditor/folder.js";
export { type AuditOptions, auditLog, type LogAudit } from "./auditor/log-audit.js";
export type { OnlineOptions } from "./auditor/online.js";
export { fileUpgrader, type ProofUpgrade } from "./auditor/upgrade.js";
export { type WatchedRecord, type WatchOptions, type WatchReport, watchDomain } from "./auditor/watch.js";
export type { Evidence, EvidenceOptions } from "./client/client.js";
export { ChirographClient, type ClientOptions, ServiceError, type WaitOptions } from "./client/client.js";
export { confirmBlock, fetchPartyKey, type LookUpOptions, type PartyKey } from "./client/look-ups.js";
export { WebhookReceiver } from "./client/webhook-receiver.js";
export type {
  ErrorDocument,
  ServiceDocument,
  StatusDocument,
  SubscriptionDocument,
} from "./core/api/documents.js";
export type { Signer } from "./core/base/ed25519.js";
export { ChirographError } from "./core/base/errors.js";
export { generatePrivateKey, signerFromPem } from "./core/base/private-key.js";
export { readWalk, type SignedWalk, type Walk, walkInWords } from "./core/conduct/walk.js";
export type { Payment } from "./core/payments/protocols.js";
export { readPayment } from "./core/payments/read.js";
export { type AgreementDescription, draftAgreement } from "./core/records/agreement/draft.js";
export type { Expectation } from "./core/records/agreement/expectation.js";
export { type KeyDocument, keyDocument } from "./core/records/agreement/key-set.js";
export {
  type Draft,
  type DraftV1,
  type DraftV1_1,
  type Role,
  readDraft,
  type UnknownMember,
} from "./core/records/agreement/read-draft.js";
export { RefusedError } from "./core/records/agreement/remarks.js";
export {
  type SignedAgreement,
  type SignOptions,
  signAgreement,
} from "./core/records/agreement/sign.js";
export {
  addIssuerKey,
  appendEvent,
  type EventDetails,
  type Issuer,
  issueReceipt,
  type ReceiptDescription,
  termsDigest,
} from "./core/records/receipt/issue.js";
export type { Verb } from "./core/records/receipt/lifecycle.js";
export type { Detail, IssuerKeys } from "./core/records/receipt/shapes.js";
export {
  readStatement,
  type Statement,
  type StatementDescription,
  signStatement,
} from "./core/records/statement/statement.js";
export { type AddedKey, type IssuedReceipt, IssuerFolder } from "./issuer/issuer-folder.js";
export { Unreachable } from "./net/unreachable.js";
export type { AuditReport, FileReport, SetFinding } from "./verify/audit.js";
export * from "./verify/index.js";
