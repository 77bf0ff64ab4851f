// `chirograph/agent`. Every name here is kept working in later releases, so add with care.

export type { Price } from "./amounts.js";
export type { PartyEvent } from "./context.js";
export { DeclinedError } from "./errors.js";
export type { SavedEvidence } from "./filing.js";
export { type CurrencyLimit, LimitError, type Limits } from "./limits.js";
export type { PartyOptions } from "./options.js";
export type { OwnCard } from "./own-profile.js";
export { createParty, type Party } from "./party.js";
export type { Conduct, Decide, Proposal } from "./proposal.js";
export type { ProposalRequest, ProposeOptions, Terms } from "./proposer.js";
export type { Reply } from "./reply.js";
export type { SignedRecord } from "./signing.js";
export type { FetchHandler } from "./web.js";
