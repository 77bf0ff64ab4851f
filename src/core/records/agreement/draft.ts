import * as v from "valibot";
import { randomHex, toBase64 } from "../../base/encoding.js";
import { InputError } from "../../base/errors.js";
import { wholeSeconds } from "../../base/instant.js";
import { readJson, requirePlainJson } from "../../base/json.js";
import { isJsonObject, type Json, type JsonObject } from "../../base/json-value.js";
import {
  AnyObject,
  AnyString,
  closedObject,
  fitShape,
  listOf,
  oneOf,
  Sha256Hex,
  valueOrThrow,
} from "../../base/shape.js";
import { canonicalJson, V1, V1_1 } from "./canonical.js";
import { areRelated, domainOf, hostOf, isUnder } from "./definitions.js";
import { type ExaminedRecord, examineAgreement } from "./examine.js";
import { defaultKeyUrl } from "./key-set.js";
import { OFFER_SENTENCE } from "./offer.js";
import { type Finding, RefusedError } from "./remarks.js";
import { NEVER_ESTABLISHED } from "./report.js";
import type { Party } from "./rules/parties.js";

const PartyDescriptionShape = closedObject({
  domain: AnyString,
  role: oneOf("payer", "payee", "peer"),
  key_url: v.optional(AnyString),
  public_key: v.optional(AnyString),
  agent_card: v.optional(AnyString),
  agent_card_sha256: v.optional(Sha256Hex),
  conduct_record: closedObject({
    url: AnyString,
    sha256: Sha256Hex,
    subject_domain: v.optional(AnyString),
    measured_by_domain: v.optional(AnyString),
    self_measured: v.optional(v.boolean("must be true or false")),
  }),
});

export const DescriptionShape = closedObject({
  schema: v.optional(oneOf(V1, V1_1), V1_1),
  parties: v.strictTuple(
    [PartyDescriptionShape, PartyDescriptionShape],
    "must be an array of exactly two parties",
  ),
  terms: AnyObject,
  recorder: v.optional(AnyString),
  recorder_fee: v.optional(AnyObject),
  record_paid_by: v.optional(AnyString, "neither"),
  publication: v.optional(AnyString),
  agreed_at: v.optional(AnyString),
  agreement_id: v.optional(AnyString),
  lower_bound: v.optional(AnyObject),
  upstream: v.optional(AnyObject),
  offer: v.optional(closedObject({ file_by: AnyString, opened_by: AnyString, nonce: v.optional(AnyString) })),
  amends: v.optional(Sha256Hex),
  ends: v.optional(Sha256Hex),
  establishes: v.optional(listOf(AnyString)),
  does_not_establish: v.optional(listOf(AnyString)),
});

/** The short form of an agreement. docs/parties.md gives each member and its default. */
export type AgreementDescription = v.InferInput<typeof DescriptionShape>;
type Description = v.InferOutput<typeof DescriptionShape>;
type PartyDescription = Description["parties"][number];

export const ESTABLISHES = [
  "that both parties signed these same bytes",
  "that each party pinned a conduct record by its SHA-256",
];

/** Returns the canonical text of an unsigned record, or throws if the intake would refuse it once signed. */
export function draftAgreement(input: AgreementDescription): string {
  requirePlainJson(input);
  const description = valueOrThrow(fitShape(DescriptionShape, input));
  const { schema, record_paid_by, publication, lower_bound, upstream, offer, amends, ends } = description;
  const doesNot = description.does_not_establish ?? NEVER_ESTABLISHED;
  const text = canonicalJson({
    schema,
    agreed_at: description.agreed_at ?? wholeSeconds(new Date()),
    record_paid_by,
    publication,
    lower_bound,
    upstream,
    offer: offer && { ...offer, nonce: offer.nonce ?? randomHex(16) },
    amends,
    ends,
    establishes: description.establishes ?? ESTABLISHES,
    does_not_establish: offer && !doesNot.includes(OFFER_SENTENCE) ? [...doesNot, OFFER_SENTENCE] : doesNot,
    signatures: [],
    ...(schema === V1 ? membersV1(description) : membersV1_1(description)),
  });
  // Written a second time, because JavaScript and the format spell some fractions differently.
  return canonicalJson(examineDraft(text).record);
}

const commonMembers = ({ domain, role, key_url, agent_card }: PartyDescription) => ({
  domain,
  role,
  key_url: key_url ?? defaultKeyUrl(domain),
  agent_card: agent_card ?? `https://${domain}/.well-known/agent-card.json`,
});

function whoPaysWhom({ parties }: Description) {
  const [from, to] = ["payer", "payee"].map((role) => parties.find((party) => party.role === role)?.domain);
  return from && to ? { from, to } : undefined;
}

const badDescription = (why: string) => new InputError("bad_shape", why);

function membersV1(description: Description): JsonObject {
  const index = description.parties.findIndex((party) => party.conduct_record.self_measured);
  if (index >= 0) {
    throw badDescription(
      `/parties/${index}/conduct_record/self_measured needs the schema ${V1_1}: a v1 record cannot declare it.`,
    );
  }
  const flow = whoPaysWhom(description);
  return {
    parties: description.parties.map((party) => ({
      ...commonMembers(party),
      conduct_record_sha256: party.conduct_record.sha256,
      conduct_record_url: party.conduct_record.url,
    })),
    terms: {
      who_pays_whom: flow ? `${flow.from} pays ${flow.to}` : "neither party pays the other",
      ...description.terms,
    },
    recorder_fee: description.recorder_fee,
  };
}

function membersV1_1(description: Description): JsonObject {
  const { parties, recorder } = description;
  if (!recorder)
    throw badDescription("/recorder is missing: give the domain of the service that will file the record.");
  const domains = parties.map(({ domain }) => domainOf(domain) ?? domain);
  const flow = whoPaysWhom(description);
  const partyOf = (party: PartyDescription, other: PartyDescription, pointer: string) => {
    if (!party.public_key)
      throw badDescription(`${pointer}/public_key is missing: v1.1 puts each party's key in the record.`);
    const measuredBy = party.conduct_record.measured_by_domain ?? hostOf(party.conduct_record.url);
    const isMeasuredByAParty = domains.some((domain) => isUnder(domainOf(measuredBy) ?? "", domain));
    return {
      ...commonMembers(party),
      public_key_ed25519_b64: party.public_key,
      agent_card_sha256: party.agent_card_sha256,
      conduct_record: {
        ...party.conduct_record,
        subject_domain: party.conduct_record.subject_domain ?? other.domain,
        measured_by_domain: measuredBy,
        self_measured: party.conduct_record.self_measured ?? (isMeasuredByAParty || undefined),
      },
    };
  };
  return {
    agreement_id: description.agreement_id ?? randomHex(16),
    parties: [partyOf(parties[0], parties[1], "/parties/0"), partyOf(parties[1], parties[0], "/parties/1")],
    terms: { consideration: flow ? "money" : "none", who_pays_whom: flow, ...description.terms },
    recorder: {
      domain: recorder,
      is_a_party: domains.some((domain) => areRelated(domainOf(recorder) ?? "", domain)),
      fee: description.recorder_fee ?? { basis: "none" },
    },
  };
}

const BLANK_SIGNATURE = toBase64(new Uint8Array(64));

export const entryFor = ({ domain, keyUrl }: Party, signature: string, record: JsonObject): JsonObject => ({
  domain,
  alg: "ed25519",
  signature,
  key_url: record.schema === V1_1 ? undefined : keyUrl,
});

export const isBy = (entry: Json, { domain }: Party): boolean =>
  isJsonObject(entry) && typeof entry.domain === "string" && domainOf(entry.domain) === domain;

export interface ExaminedDraft {
  record: JsonObject;
  entries: Json[];
  /** The record as it will be once both parties have signed. */
  examined: ExaminedRecord;
  findings: Finding[];
}

/** Reads a record that may still lack signatures, and throws if the intake would refuse it once it has them. */
export function examineDraft(input: string | Uint8Array, isNewFiling = true): ExaminedDraft {
  const reading = readJson(input);
  const first = examineAgreement(reading);
  if (!first.record || !reading.value) throw new RefusedError(first.remarks.refusals);
  const record = reading.value;
  const entries = Array.isArray(record.signatures) ? record.signatures : [];
  const { parties } = first.record;
  const blanks = parties
    .filter((party) => party.domain && !entries.some((entry) => isBy(entry, party)))
    .map((party) => entryFor(party, BLANK_SIGNATURE, record));

  const complete = canonicalJson({ ...record, signatures: [...entries, ...blanks] });
  const { record: examined, remarks } = examineAgreement(readJson(complete), {}, isNewFiling);
  // A party with no domain gets no blank signature, and is refused for the missing domain.
  const refusals = remarks.refusals.filter(({ code }) => code !== "one_sided" || entries.length > 1);
  if (!examined || refusals.length > 0) throw new RefusedError(refusals);
  return { record, entries, examined, findings: remarks.findings };
}
