// A record as typed values, for a program that must decide whether to sign it.
import * as v from "valibot";
import { concatBytes, toUtf8 } from "../../base/encoding.js";
import { sha256Hex } from "../../base/platform.js";
import { Sha256Hex } from "../../base/shape.js";
import { canonicalJson, differencesBetween, V1, V1_1 } from "./canonical.js";
import { domainOf } from "./definitions.js";
import { ESTABLISHES, examineDraft, isBy } from "./draft.js";
import { type AddedMembers, OFFER_SENTENCE } from "./offer.js";
import type { Finding } from "./remarks.js";
import { NEVER_ESTABLISHED } from "./report.js";

// These shapes only pick out the members that the format defines. The rules have already checked them.
const Text = v.string();
const Domain = v.pipe(
  Text,
  v.transform((text) => domainOf(text) ?? text),
);
const AnyValue = v.optional(v.unknown());
/** For a member whose type the rules leave open: a value of another type goes to `unknown_members`. */
const ifItIs = <S extends v.GenericSchema>(shape: S) => v.fallback(v.nullish(shape), undefined);
const Role = v.picklist(["payer", "payee", "peer"]);

const Fee = v.object({
  basis: Text,
  amount: v.nullish(v.union([v.number(), Text])),
  amount_minor_units: v.nullish(v.union([v.number(), Text])),
  minor_unit_scale: ifItIs(v.number()),
  currency: ifItIs(Text),
});

const PARTY = { domain: Domain, role: Role, key_url: Text, agent_card: Text };

const RECORD = {
  agreed_at: Text,
  record_paid_by: Domain,
  publication: ifItIs(Text),
  lower_bound: v.nullish(v.object({ kind: Text, height: v.number(), hash: Text })),
  upstream: v.nullish(v.object({ protocol: Text, reference: Text })),
  establishes: v.array(Text),
  does_not_establish: v.array(Text),
};

const TERMS = { what: Text, disclosure_url: Text, disclosure_sha256: ifItIs(Sha256Hex) };

const PartyV1 = v.object({ ...PARTY, conduct_record_sha256: Text, conduct_record_url: Text });

const RecordV1 = v.object({
  ...RECORD,
  schema: v.literal(V1),
  parties: v.tuple([PartyV1, PartyV1]),
  terms: v.object({
    ...TERMS,
    who_pays_whom: v.unknown(),
    currency: Text,
    amount: AnyValue,
    fee_basis: AnyValue,
  }),
  recorder_fee: v.nullish(Fee),
});

const PartyV1_1 = v.object({
  ...PARTY,
  public_key_ed25519_b64: Text,
  agent_card_sha256: Text,
  conduct_record: v.object({
    url: Text,
    sha256: Text,
    subject_domain: Domain,
    measured_by_domain: Domain,
    self_measured: v.nullish(v.boolean()),
  }),
});

const RecordV1_1 = v.object({
  ...RECORD,
  schema: v.literal(V1_1),
  agreement_id: Text,
  parties: v.tuple([PartyV1_1, PartyV1_1]),
  terms: v.object({
    ...TERMS,
    consideration: v.picklist(["money", "none"]),
    who_pays_whom: v.nullish(v.object({ from: Domain, to: Domain })),
    currency: v.nullish(Text),
    amount_minor_units: v.nullish(v.number()),
    minor_unit_scale: ifItIs(v.number()),
    fee_basis: AnyValue,
  }),
  recorder: v.object({ domain: Domain, is_a_party: v.boolean(), fee: Fee }),
});

const AnyRecord = v.variant("schema", [RecordV1, RecordV1_1]);

export type Role = v.InferOutput<typeof Role>;

/** A member that the format does not define. It is signed like any other. */
export interface UnknownMember {
  pointer: string;
  value: unknown;
}

interface Reading extends Pick<AddedMembers, "offer" | "amends" | "ends"> {
  /** Every member that is missing from the typed ones, at any depth, and every disclaimer that is not a standard one. */
  unknown_members: UnknownMember[];
  /** The parties that `signatures` has an entry for. Whether those signatures hold was not checked. */
  signature_entries: string[];
  /** Identifies the agreement, whoever has signed it so far. */
  signing_sha256: string;
  /** Names the agreement in a payment, without revealing its address. */
  payment_reference: string;
  findings: Finding[];
}

export type DraftV1 = v.InferOutput<typeof RecordV1> & Reading;
export type DraftV1_1 = v.InferOutput<typeof RecordV1_1> & Reading;
/** Tell the two apart by `schema`. Domains are in lower case, with no trailing dot. */
export type Draft = DraftV1 | DraftV1_1;

/**
 * Reads a record with any number of signatures. Throws if the intake would refuse it once it has both.
 * `isFiled` leaves out the rules that only a new filing must meet.
 */
export function readDraft(input: string | Uint8Array, { isFiled = false } = {}): Draft {
  const { record, entries, examined, findings } = examineDraft(input, !isFiled);
  const { offer, amends, ends } = examined;
  // Safe here: the rules have refused repeated names and numbers that JSON.parse would round.
  const signed = JSON.parse(canonicalJson({ ...record, signatures: undefined }));
  const added = { ...(offer && { offer }), ...(amends && { amends }), ...(ends && { ends }) };
  const known = { ...v.parse(AnyRecord, signed), ...added };
  const disclaimers = offer ? [...NEVER_ESTABLISHED, OFFER_SENTENCE] : NEVER_ESTABLISHED;
  return {
    ...known,
    unknown_members: [
      ...differencesBetween(JSON.parse(JSON.stringify(known)), signed)
        .filter(({ expected }) => expected === undefined)
        .map(({ pointer, found }) => ({ pointer, value: found })),
      ...otherSentences("establishes", known.establishes, ESTABLISHES),
      ...otherSentences("does_not_establish", known.does_not_establish, disclaimers),
    ],
    signature_entries: examined.parties
      .filter((party) => entries.some((entry) => isBy(entry, party)))
      .flatMap(({ domain }) => domain ?? []),
    signing_sha256: examined.signingSha256,
    payment_reference: sha256Hex(concatBytes(toUtf8("chirograph-payment-v1\n"), examined.signedBytes)),
    findings,
  };
}

/** A sentence in either list is signed, and can be a clause like any other. */
const otherSentences = (name: string, sentences: string[], standard: string[]): UnknownMember[] =>
  sentences.flatMap((value, index) =>
    standard.includes(value) ? [] : { pointer: `/${name}/${index}`, value },
  );
