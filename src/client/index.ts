// The client, and what a party needs to sign: the part of the library that @chirograph/agent has too.

export type {
  ErrorDocument,
  ServiceDocument,
  StatusDocument,
  SubscriptionDocument,
} from "../core/api/documents.js";
export type { Signer } from "../core/base/ed25519.js";
export { ChirographError } from "../core/base/errors.js";
export { generatePrivateKey, signerFromPem } from "../core/base/private-key.js";
export { readWalk, type SignedWalk, type Walk, walkInWords } from "../core/conduct/walk.js";
export type { Payment } from "../core/payments/protocols.js";
export { readPayment } from "../core/payments/read.js";
export { type AgreementDescription, draftAgreement } from "../core/records/agreement/draft.js";
export { type KeyDocument, keyDocument } from "../core/records/agreement/key-set.js";
export {
  type Draft,
  type DraftV1,
  type DraftV1_1,
  type Role,
  readDraft,
  type UnknownMember,
} from "../core/records/agreement/read-draft.js";
export { RefusedError } from "../core/records/agreement/remarks.js";
export {
  type Expectation,
  type SignedAgreement,
  type SignOptions,
  signAgreement,
} from "../core/records/agreement/sign.js";
export {
  readStatement,
  type Statement,
  type StatementDescription,
  signStatement,
} from "../core/records/statement/statement.js";
export { Unreachable } from "../net/unreachable.js";
export {
  ChirographClient,
  type ClientOptions,
  type Evidence,
  type EvidenceOptions,
  ServiceError,
  type WaitOptions,
} from "./client.js";
export { confirmBlock, fetchPartyKey, type LookUpOptions, type PartyKey } from "./look-ups.js";
export { WebhookReceiver } from "./webhook-receiver.js";
