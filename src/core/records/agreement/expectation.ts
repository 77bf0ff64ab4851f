import { printable, quoted } from "../../base/display.js";
import { InputError, naming } from "../../base/errors.js";
import { canonicalJson, type Difference, differencesBetween } from "./canonical.js";
import { type AgreementDescription, draftAgreement, type ExaminedDraft, examineDraft } from "./draft.js";

/** What a signer means to sign: a draft's text, or the description from which it would draft one. */
export type Expectation = string | Uint8Array | AgreementDescription;

const MAX_LISTED = 20;

/** Throws if the record differs from the expectation in anything but its signatures and the parties' order. */
export async function requireAsExpected(draft: ExaminedDraft, expectation: Expectation): Promise<void> {
  const expected = await naming("expect", () => examineDraft(textOf(expectation, draft)));
  const { parties } = expected.record;
  const isReversed = expected.examined.parties[0].domain === draft.examined.parties[1].domain;
  // Under v1, record_paid_by can name a party by its position, and then the order matters.
  const mayReverse = Array.isArray(parties) && !/^party_[ab]$/.test(String(expected.record.record_paid_by));
  const differences = differencesBetween(
    {
      ...expected.record,
      parties: isReversed && mayReverse ? parties.toReversed() : parties,
      signatures: [],
    },
    { ...draft.record, signatures: [] },
  );
  if (differences.length === 0) return;

  const lines = differences.slice(0, MAX_LISTED).map(describe);
  if (differences.length > MAX_LISTED) lines.push(`There are ${differences.length - MAX_LISTED} more.`);
  throw new InputError("mismatch", ["The record is not the one that was expected.", ...lines].join("\n"));
}

/** A description that leaves the time, the id or the offer open accepts those that the record has. */
function textOf(expectation: Expectation, { record, examined }: ExaminedDraft): string | Uint8Array {
  if (typeof expectation === "string" || expectation instanceof Uint8Array) return expectation;
  if (!expectation || "signing_sha256" in expectation)
    throw new InputError("bad_option", "Give the text of the draft that you expect, or its description.");
  return draftAgreement({
    ...expectation,
    agreed_at: expectation.agreed_at ?? String(record.agreed_at),
    agreement_id: expectation.agreement_id ?? examined.agreementId,
    offer: expectation.offer ? { nonce: examined.offer?.nonce, ...expectation.offer } : examined.offer,
  });
}

function describe({ pointer, expected, found }: Difference): string {
  const where = printable(pointer);
  if (expected === undefined) return `${where} was added.`;
  if (found === undefined) return `${where} was removed.`;
  const [is, meant] = [found, expected].map((value) =>
    typeof value === "string" ? quoted(value) : printable(canonicalJson(value).slice(0, 80)),
  );
  return `${where} is ${is}, not ${meant}.`;
}
