// Adds one party's signature to a record, after comparing it with what the signer expects.

import { printable, quoted } from "../../base/display.js";
import type { Signer } from "../../base/ed25519.js";
import { toBase64 } from "../../base/encoding.js";
import { InputError, naming } from "../../base/errors.js";
import { readJson } from "../../base/json.js";
import type { Keyring } from "../format.js";
import { keyringOf } from "../key-files.js";
import { canonicalJson, type Difference, differencesBetween, V1_1 } from "./canonical.js";
import { domainOf } from "./definitions.js";
import {
  type AgreementDescription,
  draftAgreement,
  type ExaminedDraft,
  entryFor,
  examineDraft,
  isBy,
} from "./draft.js";
import { type ExaminedRecord, examineForFiling } from "./examine.js";
import type { KeySet } from "./key-set.js";
import { type Finding, RefusedError } from "./remarks.js";
import type { Party } from "./rules/parties.js";
import { judgeAgreement } from "./verify.js";

export interface SignOptions {
  /** The party to sign as. Needed only if neither the record nor `keys` shows whose key the signer has. */
  domain?: string;
  /** The keys that the parties publish. Without the counterparty's, nothing ties its signature to its domain. */
  keys?: KeySet;
  /** What the signer means to sign. Any difference from it is refused before the key is used. */
  expect?: Expectation;
}

export interface SignedAgreement {
  /** The canonical record. */
  text: string;
  domain: string;
  /** Whether the other signature holds. `valid` does not say whose key made it: see the next member. */
  counterparty: "valid" | "not_signed_yet" | "not_checked";
  /** Whether the counterparty's key is the one in `keys`. If not, only the record's own claim was checked. */
  counterparty_key_checked: boolean;
  /** Says so in a sentence, whenever `counterparty_key_checked` is false. */
  caveat?: string;
  findings: Finding[];
}

/** Adds one party's signature. Either may go first: the finished bytes are the same. */
export async function signAgreement(
  input: string | Uint8Array,
  signer: Signer,
  options: SignOptions = {},
): Promise<SignedAgreement> {
  const draft = examineDraft(input);
  const { record, entries, examined, findings } = draft;
  if (options.expect !== undefined) await requireAsExpected(draft, options.expect);
  const given = await naming("keys", () => keysNamedIn(examined, options.keys));
  const own = signingParty(examined, signer, given, options.domain);
  const signature = toBase64(await signer.sign(examined.signedBytes));
  const signatures = examined.parties.flatMap((party) =>
    party === own ? [entryFor(own, signature, record)] : entries.filter((entry) => isBy(entry, party)),
  );
  const text = canonicalJson({ ...record, signatures });

  const keys = new Map([[own.keyUrl ?? "", [{ publicKey: signer.publicKey }]], ...given]);
  const report = await judgeAgreement(examineForFiling(readJson(text)), keys);
  const refusals = report.refusals.filter(
    ({ code }) => code !== "key_url_unreachable" && (code !== "one_sided" || signatures.length > 1),
  );
  if (refusals.length > 0) throw new RefusedError(refusals);
  const counterparty =
    signatures.length < 2 ? "not_signed_yet" : report.signatures_checked ? "valid" : "not_checked";
  const other = examined.parties.find((party) => party !== own);
  return {
    text,
    domain: own.domain ?? "",
    counterparty,
    counterparty_key_checked: report.key_urls_checked,
    ...(!report.key_urls_checked && { caveat: caveatOn(other, examined) }),
    findings,
  };
}

const caveatOn = (other: Party | undefined, { schema }: ExaminedRecord) =>
  schema === V1_1
    ? `Only the record's own claim to the key of ${other?.domain} was checked, not that ${other?.domain} publishes that key.`
    : `The key of ${other?.domain} was not checked: a v1 record holds no keys, and none was given for it.`;

/** Throws for a key that the signer has written in hex, which must not look like a party that serves another key. */
function keysNamedIn({ parties, entries }: ExaminedRecord, keys?: KeySet): Keyring {
  const urls = [...parties, ...entries].map(({ keyUrl }) => keyUrl);
  return keyringOf(Object.fromEntries(Object.entries(keys ?? {}).filter(([url]) => urls.includes(url))));
}

function signingParty(
  { parties, schema }: ExaminedRecord,
  signer: Signer,
  keys: Keyring,
  domain?: string,
): Party {
  const keyOf = (party: Party) => party.publicKey ?? keys.get(party.keyUrl ?? "")?.[0]?.publicKey;
  const party = parties.find((candidate) =>
    domain ? candidate.domain === domainOf(domain) : keyOf(candidate) === signer.publicKey,
  );
  const names = parties.map((candidate) => candidate.domain).join(" or ");
  if (!party && (domain || schema !== V1_1))
    throw new InputError("bad_option", `Name the party to sign as: ${names}.`);
  if (!party || (keyOf(party) ?? signer.publicKey) !== signer.publicKey) {
    throw new InputError(
      "wrong_key",
      `This key, ${signer.publicKey}, is not the key of ${party?.domain ?? names}.`,
    );
  }
  return party;
}

/** What a signer means to sign: a draft's text, or the description from which it would draft one. */
export type Expectation = string | Uint8Array | AgreementDescription;

const MAX_LISTED = 20;

/** Throws if the record differs from the expectation in anything but its signatures and the parties' order. */
async function requireAsExpected(draft: ExaminedDraft, expectation: Expectation): Promise<void> {
  const expected = await naming("expect", () => examineDraft(expectedText(expectation, draft)));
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

  const lines = differences.slice(0, MAX_LISTED).map(describeDifference);
  if (differences.length > MAX_LISTED) lines.push(`There are ${differences.length - MAX_LISTED} more.`);
  throw new InputError("mismatch", ["The record is not the one that was expected.", ...lines].join("\n"));
}

/** A description that leaves the time, the id or the offer open accepts those that the record has. */
function expectedText(expectation: Expectation, { record, examined }: ExaminedDraft): string | Uint8Array {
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

function describeDifference({ pointer, expected, found }: Difference): string {
  const where = printable(pointer);
  if (expected === undefined) return `${where} was added.`;
  if (found === undefined) return `${where} was removed.`;
  const [is, meant] = [found, expected].map((value) =>
    typeof value === "string" ? quoted(value) : printable(canonicalJson(value).slice(0, 80)),
  );
  return `${where} is ${is}, not ${meant}.`;
}
