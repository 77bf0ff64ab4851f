// The mechanical checks of an offer from the other party (docs/exchange.md), and of any record before it is signed.
import * as v from "valibot";
import { confirmBlock } from "../../client/look-ups.js";
import { messageOf } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { sha256Hex } from "../../core/base/platform.js";
import { readShape } from "../../core/base/shape.js";
import { sentencesOf } from "../../core/records/format.js";
import { Unreachable } from "../../net/unreachable.js";
import { verifyAgreement } from "../../verify/verify.js";
import type { PartyContext } from "../context.js";
import { offerLapsed } from "../errors.js";
import { MAX_FILE_BYTES, type Profile } from "../profile/profile.js";
import { type OwnRecord, readRecord } from "./record.js";

export const FILE_WITHIN_SECONDS = { least: 5, usual: 600, most: 30 * 86_400 };
const { least, most } = FILE_WITHIN_SECONDS;
const FILE_WITHIN = `must be a whole number of seconds, from ${least} to ${most} (30 days)`;
export const FileWithin = v.pipe(
  v.number(FILE_WITHIN),
  v.integer(FILE_WITHIN),
  v.minValue(least, FILE_WITHIN),
  v.maxValue(most, FILE_WITHIN),
);

/** So that the longest offer is not refused by a party whose clock is a little behind. */
const CLOCK_TOLERANCE_SECONDS = 60;

const mismatch = (why: string) => new InputError("mismatch", why);

const EntriesShape = v.object({ signatures: v.array(v.object({ domain: v.string() })) });

/** Throws unless the text is canonical and exactly these parties have signed it, under the keys in the record. */
export async function requireSignedBy(text: string, ...domains: string[]): Promise<void> {
  const { refusals, signatures = [] } = await verifyAgreement(text);
  const faults = refusals.filter(({ code }) => code !== "one_sided");
  if (faults.length > 0) throw new InputError("refused", sentencesOf(faults).join("\n"));
  // Nothing signs an entry's own spelling of its domain, so the exchange allows only one.
  const entries = readShape(EntriesShape, text).value?.signatures ?? [];
  const signers = entries
    .filter((_, index) => signatures[index]?.result === "valid")
    .map(({ domain }) => domain);
  if (signatures.length !== domains.length || !domains.every((domain) => signers.includes(domain)))
    throw mismatch(`The record must be signed by ${domains.join(" and ")}, spelled so, and by nobody else.`);
}

/** Throws unless the text is a record that names this party, and that only the other party has signed. */
export async function readOffer(text: string, domain: string): Promise<OwnRecord> {
  const record = readRecord(text, domain);
  await requireSignedBy(text, record.other.domain);
  return record;
}

/** Throws unless this party's recorder can file the record, now and for no longer than an offer may last. */
export function requireFileable({ domain, recorder, now }: PartyContext, { draft }: OwnRecord): void {
  if (draft.recorder.domain !== recorder)
    throw mismatch(
      `${domain} does not accept the recorder ${draft.recorder.domain}. It accepts: ${recorder}.`,
    );
  if (!draft.offer) return;
  const { file_by: fileBy } = draft.offer;
  const secondsLeft = (Date.parse(fileBy) - now().getTime()) / 1000;
  if (secondsLeft < 0) throw offerLapsed(fileBy);
  if (!(secondsLeft <= FILE_WITHIN_SECONDS.most + CLOCK_TOLERANCE_SECONDS))
    throw new InputError("refused", `The offer's file_by, ${fileBy}, is more than 30 days ahead.`);
}

/**
 * Throws unless the record has no `lower_bound`, or the party's own Bitcoin source has that block. A false one would
 * make the bundle fail its time check for good, so that whoever drafted the record could disown the evidence.
 */
export async function requireTrueLowerBound(
  party: PartyContext,
  record: OwnRecord,
  signal: AbortSignal,
): Promise<void> {
  if (!record.draft.lower_bound) return;
  const { height, hash } = record.draft.lower_bound;
  const block = await confirmBlock(height, { environment: party.environment, signal }).catch((cause) => {
    signal.throwIfAborted();
    const failure = `Could not look up block ${height}, which the record's lower_bound names.`;
    // The cause goes only to this party's own log, since the other party is told the error.
    party.emit({ type: "problem", signing_sha256: record.hash, message: `${failure} ${messageOf(cause)}.` });
    throw new Unreachable(failure);
  });
  if (block.hash !== hash)
    throw mismatch(`The record's lower_bound is false: block ${height} is ${block.hash}, not ${hash}.`);
}

/** Checks an offer whose signature holds. Gives its sender's profile, and the files that it pins. */
export async function checkOffer(
  party: PartyContext,
  record: OwnRecord,
  disclosure: Uint8Array | undefined,
  signal: AbortSignal,
): Promise<{ sender: Profile; files: Uint8Array[] }> {
  const { own, other, draft } = record;
  requireFileable(party, record);
  if ((draft.terms.disclosure_sha256 ?? undefined) !== (disclosure && sha256Hex(disclosure)))
    throw mismatch("The offer must come with exactly the disclosure file that terms.disclosure_sha256 pins.");
  const receiver = await party.own.pinned(own.agent_card_sha256);
  requirePinsOf(receiver, record);
  const sender = await party.others.profile(other.domain, signal, other.agent_card_sha256);
  requirePinsOf(sender, record);
  const files = filesToPin([receiver, sender], disclosure);
  await requireTrueLowerBound(party, record, signal);
  return { sender, files };
}

/** Throws unless a service would keep them all. */
export function filesToPin(profiles: Profile[], disclosure: Uint8Array | undefined): Uint8Array[] {
  if (disclosure && (disclosure.length === 0 || disclosure.length > MAX_FILE_BYTES))
    throw new InputError("too_large", "A disclosure file must not be empty, or over 1 MiB.");
  return [
    ...profiles.flatMap(({ card, conduct }) => [card.bytes, conduct.bytes]),
    ...(disclosure ? [disclosure] : []),
  ];
}

/**
 * Throws unless the record pins exactly what this party serves. A party's entry holds its own key and card,
 * but the conduct record about it is in the other party's entry.
 */
function requirePinsOf(profile: Profile, { draft }: OwnRecord): void {
  const [first, second] = draft.parties;
  const [entry, { conduct_record: conduct }] =
    first.domain === profile.domain ? [first, second] : [second, first];
  const pins = [
    ["key_url", entry.key_url, profile.keyUrl],
    ["key", entry.public_key_ed25519_b64, profile.publicKey],
    ["agent card URL", entry.agent_card, profile.card.url],
    ["agent card", entry.agent_card_sha256, profile.card.sha256],
    ["conduct record", conduct.sha256, profile.conduct.sha256],
    ["conduct record URL", conduct.url, profile.conduct.url],
    ["measurer", conduct.measured_by_domain, profile.conduct.measuredBy],
  ];
  const [what] = pins.find(([, pinned, served]) => pinned !== served) ?? [];
  if (what) throw mismatch(`The ${what} in the record is not the one that ${profile.domain} publishes.`);
}
