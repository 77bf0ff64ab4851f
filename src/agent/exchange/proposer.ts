import * as v from "valibot";
import { messageOf } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { readJson } from "../../core/base/json.js";
import { requirePlainJson } from "../../core/base/plain-json.js";
import { sha256Hex } from "../../core/base/platform.js";
import { AnyObject, AnyString, closedObject, fitShape, oneOf, valueOrThrow } from "../../core/base/shape.js";
import { canonicalJson } from "../../core/records/agreement/canonical.js";
import { draftAgreement } from "../../core/records/agreement/draft.js";
import type { Role } from "../../core/records/agreement/read-draft.js";
import { causeOf, Unreachable } from "../../net/unreachable.js";
import { sendProposal } from "../a2a/call.js";
import type { Reply } from "../a2a/reply.js";
import type { PartyContext } from "../context.js";
import { DeclinedError, inQuotes, shortened } from "../errors.js";
import { checkCounterpartyAndRole, checkLimits } from "../ledger/limits.js";
import { DomainName, filesOf, type PinnedFile, type Profile, requireAttachable } from "../profile/profile.js";
import { ProfileReader } from "../profile/profile-reader.js";
import { type Deal, readDeal } from "./deal.js";
import type { Filing, SavedEvidence } from "./filing.js";
import { permitToSign, requireSignedBy } from "./signing.js";

/** As in the record. `consideration` and `who_pays_whom` follow from the role. */
export interface Terms {
  what: string;
  /** An https URL at which the full terms can be read. */
  disclosure_url: string;
  currency?: string;
  /** With `minor_unit_scale: 2`, 48000 is 480.00. */
  amount_minor_units?: number;
  minor_unit_scale?: number;
  /** Any other member is signed too. The other party sees it among `unknown_members`. */
  [member: string]: unknown;
}

export interface ProposalRequest {
  /** The other party's domain. */
  to: string;
  /** This party's role. The other's follows from it. */
  role: Role;
  terms: Terms;
  /** Who may read the filed record. Without it, whoever knows its address. */
  publication?: "public" | "private";
  /** Your own name for this deal, which never leaves the party. The same request with the same id is always one agreement. */
  id?: string;
}

export interface ProposeOptions {
  /** `filed`, the default, takes about a second. `anchored` waits for the block, which takes hours. */
  until?: "filed" | "anchored";
  signal?: AbortSignal;
}

const RequestShape = closedObject({
  to: DomainName,
  role: oneOf("payer", "payee", "peer"),
  terms: AnyObject,
  publication: v.optional(oneOf("public", "private")),
  id: v.optional(AnyString),
});
type CheckedRequest = v.InferOutput<typeof RequestShape>;

const OTHER_ROLE = { payer: "payee", payee: "payer", peer: "peer" } as const;
const ANSWER_SECONDS = 45;
const FILING_SECONDS = 45;

export class Proposer {
  constructor(
    private readonly party: PartyContext,
    private readonly filing: Filing,
  ) {}

  async propose(
    given: ProposalRequest,
    until: ProposeOptions["until"],
    signal: AbortSignal,
  ): Promise<SavedEvidence> {
    const { folder, profile } = this.party;
    const request = checked(given);
    // The draft is kept until the caller has the outcome, so that asking again resumes it and makes no second deal.
    const name = sha256Hex(canonicalJson(request));
    const draft = await folder.draftFor(name, async () => {
      const { text, files } = await this.draft(request, signal);
      await folder.keepFiles(files);
      return text;
    });
    const deal = readDeal(draft, profile);
    const forget = () => folder.forgetRequest(name, deal.text);

    const evidence = await folder
      .withExchange(deal.id, () => this.#conclude(deal, signal))
      .catch(async (error) => {
        const isOpen = !(error instanceof DeclinedError) && (await folder.read(deal.id, "offer"));
        if (!isOpen) await forget();
        throw error;
      });
    const final =
      until === "anchored" ? await this.filing.untilAnchored(deal, evidence.record, signal) : evidence;
    signal.throwIfAborted();
    if (request.id === undefined) await forget();
    return final;
  }

  /** An unsigned record that pins what both parties serve now, and that the limits for each agreement allow. */
  async draft(
    given: ProposalRequest | CheckedRequest,
    signal: AbortSignal,
  ): Promise<{ text: string; files: PinnedFile[] }> {
    const { profile, recorder, limits, dialler } = this.party;
    const { to, role, terms, publication } = checked(given);
    if (limits) checkCounterpartyAndRole(limits, to, role);

    const reader = new ProfileReader(dialler, to, signal);
    const [other] = await Promise.all([reader.profile(), reader.endpoint()]);
    if (!other.recorders.includes(recorder)) {
      throw new DeclinedError(
        to,
        shortened(
          `Its agent card accepts these recorders, and not ${recorder}: ${other.recorders.join(", ")}.`,
        ),
      );
    }
    const files = filesOf(profile, other);
    requireAttachable(files);
    const text = draftAgreement({
      parties: [entryOf(profile, role, other), entryOf(other, OTHER_ROLE[role], profile)],
      terms,
      recorder,
      publication,
    });
    if (limits) checkLimits(limits, readDeal(text, profile));
    return { text, files };
  }

  async #conclude(deal: Deal, signal: AbortSignal): Promise<SavedEvidence> {
    const reply =
      (await this.party.folder.replyTo(deal.id)) ?? (await this.send(await this.#offer(deal), signal));
    if (reply.outcome === "declined") throw new DeclinedError(deal.other.domain, reply.reason);
    return this.filing.file(reply.record, FILING_SECONDS, signal).catch((error) => {
      signal.throwIfAborted();
      throw new Unreachable(
        `Both parties have signed, but there is no bundle yet. ${messageOf(error)}\nPropose the same again to finish; that makes no second agreement.`,
        { cause: error },
      );
    });
  }

  async #offer(deal: Deal): Promise<string> {
    const { folder } = this.party;
    // Before the offer exists, so that no crash can leave an offer that nothing follows up.
    await folder.markPending(deal.id);
    return (await folder.read(deal.id, "offer")) ?? (await permitToSign(this.party, deal)).sign();
  }

  /** Sends an offer that is on disk, and writes down a final answer. The caller holds the exchange's lock. */
  async send(
    offer: string,
    signal: AbortSignal,
  ): Promise<Exclude<Reply, { outcome: "undecided" | "deferred" }>> {
    const { folder, profile, dialler, emit } = this.party;
    const { id, other } = readDeal(offer, profile);
    const noAnswer = (why: string) =>
      new Unreachable(
        `${other.domain} gave no answer: ${why}\nThe signed offer stays open. Propose the same again to resend it; that makes no second agreement.`,
      );
    const ask = async () => {
      const endpoint = await new ProfileReader(dialler, other.domain, signal).endpoint();
      return sendProposal(endpoint, offer, { dialler, seconds: ANSWER_SECONDS, signal });
    };
    const reply = await ask().catch((error) => {
      signal.throwIfAborted();
      throw noAnswer(inQuotes(causeOf(error)));
    });

    if (reply.outcome === "undecided")
      throw noAnswer(`it has not decided. It says: ${inQuotes(reply.reason)}`);
    if (reply.outcome === "declined") {
      // The offer stays in the day's total: whatever it says now, the other party can still countersign it.
      const reason = shortened(reply.reason);
      await folder.write(id, "declined", reason);
      await folder.clearPending(id);
      emit({
        type: "declined",
        signing_sha256: id,
        message: new DeclinedError(other.domain, reason).message,
      });
      return { outcome: "declined", reason };
    }
    const record = await countersigned(offer, reply.record, [profile.domain, other.domain]).catch((error) => {
      throw error instanceof InputError
        ? noAnswer(`what it sent is not this offer with its signature added: ${inQuotes(error.message)}`)
        : error;
    });
    await folder.write(id, "agreement", record);
    emit({ type: "signed", signing_sha256: id, message: `${other.domain} signed ${id}.` });
    return { outcome: "signed", record };
  }
}

function checked(request: unknown): CheckedRequest {
  requirePlainJson(request);
  return valueOrThrow(fitShape(RequestShape, request));
}

/** A party's entry pins its own key and card, and the conduct record about the other party. */
const entryOf = ({ domain, keyUrl, publicKey, card }: Profile, role: Role, { conduct }: Profile) => ({
  domain,
  role,
  key_url: keyUrl,
  public_key: publicKey,
  agent_card: card.url,
  agent_card_sha256: card.sha256,
  conduct_record: { url: conduct.url, sha256: conduct.sha256, measured_by_domain: conduct.measuredBy },
});

/** The answer's canonical text. Throws unless it is the offer's own bytes with one more valid signature. */
async function countersigned(offer: string, answer: string, domains: string[]): Promise<string> {
  await requireSignedBy(answer, ...domains);
  const record = readJson(answer).value ?? {};
  const entries = Array.isArray(record.signatures) ? record.signatures : [];
  if (entries.some((entry) => canonicalJson({ ...record, signatures: [entry] }) === offer))
    return canonicalJson(record);
  throw new InputError("mismatch", "It differs from the offer.");
}
