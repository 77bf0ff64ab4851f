// The receiving side of the exchange (docs/exchange.md).
import pLimit from "p-limit";
import { messageOf } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { Unreachable } from "../../net/unreachable.js";
import type { Reply } from "../a2a/reply.js";
import type { PartyContext } from "../context.js";
import { shortened } from "../errors.js";
import { LimitError } from "../ledger/limits.js";
import { filesOf, type Profile, requireAttachable } from "../profile/profile.js";
import { ProfileReader } from "../profile/profile-reader.js";
import { type Deal, readDeal, requirePinsOf, requireRecorder } from "./deal.js";
import type { Filing } from "./filing.js";
import { requireTrueLowerBound } from "./lower-bound.js";
import { checkConduct, type Decide, proposalOf } from "./proposal.js";
import { permitToSign, requireSignedBy } from "./signing.js";

/** Anyone can send a proposal, and each makes this party download a few files. */
const PROPOSALS_AT_ONCE = 64;
const PROPOSALS_WAITING = 1024;
/** The proposer files the record too, so a slow service must not hold up the answer for long. */
const FILING_SECONDS = 10;

/** A proposal that failed a mechanical check. That is not stored: anyone can send a damaged copy of a good one. */
class Refusal extends Error {}

/** A check that could not be made yet. The proposer is told which, since the fault may be its own. */
class Postponement extends Error {}

async function checking<T>(checks: () => Promise<T>): Promise<T> {
  try {
    return await checks();
  } catch (error) {
    if (error instanceof InputError) throw new Refusal(shortened(error.message));
    if (error instanceof Unreachable) throw new Postponement(shortened(error.message));
    throw error;
  }
}

export class Receiver {
  readonly #queue = pLimit(PROPOSALS_AT_ONCE);

  constructor(
    private readonly party: PartyContext,
    private readonly filing: Filing,
    private readonly decide: Decide | undefined,
    private readonly closed: AbortSignal,
  ) {}

  /** Never throws, and tells the proposer nothing of this party's own errors. */
  async reply(text: string): Promise<Reply> {
    if (this.#queue.pendingCount >= PROPOSALS_WAITING)
      return { outcome: "undecided", reason: "This party is busy. Send the proposal again later." };
    try {
      return await this.#queue(() => this.#reply(text));
    } catch (error) {
      if (error instanceof Refusal) {
        this.party.emit({ type: "refused", message: `Refused a proposal: ${error.message}` });
        return { outcome: "declined", reason: error.message };
      }
      this.party.emit({ type: "problem", message: `Could not decide on a proposal: ${messageOf(error)}` });
      const why = error instanceof Postponement ? error.message : "This party could not decide.";
      return { outcome: "undecided", reason: `${why} Send the proposal again later.` };
    }
  }

  async #reply(text: string): Promise<Reply> {
    const { folder, profile, dialler } = this.party;
    const deal = await checking(async () => {
      const deal = readDeal(text, profile);
      await requireSignedBy(text, deal.other.domain);
      return deal;
    });
    // Before the pins are compared, so that a lost answer can be had again after either party changes its card.
    const earlier = await folder.replyTo(deal.id);
    if (earlier) return earlier;

    const proposer = await checking(async () => {
      requireRecorder(deal, profile);
      requirePinsOf(profile, deal);
      const proposer = await new ProfileReader(dialler, deal.other.domain, this.closed).profile();
      requirePinsOf(proposer, deal);
      requireAttachable(filesOf(profile, proposer));
      await requireTrueLowerBound(this.party, deal, this.closed);
      return proposer;
    });
    return folder.withExchange(
      deal.id,
      async () => (await folder.replyTo(deal.id)) ?? this.#settle(deal, proposer),
    );
  }

  async #settle(deal: Deal, proposer: Profile): Promise<Reply> {
    const { folder, profile, emit } = this.party;
    const permit = await permitToSign(this.party, deal).catch((error) => {
      if (error instanceof LimitError) return error;
      throw error;
    });
    if (permit instanceof LimitError)
      return this.#decline(deal, `This party's limits refuse the proposal: ${permit.reason}.`);

    const decision = await this.#ask(deal, proposer).catch(async (error) => {
      await permit.release();
      throw error;
    });
    if (decision !== true) {
      await permit.release();
      return this.#decline(
        deal,
        (typeof decision === "string" && decision.trim()) || "This party gave no reason.",
      );
    }

    await folder.keepFiles(filesOf(profile, proposer));
    await folder.markPending(deal.id);
    const record = await permit.sign();
    // Durable from here: after a crash, the same answer is given and the record is filed.
    emit({
      type: "signed",
      signing_sha256: deal.id,
      message: `Signed ${deal.id}, proposed by ${proposer.domain}.`,
    });
    await this.filing.file(record, FILING_SECONDS, this.closed).catch((error) =>
      emit({
        type: "problem",
        signing_sha256: deal.id,
        message: `Could not file ${deal.id} yet: ${messageOf(error)}`,
      }),
    );
    return { outcome: "signed", record };
  }

  async #ask(deal: Deal, proposer: Profile): Promise<boolean | string> {
    if (!this.decide) return "This party takes no proposals.";
    return this.decide(proposalOf(deal, await checkConduct(this.party, proposer, this.closed)));
  }

  async #decline({ id, other }: Deal, why: string): Promise<Reply> {
    const reason = shortened(why);
    await this.party.folder.write(id, "declined", reason);
    this.party.emit({
      type: "declined",
      signing_sha256: id,
      message: `Declined ${id}, proposed by ${other.domain}: ${reason}`,
    });
    return { outcome: "declined", reason };
  }
}
