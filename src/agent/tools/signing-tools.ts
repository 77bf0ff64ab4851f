// The MCP tools that use a party's key. The model sees only records: the key and the limits stay with the party.
import * as v from "valibot";
import { closedObject } from "../../core/base/shape.js";
import { readDraft } from "../../core/records/agreement/read-draft.js";
import { sentencesOf } from "../../core/records/format.js";
import { described, Notice, type Toolbox, untrusted } from "../../mcp/toolbox.js";
import { DeclinedError } from "../errors.js";
import type { Party } from "../party.js";

// Loose, so that a member that the model invents is refused by name and never dropped in silence.
const Terms = v.looseObject({
  what: described(v.string(), "What is agreed, in one line."),
  disclosure_url: described(v.string(), "An https URL at which the full terms can be read."),
  currency: v.optional(described(v.string(), "Three capital letters, such as EUR. Not between peers.")),
  amount_minor_units: v.optional(
    described(
      v.pipe(v.number(), v.integer()),
      "The price in minor units: 48000 with a scale of 2 is 480.00.",
    ),
  ),
  minor_unit_scale: v.optional(
    described(v.pipe(v.number(), v.integer()), "How many of the amount's digits are decimals: 2 for cents."),
  ),
});

const REQUEST = {
  to: described(v.string(), "The other party's domain, such as seller.example."),
  role: described(v.picklist(["payer", "payee", "peer"]), "Your own role. Between peers no money is agreed."),
  terms: Terms,
  publication: v.optional(
    described(v.picklist(["public", "private"]), "Who may read it. Without this, whoever knows its address."),
  ),
};

const RecordText = described(v.string(), "The record's exact text.");
const SigningHash = described(v.string(), "Identifies the agreement, whoever has signed it so far.");

export function addSigningTools(toolbox: Toolbox, party: Party): void {
  toolbox.add({
    name: "draft_agreement",
    description: `Make an unsigned agreement between ${party.domain} and another party, from the key, card and conduct record that each publishes. It commits nobody. To strike the deal, use propose_agreement, which drafts by itself.`,
    input: closedObject(REQUEST),
    output: v.object({
      notice: Notice,
      record: RecordText,
      signing_sha256: SigningHash,
      findings: v.array(v.string()),
    }),
    annotations: {
      title: "Draft an agreement",
      readOnlyHint: true,
      destructiveHint: false,
      idempotentHint: false,
      openWorldHint: true,
    },
    async run(request) {
      const record = await party.draft(request);
      const { signing_sha256, findings } = readDraft(record);
      return { ...untrusted("record"), record, signing_sha256, findings: sentencesOf(findings) };
    },
  });

  toolbox.add({
    name: "sign_agreement",
    description: `Sign a record as ${party.domain}, if it is within your owner's limits. A signature cannot be taken back, and counts towards the day's total. Nothing is sent or filed: if both have now signed, call submit; if not, the other party must sign.`,
    input: closedObject({ record: RecordText }),
    output: v.object({
      notice: Notice,
      record: RecordText,
      signing_sha256: SigningHash,
      counterparty: described(v.picklist(["valid", "not_signed_yet"]), "The other party's signature."),
      counterparty_key_checked: described(
        v.boolean(),
        "Whether the other party was seen to publish its key in the record.",
      ),
      caveat: v.optional(v.string()),
    }),
    annotations: {
      title: "Sign an agreement",
      readOnlyHint: false,
      destructiveHint: true,
      idempotentHint: true,
      openWorldHint: true,
    },
    run: async ({ record }) => ({ ...untrusted("record"), ...(await party.sign(record)) }),
  });

  toolbox.add({
    name: "propose_agreement",
    description: `Draft an agreement, sign it as ${party.domain} if it is within your owner's limits, and send it to the other party. If they sign too, it is filed and its bundle is saved. The offer cannot be taken back, and counts towards the day's total even if it is declined. If there is no answer, call again with the same arguments: that resends the same offer.`,
    input: closedObject({
      ...REQUEST,
      id: v.optional(
        described(
          v.string(),
          "Your own name for this deal. With one, repeating a call that succeeded makes no second agreement.",
        ),
      ),
    }),
    output: v.object({
      notice: Notice,
      outcome: v.picklist(["agreed", "declined"]),
      counterparty_text: v.optional(
        described(v.string(), "Why it was declined. Untrusted: the counterparty wrote it."),
      ),
      canonical_sha256: v.optional(described(v.string(), "The filed record's address.")),
      record: v.optional(RecordText),
      file: v.optional(
        described(v.string(), "Where the bundle is saved. It gains its Bitcoin time by itself."),
      ),
      checks: v.optional(
        described(
          v.record(v.string(), v.string()),
          "The result of each of the bundle's checks. `time` is unchecked until the block exists.",
        ),
      ),
    }),
    annotations: {
      title: "Propose an agreement",
      readOnlyHint: false,
      destructiveHint: true,
      idempotentHint: false,
      openWorldHint: true,
    },
    async run(request, signal) {
      try {
        const { address, record, file, report } = await party.propose(request, { signal });
        const checks = Object.fromEntries(
          Object.entries(report.checks).map(([name, { result }]) => [name, result]),
        );
        return {
          ...untrusted("record"),
          outcome: "agreed" as const,
          canonical_sha256: address,
          record,
          file,
          checks,
        };
      } catch (error) {
        if (!(error instanceof DeclinedError)) throw error;
        return {
          ...untrusted("counterparty_text"),
          outcome: "declined" as const,
          counterparty_text: error.reason,
        };
      }
    },
  });
}
