// Reads a walk: a measurer's record of what it saw when it visited an agent. Nothing here scores it.
import * as v from "valibot";
import { quoted } from "../base/display.js";
import { checkSignature, usableKey } from "../base/ed25519.js";
import { BASE64_64_BYTES, fromBase64, toUtf8 } from "../base/encoding.js";
import { memoize } from "../base/memoize.js";
import { sha256Hex } from "../base/platform.js";
import { AnyString, Base64Of32Bytes, maybe, oneOf, readShape, Time } from "../base/shape.js";
import { domainOf, hostOf, isUnder } from "../records/agreement/definitions.js";
import { timeInWords } from "../records/description.js";
import { type RecordFacts, wrapperIn } from "../records/format.js";

export const WALK_SCHEMA = "jidec-path-v1";
/** A walk's `purpose` is one of these, a colon, a space and the URL that was walked. */
export const CONDUCT_WALK = "a2a-conduct-walk-v1";
export const PARTY_WALK = "chirograph-party-walk-v1";

/** Our own A2A extension. Its `params` name a party's key, its conduct record, and the services that may walk it. */
export const EXTENSION_URI = "urn:chirograph:agreement:v1";

export const CONDUCT_URI = "https://gate.horizonshield.dev/ext/conduct/v1";
/** The specification has readers accept the second spelling too. */
export const CONDUCT_URIS = [CONDUCT_URI, "https://w3id.org/horizonshield/conduct/v1"];

const A_PERCENTAGE = "must be a number from 0 to 100";

/** The members in which an agent that declares conduct-v1 says who pays it. */
export const COMPENSATION = {
  paid_by: oneOf("buyer", "seller", "referral", "advertising", "subscription", "public", "other"),
  referral_fee: v.boolean("must be true or false"),
  listing_fee: v.boolean("must be true or false"),
  success_fee_pct: v.optional(
    v.pipe(v.number(A_PERCENTAGE), v.minValue(0, A_PERCENTAGE), v.maxValue(100, A_PERCENTAGE)),
  ),
  disclosure_url: v.optional(AnyString),
};

/** What each assertion that we know says, when it holds. */
export const ASSERTIONS = {
  card_bytes_stable: "the agent card was the same on two fetches",
  conduct_ext_declared: "the card declares conduct-v1",
  compensation_well_formed: "the card says who pays the agent, in the required form",
  measured_endpoint_answered: "the agent's endpoint answered",
  payment_required_as_declared: "the agent asked for payment only as its card declares",
  extension_echoed: "the answer named conduct-v1",
  metadata_echoed: "the answer repeated what the card declares",
  endpoint_bound: "the answer came from the URL that was called",
  agreement_key_served: "the agreement key was served on the agent's own domain",
};
export type AssertionName = keyof typeof ASSERTIONS;

export const WalkSignatureShape = v.object({
  signature_ed25519_b64: v.string(),
  public_key_ed25519_b64: v.string(),
});
export type WalkSignature = v.InferOutput<typeof WalkSignatureShape>;

/** What a measurer serves. The signature is over the UTF-8 of `record_canonical`, with no prefix. */
export const SignedWalkShape = v.object({ record_canonical: v.string(), ...WalkSignatureShape.entries });
export type SignedWalk = v.InferOutput<typeof SignedWalkShape>;

const AgreementKeyShape = v.object({
  url: v.string(),
  public_key_ed25519_b64: Base64Of32Bytes,
  first_seen: Time,
});
export type AgreementKey = v.InferOutput<typeof AgreementKeyShape>;

const Host = v.pipe(
  v.string(),
  v.transform((url) => domainOf(hostOf(url)) ?? ""),
  v.nonEmpty(),
);

const WalkShape = v.object({
  schema: v.literal(WALK_SCHEMA),
  purpose: v.pipe(v.string(), v.regex(new RegExp(`^(${CONDUCT_WALK}|${PARTY_WALK}):`))),
  walked_at: Time,
  base: Host,
  witness: v.object({ name: v.string(), key_url: maybe(v.string()) }),
  assertions: v.optional(v.array(v.object({ claim: v.string(), result: v.unknown() })), []),
  verdict: maybe(v.record(v.string(), v.unknown())),
  agreement_key: maybe(AgreementKeyShape),
});

export interface Walk {
  /** Of the record's own bytes, without any wrapper. */
  sha256: string;
  /** The host that was walked. */
  subject: string;
  /** `name` is only a label. The measurer's identity is `domain`, the host of its `key_url`. */
  measurer: { name: string; domain: string | null; key_url: string | null };
  walked_at: string;
  /** A result of null means that the assertion did not apply. */
  assertions: { name: string; result: boolean | null }[];
  /** Counted here from the assertions that applied, not taken from the record's verdict. */
  held: number;
  applied: number;
  /** False if the record's own verdict says something other than the count. */
  verdict_agrees: boolean;
  signature: "valid" | "invalid" | "absent";
  /** The key under which the signature holds. Anyone can make a key, so compare it with the measurer's own. */
  signed_by: string | null;
  agreement_key: AgreementKey | null;
  /** Whether the subject is the party's domain, or a host under it. Null if no party was given. */
  about_party: boolean | null;
  /** Whether the key that it saw on the party's domain is the party's. Null if there is nothing to compare. */
  same_key: boolean | null;
}

interface ReadWalkOptions {
  /** Not needed if the content is a wrapper that holds its signature. */
  signature?: WalkSignature;
  /** The party that the walk is presented as being about, and the key that it signs with. */
  party?: { domain: string; publicKey?: string };
}

/** Takes a walk's exact bytes, or a wrapper around them. Undefined for any other conduct record. */
export async function readWalk(
  content: string | Uint8Array,
  options: ReadWalkOptions = {},
): Promise<Walk | undefined> {
  const wrapper = wrapperIn(content);
  const record = wrapper?.record_canonical ?? content;
  const walk = readShape(WalkShape, record).value;
  if (!walk) return undefined;

  const bytes = typeof record === "string" ? toUtf8(record) : record;
  const { party, signature = v.is(WalkSignatureShape, wrapper) ? wrapper : undefined } = options;
  const signedBy = signature && (await holds(signature, bytes)) ? signature.public_key_ed25519_b64 : null;
  const assertions = walk.assertions.map(({ claim, result }) => ({
    name: claim.split(":", 1)[0] ?? "",
    result: result === null ? null : result === true,
  }));
  const verdict = verdictOf(assertions);
  const { base: subject, witness, agreement_key: key = null } = walk;
  const isComparable =
    party?.publicKey && key && subject === party.domain && isUnder(hostOf(key.url), subject);
  return {
    sha256: sha256Hex(bytes),
    subject,
    measurer: {
      name: witness.name,
      domain: domainOf(hostOf(witness.key_url ?? "")) ?? null,
      key_url: witness.key_url ?? null,
    },
    walked_at: walk.walked_at,
    assertions,
    held: verdict.n_pass,
    applied: verdict.n_total,
    verdict_agrees: Object.entries(verdict).every(
      ([name, value]) => (walk.verdict?.[name] ?? value) === value,
    ),
    signature: signedBy ? "valid" : signature ? "invalid" : "absent",
    signed_by: signedBy,
    agreement_key: key,
    about_party: party ? isUnder(subject, party.domain) : null,
    same_key: isComparable ? key.public_key_ed25519_b64 === party.publicKey : null,
  };
}

/** The format's own summary of a list of assertions. */
export function verdictOf(assertions: readonly { result: boolean | null }[]) {
  const n_pass = assertions.filter(({ result }) => result === true).length;
  const n_total = assertions.filter(({ result }) => result !== null).length;
  return { ok: n_pass === n_total, outcome: n_pass === n_total ? "PASS" : "FAIL", n_pass, n_total };
}

async function holds(
  { public_key_ed25519_b64, signature_ed25519_b64: sig }: WalkSignature,
  bytes: Uint8Array,
) {
  const key = BASE64_64_BYTES.test(sig) && usableKey(public_key_ed25519_b64);
  return key && checkSignature(key, bytes, fromBase64(sig));
}

const Presented = v.object({
  params: v.object({ conduct_record: v.object({ sha256: v.string(), ...WalkSignatureShape.entries }) }),
});
const CardShape = v.object({ capabilities: v.object({ extensions: v.array(maybe(Presented)) }) });

/** A pin does not cover a walk's signature, so a party puts that in its card, which is pinned too. */
function signatureIn(card: Uint8Array, sha256: string): WalkSignature | undefined {
  const extensions = readShape(CardShape, card).value?.capabilities.extensions ?? [];
  return extensions.map((each) => each?.params.conduct_record).find((each) => each?.sha256 === sha256);
}

/** The walks among the files that an agreement pins, each with the domain of the party that presented it. */
export async function pinnedWalks(
  { pins, publishers }: Pick<RecordFacts, "pins" | "publishers">,
  fileOf: (sha256: string) => Uint8Array | undefined,
): Promise<{ party: string; walk: Walk }[]> {
  const pinned = (what: string, by?: string) =>
    pins.find((pin) => pin.what === what && pin.by === by)?.sha256 ?? "";
  const walks = [];
  for (const party of publishers) {
    // Each party's entry pins its own card, and the conduct record about the other party.
    const sha256 = pinned("conduct_record", publishers.find((other) => other !== party)?.domain);
    const [record, card] = [fileOf(sha256), fileOf(pinned("agent_card", party.domain))];
    const walk = record && (await presentedWalk(party, sha256, record, card));
    if (walk) walks.push({ party: party.domain, walk: structuredClone(walk) });
  }
  return walks;
}

/** A party presents the same walk and card in all of a day's agreements. */
const presentedWalk = memoize(
  (party: RecordFacts["publishers"][number], sha256: string, record: Uint8Array, card?: Uint8Array) =>
    readWalk(record, { party, signature: card && signatureIn(card, sha256) }),
  {
    key: ({ domain, publicKey }, sha256, record, card) =>
      sha256Hex(JSON.stringify([domain, publicKey, sha256, sha256Hex(record), card && sha256Hex(card)])),
    max: 64,
  },
);

const MAX_LISTED = 12;

/**
 * A walk in whole sentences, in which a stranger's words are only ever quotations.
 * `isMeasurersKey` says whether `signed_by` is the measurer's own key, if the caller has found out.
 */
export function walkInWords(walk: Walk, { isMeasurersKey }: { isMeasurersKey?: boolean } = {}): string[] {
  const { measurer, subject, agreement_key: key } = walk;
  const who = measurer.domain ?? `someone who gives the name ${quoted(measurer.name)}`;
  const listed = (result: boolean) => {
    const names = walk.assertions.filter((each) => each.result === result).map(({ name }) => name);
    const words = names.slice(0, MAX_LISTED).map((name) => (isKnown(name) ? ASSERTIONS[name] : quoted(name)));
    return [...words, ...(names.length > MAX_LISTED ? [`${names.length - MAX_LISTED} more`] : [])].join("; ");
  };
  return [
    `The record says that ${who} walked ${subject} on ${timeInWords(walk.walked_at)}.`,
    walk.about_party === false && "It is not about this party.",
    walk.about_party === true && "It is about this party.",
    `${walk.held} of its ${walk.applied} assertions held${walk.held > 0 ? `: ${listed(true)}` : ""}.`,
    walk.held < walk.applied && `These did not hold: ${listed(false)}.`,
    !walk.verdict_agrees && "The record's own verdict does not agree with that count.",
    signatureInWords(walk, isMeasurersKey),
    key
      ? `The measurer has seen ${keyInWords(walk, key)} since ${timeInWords(key.first_seen)}.`
      : "It does not say which agreement key the agent served.",
  ].filter((sentence) => sentence !== false);
}

const isKnown = (name: string): name is AssertionName => Object.hasOwn(ASSERTIONS, name);

function keyInWords({ same_key }: Walk, { public_key_ed25519_b64: key }: AgreementKey): string {
  if (same_key === null) return `the agreement key ${key}`;
  return same_key ? "the key that this party signs with" : `another key than this party signs with, ${key},`;
}

function signatureInWords({ signature, signed_by }: Walk, isMeasurersKey: boolean | undefined): string {
  if (signature === "absent") return "No signature came with it, so anyone could have written it.";
  if (signature === "invalid") return "Its signature does not hold, so anyone could have written it.";
  if (isMeasurersKey) return "Its signature holds, under the measurer's own key.";
  return isMeasurersKey === false
    ? `Its signature holds under the key ${signed_by}, which is not the measurer's, so anyone could have written it.`
    : `Its signature holds under the key ${signed_by}. Whether that is the measurer's key was not checked.`;
}
