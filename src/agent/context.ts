import type { ChirographClient, ClientOptions } from "../client/client.js";
import type { Signer } from "../core/base/ed25519.js";
import type { Block } from "../core/ots/block-header.js";
import type { DealStatement } from "./deal.js";
import type { Ledger } from "./ledger/ledger.js";
import type { Limits } from "./ledger/limits.js";
import type { Counterparties } from "./profile/counterparties.js";
import type { OwnProfile } from "./profile/own-profile.js";

/** Something that happened to a deal, for an application's log. */
export interface PartyEvent {
  /**
   * `refused`: a proposal failed the mechanical checks. `declined`: either party said no.
   * `deferred`: the other party will decide later, and `propose` waits a while for that.
   * `awaiting_decision`: an offer waits for `accept` or `decline`. `lapsed`: an offer's time ran out.
   * `signed`: the record has both signatures. `filed`: its bundle is saved. `anchored`: the bundle is complete.
   * `statement`: the other party has filed one. `unknown_filing`: something was filed that this ledger never signed.
   * `problem`: a step failed, and can be tried again.
   */
  type:
    | "refused"
    | "declined"
    | "deferred"
    | "awaiting_decision"
    | "lapsed"
    | "signed"
    | "filed"
    | "anchored"
    | "statement"
    | "unknown_filing"
    | "problem";
  /** A sentence for people. It may quote the counterparty. */
  message: string;
  /** The deal's id, once the ledger has it. */
  deal?: string;
  /** Absent if the event is about no one agreement or offer. */
  signing_sha256?: string;
  /** The bundle, for `filed`, `anchored` and `statement`. */
  file?: string;
  statement?: DealStatement;
}

/** What every step of the exchange works with. */
export interface PartyContext {
  domain: string;
  signer: Signer;
  recorder: string;
  logKey: string | string[] | undefined;
  limits: Limits | undefined;
  /** For how many seconds an offer can be filed, unless its request says otherwise. */
  fileWithin: number;
  /** The evidence folder. */
  folder: string;
  ledger: Ledger;
  own: OwnProfile;
  others: Counterparties;
  /** Dates what this party signs. Only the recorder's clock ends an offer or a day. */
  now(): Date;
  closed: AbortSignal;
  service(options: Pick<ClientOptions, "signal" | "patienceSeconds">): ChirographClient;
  /** From the party's own Bitcoin source. */
  blockAt(height: number, signal: AbortSignal): Promise<Block>;
  emit(event: PartyEvent): void;
}
