// All that the rest of the product knows about a kind of record. Code outside this folder never asks which kind it holds.
import * as v from "valibot";
import type { SignatureCheck } from "../base/ed25519.js";
import type { InputError } from "../base/errors.js";
import type { JsonReading } from "../base/json.js";
import type { JsonObject } from "../base/json-value.js";
import { sha256Hex } from "../base/platform.js";
import { readShape, type Shaped } from "../base/shape.js";
import type { RefusalCode } from "./agreement/remarks.js";
import type { Report } from "./agreement/report.js";
import type { RecordDescription } from "./description.js";
import type { ReceiptReport } from "./receipt/verify.js";
import type { StatementReport } from "./statement/format.js";

export type Kind = "agreement" | "receipt" | "statement";
export type RecordReport = Report | ReceiptReport | StatementReport;

export interface RecordFormat<R extends RecordReport = RecordReport> {
  /** Its name in a filing note and in its routes, as in POST /agreement. */
  kind: Kind;
  /** Its name for people. */
  title: string;
  /** Whether its parties can choose to publish a record, or to keep it private. */
  hasPublication: boolean;
  /** Where a service shows a filed record: at its address, in the feeds of its parties, or in both places. */
  readBy: "address" | "address_or_feed" | "feed";
  /** The member that says what was agreed. */
  termsMember: string;
  recognises(value: JsonObject): boolean;
  /** Matches the text of a record that is too damaged to parse. */
  trace: RegExp;
  keyDocument: KeyDocumentFormat;
  /** Applies the rules that need no key. */
  read(reading: JsonReading, context: ReadContext): ReadRecord<R>;
  /** Undefined if the text is too damaged to show. */
  describe(reading: JsonReading): RecordDescription | undefined;
  /** What even a record that passes does not show. */
  limits: { title: string; items: readonly string[] };
}

/** How to get the keys that are served at a publisher's key URL. */
export interface KeyDocumentFormat {
  /** The kind of record that the keys are for. Two formats with the same one share their keys. */
  kind: Kind;
  wellKnownPath: string;
  redirects: number;
  read(bytes: Uint8Array): Shaped<PublishedKey[]>;
}

export interface ReadContext {
  /** RFC 3339. The time by which the record's own dates are judged; with none, they are not. */
  filedAt?: string;
  /** RFC 3339. The time at which a state that can expire is wanted; the present by default. */
  now?: string;
  recorderDomain?: string;
  /** Adds the rules that only a new filing must meet. */
  isNewFiling?: boolean;
  /** Reasons that only a service knows, such as a slot that is taken. They go into the report as refusals. */
  refusedFor?: { code: RefusalCode; why: string }[];
}

export interface ReadRecord<R extends RecordReport = RecordReport> {
  /** Undefined if the text is too damaged to have an address. */
  facts: RecordFacts | undefined;
  /** The error that says why there are no facts. */
  refusalToRead(): InputError;
  /** A pure function of the record and the keys. */
  judge(keys: Keyring | undefined, options?: JudgeOptions): Promise<Judgement<R>>;
}

export interface JudgeOptions {
  check?: SignatureCheck;
  /** The height of a block that the caller has confirmed the record is in. */
  anchoredBlock?: number;
  /** Whether the caller has looked up the block of `facts.lowerBound`, and reports on it itself. */
  isLowerBoundChecked?: boolean;
}

/** Who may read a filed record. */
export type Visibility = "public" | "unlisted" | "private";

/** What follows from the record alone. Hashes are in hex. */
export interface RecordFacts {
  kind: Kind;
  /** The SHA-256 of the canonical form. */
  address: string;
  /** Two records with the same identity are filed once. */
  identity: string;
  /** The canonical form. */
  record: Uint8Array;
  visibility: Visibility;
  publishers: Publisher[];
  pins: Pin[];
  /** A record is refused with the code of the first of these whose slot another filing holds. */
  claims: Claim[];
  /** RFC 3339. The record stands only if it was filed by this time. */
  fileBy?: string;
  /** The domain of the only service that may file the record. */
  recorder?: string;
  /** The agreement whose place this record takes, by its identity. With `ends`, the deal is closed. */
  replaces?: { identity: string; ends: boolean };
  /**
   * For one party's word about an agreement on file: that agreement's identity, and the addresses of the party's own
   * last word about it and of the other party's last that it had read.
   */
  about?: { agreement: string; previous: string | null; seen: string | null };
  /** A block whose hash the record holds, so that it cannot have been signed before it. */
  lowerBound?: { height: number; hash: string };
  /** For a record that grows: one version extends another of its series if its history starts with the other's. */
  version?: { series: string; history: string };
}

/** A place that at most one filing ever holds, even if that filing is later erased. */
export interface Claim {
  /** A hash, so that keeping it keeps nothing of the record. */
  slot: string;
  code: "already_replaced" | "agreement_id_used" | "broken_chain";
}

/** Services store slots for good, so the way in which they are worked out never changes. */
export const slotOf = (...parts: string[]): string =>
  sha256Hex(JSON.stringify(["chirograph-slot-v1", ...parts]));

/** A party that signs the record, and where it publishes its keys. */
export interface Publisher {
  domain: string;
  keyUrl: string;
  isOnDomain: boolean;
  /** Base64. The key that the record itself says the party signs with, in a format that says so. */
  publicKey?: string;
}

/** A file that the record names by its hash. */
export interface Pin {
  sha256: string;
  what: "conduct_record" | "agent_card" | "terms";
  /** The domain of the party whose part of the record pins it. */
  by: string;
}

export interface PublishedKey {
  /** Its name, in a format whose publishers have several keys. */
  kid?: string;
  /** Base64. */
  publicKey: string;
  /** The chain of handovers that ends at this key, unchecked. */
  succession?: unknown;
}

/** The keys at each key URL, whether they were fetched, read from a filing note or given by an auditor. */
export type Keyring = ReadonlyMap<string, readonly PublishedKey[]>;

export interface Reason {
  code: string;
  why: string;
}

/** Plain data, so that it can pass between threads. */
export interface Judgement<R extends RecordReport = RecordReport> {
  /** `accepted`: the rules hold, and so does every signature, under keys from the publishers' own domains. */
  verdict: "accepted" | "refused" | "incomplete";
  report: R;
  refusals: Reason[];
  findings: Reason[];
  signaturesHold: boolean;
  /** The keys that the verdict rests on, for the filing note. */
  keysUsed: (PublishedKey & { url: string })[];
  /** Of a record that has a lifecycle. */
  state?: string;
}

/** The domains under which a filing is listed. Only a public record has any. */
export const listedParties = ({
  visibility,
  publishers,
}: Pick<RecordFacts, "visibility" | "publishers">): string[] =>
  visibility === "public" ? publishers.map(({ domain }) => domain) : [];

export const sentencesOf = (reasons: readonly Reason[]): string[] =>
  reasons.map(({ code, why }) => `${code}: ${why}`);

/**
 * The version of the rules. Reports give it as `verifier_version`, and filing notes as `rules`.
 * Raise it whenever a verdict could change. docs/record-format.md says which changes are allowed.
 */
export const VERIFIER_VERSION = "0.3.0";

const EARLIER_VERSIONS = ["0.1.0", "0.2.0"];

/** False for the rules of a later release, which may allow what ours refuse. */
export const knowsRules = (version: string): boolean =>
  [...EARLIER_VERSIONS, VERIFIER_VERSION].includes(version);

interface AnyReport {
  verdict: string;
  refusals?: Reason[];
  findings?: Reason[];
  step?: string;
  why?: string;
}

export const refusalsIn = ({ refusals, step, why = "" }: AnyReport): Reason[] =>
  refusals ?? (step ? [{ code: step, why }] : []);

export const findingsIn = ({ findings = [] }: AnyReport): Reason[] => findings;

export const passes = ({ verdict }: AnyReport): boolean => verdict === "accepted" || verdict === "valid";

// The files that a record names by their hashes.

export const PIN_NAMES: Record<Pin["what"], string> = {
  conduct_record: "conduct record",
  agent_card: "agent card",
  terms: "terms document",
};

const Wrapped = v.looseObject({ record_canonical: v.string() });
const WrapperShape = v.union([
  Wrapped,
  v.pipe(
    v.object({ record: Wrapped }),
    v.transform(({ record }) => record),
  ),
]);

/** Many conduct URLs serve JSON that holds the pinned bytes as text. Undefined for any other file. */
export const wrapperIn = (content: string | Uint8Array) => readShape(WrapperShape, content).value;

export const wrappedTextOf = (content: string | Uint8Array): string | undefined =>
  wrapperIn(content)?.record_canonical;
