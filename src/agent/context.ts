import type { Signer } from "../core/base/ed25519.js";
import type { Block } from "../core/ots/block-header.js";
import type { Dialler } from "../net/dialler.js";
import type { DailyTotals } from "./ledger/daily-totals.js";
import type { EvidenceFolder } from "./ledger/evidence-folder.js";
import type { Limits } from "./ledger/limits.js";
import type { Profile } from "./profile/profile.js";

/** Something that happened to an exchange, for an application's log. */
export interface PartyEvent {
  /**
   * `refused`: a proposal failed the mechanical checks. `declined`: either party said no.
   * `signed`: the record has both signatures. `filed`: its bundle is saved. `anchored`: the bundle is complete.
   * `problem`: a step failed, and the party or its counterparty will try it again.
   */
  type: "refused" | "declined" | "signed" | "filed" | "anchored" | "problem";
  /** A sentence for people. It may quote the counterparty. */
  message: string;
  /** Absent if the proposal could not be read. */
  signing_sha256?: string;
  /** The bundle, for `filed` and `anchored`. */
  file?: string;
}

/** What both sides of the exchange work with. */
export interface PartyContext {
  profile: Profile;
  signer: Signer;
  recorder: string;
  limits: Limits | undefined;
  folder: EvidenceFolder;
  totals: DailyTotals;
  dialler: Dialler;
  /** From the party's own Bitcoin source. */
  blockAt(height: number, signal: AbortSignal): Promise<Block>;
  emit(event: PartyEvent): void;
}
