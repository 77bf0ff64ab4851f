// `chirograph/agent`. Every name here is kept working in later releases, so add with care.

export type { Reply } from "./a2a/reply.js";
export type { PartyEvent } from "./context.js";
export type { Deal, DealFilter, DealOffer, DealStatement } from "./deal.js";
export { type DealError, DeclinedError, type OpenOffer, PendingError } from "./errors.js";
export type { UnknownFiling } from "./exchange/feed.js";
export type { SavedEvidence } from "./exchange/filing.js";
export type { Change, Decide, Decision, Offered, Proposal } from "./exchange/proposal.js";
export type { Agreed, ProposeOptions } from "./exchange/proposer.js";
export type { ProposalRequest, Terms } from "./exchange/request.js";
export type { SignedRecord } from "./exchange/signing.js";
export type { Stated, StatementRequest } from "./exchange/statements.js";
export type { Price } from "./ledger/amounts.js";
export type { Budget, CurrencyBudget } from "./ledger/budget.js";
export type { DealState, OfferState } from "./ledger/entry.js";
export { type CurrencyLimit, LimitError, type Limits } from "./ledger/limits.js";
export type { PartyOptions } from "./options.js";
export { createParty, type Party, type SyncResult } from "./party.js";
export type { Compensation, OwnCard, SignCard } from "./profile/card.js";
export type { Conduct, PresentedWalk } from "./profile/conduct.js";
export type { CounterpartyHeaders } from "./profile/counterparties.js";
export type { RotateOptions, ServedKey } from "./profile/own-key.js";
export { type FetchHandler, partyMiddleware } from "./profile/web.js";
