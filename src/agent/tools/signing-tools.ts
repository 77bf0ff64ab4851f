// The MCP tools that use a party's key. The model sees only deals: the key and the limits stay with the party.
import * as v from "valibot";
import {
  AnyString,
  closedObject,
  described,
  Integer,
  listOf,
  oneOf,
  Sha256Hex,
} from "../../core/base/shape.js";
import { readDraft } from "../../core/records/agreement/read-draft.js";
import { sentencesOf } from "../../core/records/format.js";
import { STATEMENT_TYPES } from "../../core/records/statement/statement.js";
import { Notice, optional, type Toolbox, untrusted } from "../../mcp/toolbox.js";
import { DeclinedError, PendingError } from "../errors.js";
import type { Agreed } from "../exchange/proposer.js";
import type { ProposalRequest } from "../exchange/request.js";
import type { Party } from "../party.js";
import { deadlineIn } from "../waiting.js";
import {
  brief,
  clipped,
  DealName,
  DealSummary,
  OfferSummary,
  offerSummary,
  PriceInWords,
  priceInWords,
  summaryOf,
} from "./results.js";

// Loose, so that a member that the model invents is refused by name and never dropped in silence.
const Terms = v.looseObject({
  what: described(AnyString, "What is agreed, in one line."),
  disclosure_url: described(AnyString, "An https URL at which the full terms can be read."),
  currency: optional(AnyString, "Three capital letters, such as EUR. Not between peers."),
  amount: optional(
    v.string('must be decimal text, such as "480.00"'),
    'The price in whole currency units, as decimal text such as "480.00".',
  ),
  amount_minor_units: optional(Integer, "Prefer `amount`. 48000 with a scale of 2 is 480.00."),
  minor_unit_scale: optional(Integer, "Only with amount_minor_units."),
});

const UNLESS_CHANGED = "Required, except with amends or ends.";
const Payment = v.union(
  [AnyString, closedObject({ protocol: AnyString, reference: AnyString })],
  "must be a receipt's text, or have only protocol and reference",
);

const Request = closedObject({
  id: described(
    AnyString,
    "Your own name for this order or amendment, such as its order number. Use the same id whenever you repeat or reword it, so that it can end in at most one agreement.",
  ),
  to: optional(AnyString, `The other party's domain, such as seller.example. ${UNLESS_CHANGED}`),
  role: optional(
    oneOf("payer", "payee", "peer"),
    `Your own role. Between peers no money is agreed. ${UNLESS_CHANGED}`,
  ),
  terms: optional(Terms, "Required, except with ends."),
  publication: optional(
    oneOf("public", "private"),
    "Who may read it. Without this, whoever knows its address.",
  ),
  amends: optional(AnyString, "The id of an agreed deal whose terms these replace."),
  ends: optional(AnyString, "The id of an agreed deal that this closes."),
  disclosure: optional(AnyString, "The text of the page at disclosure_url, to pin it."),
  upstream: optional(Payment, "A payment that was made beforehand, as add_statement takes it."),
});

/** The party checks which members must go together, and names any that is missing. */
const asRequest = (input: v.InferOutput<typeof Request>) => input as ProposalRequest;

const RecordText = described(v.string(), "The record's exact text.");
const SigningHash = described(v.string(), "Identifies the agreement, whoever has signed it so far.");

const Outcome = v.object({
  notice: Notice,
  outcome: described(
    v.picklist(["agreed", "declined", "pending"]),
    "`pending`: the other party will decide later. Ask with get_deal.",
  ),
  deal: v.optional(DealSummary),
  counterparty_text: optional(v.string(), "Why it was declined."),
  counter: optional(OfferSummary, "What the other party offers instead."),
  canonical_sha256: optional(v.string(), "The filed record's address."),
  payment_reference: optional(v.string(), "To put into the payment."),
  file: optional(v.string(), "Where the bundle is saved. It gains its Bitcoin time by itself."),
  checks: optional(
    v.record(v.string(), v.string()),
    "The bundle's checks. `time` is unchecked until the block exists.",
  ),
});

/** An MCP client usually gives up after 60 seconds, and the model then never learns what is still open. */
export const TOOL_SECONDS = { answer: 30, call: 45 };

export function addSigningTools(toolbox: Toolbox, party: Party, seconds = TOOL_SECONDS.call): void {
  const { domain } = party;
  const inTime = (signal: AbortSignal) =>
    AbortSignal.any([signal, deadlineIn(seconds, "Make the same call again to resume.")]);

  const agreed = ({ deal, address, file, report }: Agreed): v.InferOutput<typeof Outcome> =>
    brief((scale) => ({
      ...untrusted("deal"),
      outcome: "agreed",
      deal: summaryOf(domain, deal, scale),
      canonical_sha256: address,
      payment_reference: deal.payment_reference ?? undefined,
      file,
      checks: Object.fromEntries(Object.entries(report.checks).map(([name, { result }]) => [name, result])),
    }));

  /** A no, and a "not yet", are results. Any other failure is an error, which says what is still open. */
  async function notAgreed(error: unknown): Promise<v.InferOutput<typeof Outcome>> {
    if (!(error instanceof DeclinedError || error instanceof PendingError)) throw error;
    const open = error.offer ? await party.deal(error.offer.signing_sha256) : undefined;
    return brief((scale) => {
      const deal = open && summaryOf(domain, open, scale);
      if (error instanceof PendingError) return { ...untrusted("deal"), outcome: "pending", deal };
      return {
        ...untrusted("counterparty_text", "counter", "deal"),
        outcome: "declined",
        deal,
        counterparty_text: clipped(error.reason, 300 * scale),
        counter: error.counter && offerSummary(domain, error.counter, scale),
      };
    });
  }

  toolbox.add({
    name: "propose_agreement",
    title: "Propose an agreement",
    effect: "commits",
    description: `Offer an agreement to another party, signed as ${domain} if it is within your owner's limits. If they sign too, it is filed and its bundle is saved. An offer cannot be taken back: until it lapses they can accept it, even after declining, and it holds its share of the budget. After an error or a time-out, call again with the same id.`,
    input: Request,
    output: Outcome,
    run: (request, signal) =>
      party.propose(asRequest(request), { signal: inTime(signal) }).then(agreed, notAgreed),
  });

  toolbox.add({
    name: "accept_offer",
    title: "Accept an offer",
    effect: "commits",
    description: `Sign and file a counter-offer or a proposal that awaits the decision of ${domain}, if it is within your owner's limits. This cannot be taken back.`,
    input: closedObject({
      deal: described(
        AnyString,
        "The offer's signing_sha256, so that you accept the one that you have read. The deal's id also works.",
      ),
    }),
    output: Outcome,
    run: async ({ deal }, signal) => agreed(await party.accept(deal, { signal: inTime(signal) })),
  });

  toolbox.add({
    name: "decline_offer",
    title: "Decline an offer",
    effect: "adds",
    description:
      "Say no to a counter-offer or a proposal that awaits your decision. Your own offers stay open until they lapse.",
    input: closedObject({
      deal: DealName,
      reason: optional(AnyString, "The other party can read it."),
    }),
    output: v.object({ notice: Notice, deal: DealSummary }),
    run: async ({ deal, reason }) => ({
      ...untrusted("deal"),
      deal: summaryOf(domain, await party.decline(deal, reason), 1),
    }),
  });

  toolbox.add({
    name: "add_statement",
    title: "Add a statement to a deal",
    effect: "commits",
    description: `Sign and file the word of ${domain} on an agreed deal, such as that it has paid, delivered or disputes it. The other party can read it and use it as evidence, and it cannot be taken back. Repeating a call adds nothing.`,
    input: closedObject({
      deal: DealName,
      type: oneOf(...STATEMENT_TYPES),
      text: v.optional(AnyString),
      files: v.optional(listOf(closedObject({ name: AnyString, sha256: Sha256Hex }))),
      payment: optional(
        Payment,
        "The text of an x402, AP2, ACP or MPP receipt, or the protocol and reference of any other payment. Never a credential.",
      ),
    }),
    output: v.object({
      canonical_sha256: described(v.string(), "The statement's address."),
      type: v.string(),
      filed_at: v.string(),
      repeated: described(v.boolean(), "True if the same statement was already on file."),
      price_in_words: PriceInWords,
    }),
    async run({ deal, ...request }, signal) {
      const { address, type, filed_at, repeated } = await party.state(deal, request, {
        signal: inTime(signal),
      });
      const price_in_words = priceInWords(domain, await party.deal(address));
      return { canonical_sha256: address, type, filed_at, repeated, price_in_words };
    },
  });

  toolbox.add({
    name: "draft_agreement",
    title: "Draft an agreement",
    effect: "drafts",
    description: `Make an unsigned offer from ${domain} to another party, for an exchange that you carry yourself. It commits nobody. To make a deal, use propose_agreement, which drafts by itself.`,
    input: Request,
    output: v.object({
      notice: Notice,
      ...OfferSummary.entries,
      signing_sha256: SigningHash,
      record: RecordText,
      findings: v.array(v.string()),
    }),
    async run(request) {
      const record = await party.draft(asRequest(request));
      const findings = sentencesOf(readDraft(record).findings);
      return { ...untrusted("record"), ...offerSummary(domain, { record }, 1), record, findings };
    },
  });

  toolbox.add({
    name: "sign_agreement",
    title: "Sign an agreement",
    effect: "commits",
    description: `Sign a record as ${domain}, if it is within your owner's limits. A signature cannot be taken back, and holds its share of the budget until the offer lapses. Nothing is sent or filed: if both have now signed, call submit; if not, the other party must sign.`,
    input: closedObject({ record: RecordText }),
    output: v.object({
      notice: Notice,
      record: RecordText,
      signing_sha256: SigningHash,
      price_in_words: PriceInWords,
      counterparty: described(v.picklist(["valid", "not_signed_yet"]), "The other party's signature."),
      counterparty_key_checked: described(
        v.boolean(),
        "Whether the other party was seen to publish its key in the record.",
      ),
      caveat: v.optional(v.string()),
    }),
    async run({ record }) {
      const signed = await party.sign(record);
      const { price_in_words } = offerSummary(domain, { record: signed.record }, 1);
      return { ...untrusted("record"), ...signed, price_in_words };
    },
  });
}
