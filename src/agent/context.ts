import type { ChirographClient, ClientOptions } from "../client/client.js";
import type { Dialler } from "../net/dialler.js";
import type { Environment } from "../net/settings.js";
import type { DealStatement } from "./deal.js";
import type { Feed } from "./exchange/feed.js";
import type { Filing } from "./exchange/filing.js";
import type { Ledger } from "./ledger/ledger.js";
import type { Settings } from "./options.js";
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

/** A party's checked options, its ledger and its connections. */
export interface PartyBase extends Settings {
  ledger: Ledger;
  dialler: Dialler;
  environment: Environment;
  /** How long `propose` waits for the other party's answer. */
  answerSeconds: number;
  /** Dates what this party signs. Only the recorder's clock ends an offer or a day. */
  now(): Date;
  closed: AbortSignal;
  service(options: Pick<ClientOptions, "signal" | "patienceSeconds">): ChirographClient;
  emit(event: PartyEvent): void;
}

/** What every step of the exchange works with. */
export interface PartyContext extends PartyBase {
  own: OwnProfile;
  others: Counterparties;
  feed: Feed;
  filing: Filing;
}
