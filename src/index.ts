// The library. Every name here is kept working in later releases, so add with care.

export { saveBundle } from "./auditor/evidence-folder.js";
export { type FolderOptions, verifyFiles } from "./auditor/folder.js";
export { type AuditOptions, auditLog, type LogAudit } from "./auditor/log-audit.js";
export type { OnlineOptions } from "./auditor/online.js";
export { fileUpgrader, type ProofUpgrade } from "./auditor/upgrade.js";
export { type WatchedRecord, type WatchOptions, type WatchReport, watchDomain } from "./auditor/watch.js";
export * from "./client/index.js";
export type { Verb } from "./core/records/receipt/events.js";
export {
  addIssuerKey,
  appendEvent,
  type EventDetails,
  type Issuer,
  issueReceipt,
  type ReceiptDescription,
  termsDigest,
} from "./core/records/receipt/issue.js";
export type { Detail, IssuerKeys } from "./core/records/receipt/shapes.js";
export { type AddedKey, type IssuedReceipt, IssuerFolder } from "./issuer/issuer-folder.js";
export type { AuditReport, FileReport, SetFinding } from "./verify/audit.js";
export * from "./verify/index.js";
