// `chirograph/agent`. Every name here is kept working in later releases, so add with care.

export type { Reply } from "./a2a/reply.js";
export type { PartyEvent } from "./context.js";
export { DeclinedError } from "./errors.js";
export type { SavedEvidence } from "./exchange/filing.js";
export type { Conduct, Decide, Proposal } from "./exchange/proposal.js";
export type { ProposalRequest, ProposeOptions, Terms } from "./exchange/proposer.js";
export type { SignedRecord } from "./exchange/signing.js";
export type { Price } from "./ledger/amounts.js";
export { type CurrencyLimit, LimitError, type Limits } from "./ledger/limits.js";
export type { PartyOptions } from "./options.js";
export { createParty, type Party } from "./party.js";
export type { OwnCard } from "./profile/own-profile.js";
export type { FetchHandler } from "./profile/web.js";
