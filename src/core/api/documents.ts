// What the routes answer. They are typed by these shapes, the client reads with them, and OpenAPI is made from them.

import * as v from "valibot";
import { AnyString, Count, described, listOf, openObject, Sha256Hex, Time } from "../base/shape.js";
import { NETWORKS } from "../ots/block-header.js";
import { BundleShape } from "../records/bundle.js";
import { KINDS } from "../records/kinds.js";
import { FINDINGS, REFUSALS } from "./codes.js";

const Texts = v.array(v.string());

/** Any text, since a later release may add codes. Its description lists those of this release. */
const codeFrom = (meanings: Record<string, string>) =>
  described(
    v.string(),
    Object.entries(meanings)
      .map(([code, meaning]) => `- \`${code}\`: ${meaning}`)
      .join("\n"),
  );
const remark = (meanings: Record<string, string>) => ({
  code: codeFrom(meanings),
  pointer: v.string(),
  why: v.string(),
});

export const AgreementReportShape = v.object({
  schema: v.literal("a2a-agreement-verify-v0"),
  verifier_version: v.string(),
  record_schema: v.nullable(v.string()),
  draft: v.nullable(v.string()),
  verdict: v.picklist(["accepted", "refused", "incomplete"]),
  refusals: described(
    v.array(v.object({ ...remark(REFUSALS), in_draft: v.boolean() })),
    "Each with its code, a JSON pointer and what to change.",
  ),
  findings: described(v.array(v.object(remark(FINDINGS))), "Worth knowing; never part of the verdict."),
  signatures: v.optional(
    v.array(
      v.object({ domain: v.nullable(v.string()), key_url: v.nullable(v.string()), result: v.string() }),
    ),
  ),
  signatures_checked: v.boolean(),
  key_urls_checked: v.boolean(),
  canonical_sha256: v.nullable(Sha256Hex),
  signing_sha256: v.nullable(Sha256Hex),
  input_sha256: Sha256Hex,
  input_is_canonical: v.nullable(v.boolean()),
  establishes: Texts,
  does_not_establish: Texts,
});

export const ReceiptReportShape = v.object({
  schema: v.literal("chirograph-receipt-verify-v1"),
  verifier_version: v.string(),
  verdict: v.picklist(["valid", "invalid", "incomplete"]),
  state: v.optional(v.string()),
  step: described(v.optional(v.string()), "The first step that fails."),
  why: v.optional(v.string()),
  pointer: v.optional(v.string()),
  steps: described(v.record(v.string(), v.string()), "passed, failed or not_checked, for each step."),
  receipt_id: v.nullable(v.string()),
  issuer_origin: v.nullable(v.string()),
  canonical_sha256: v.nullable(Sha256Hex),
  boundary: v.string(),
  caveats: Texts,
});

export const StatementReportShape = v.object({
  schema: v.literal("chirograph-statement-verify-v1"),
  ...v.pick(AgreementReportShape, [
    "verifier_version",
    "verdict",
    "refusals",
    "findings",
    "signatures_checked",
    "key_urls_checked",
    "canonical_sha256",
    "does_not_establish",
  ]).entries,
});

const AnyReport = v.union([AgreementReportShape, ReceiptReportShape, StatementReportShape]);

/** A later release may add statuses, so any other text fits too. */
type RecordStatus =
  "pending_anchor" | "anchored" | "waiting_for_key" | "expired" | "refused" | "duplicate" | (string & {});
const Status: v.GenericSchema<RecordStatus> = v.string();

export const StatusShape = v.object({
  canonical_sha256: described(Sha256Hex, "The record's address: the SHA-256 of its canonical bytes."),
  kind: v.picklist(KINDS),
  url: v.string(),
  status: described(
    Status,
    "pending_anchor, then anchored. If parked: waiting_for_key, which may end as expired, refused or duplicate.",
  ),
  dedup: described(
    v.optional(v.boolean()),
    "True if a POST found the agreement on file; this is then the first filing.",
  ),
  filed_at: v.optional(Time),
  report: described(v.optional(AnyReport), "Left out of a GET of a private record."),
  record_canonical: described(
    v.optional(v.string()),
    "The bytes that the proof covers. Left out of a GET of a private record.",
  ),
  log: described(
    v.nullish(v.object({ index: Count, size: Count })),
    "Null until sealed. The size is that of the record's own batch.",
  ),
  calendars: described(
    v.optional(v.array(v.object({ url: v.string(), state: v.string() }))),
    "Those that have answered: pending, unchecked, anchored, lost, withdrawn or abandoned.",
  ),
  bitcoin: described(
    v.nullish(v.object({ network: v.picklist(NETWORKS), height: Count, hash: Sha256Hex, time: Time })),
    "The lowest block whose header matches. regtest is a simulated chain.",
  ),
  links: v.optional(v.object({ record: v.string(), ots: v.string(), bundle: v.string() })),
  pinned: described(
    v.optional(v.array(v.object({ sha256: Sha256Hex, what: v.string(), held: v.boolean() }))),
    "The files that the record pins, and whether each was sent for it. Each is a conduct_record, an agent_card or a receipt's terms. Left out of a GET of a private record.",
  ),
  bundle: described(
    v.optional(BundleShape),
    "In the answer to a POST with Prefer: wait=N, if the record was sealed in time.",
  ),
  state: described(v.optional(v.string()), "Receipts: the effective state of this version, now."),
  superseded_by: described(
    v.optional(v.array(Sha256Hex)),
    "Receipts: filed versions that extend this one, longest first.",
  ),
  conflicts_with: described(
    v.optional(v.array(Sha256Hex)),
    "Receipts: filed versions that contradict this one.",
  ),
  parked_at: v.optional(Time),
  next_try_at: v.optional(Time),
  expires_at: v.optional(Time),
  ended_at: v.optional(Time),
  codes: described(v.optional(Texts), "Parked records: why it waits, or why it ended."),
  duplicate_of: v.optional(Sha256Hex),
});
export type StatusDocument = v.InferOutput<typeof StatusShape>;

export const ErrorShape = v.object({
  error: described(v.string(), "A stable code."),
  why: described(v.string(), "A sentence for people."),
  status: described(v.optional(v.string()), "refused; or waiting_for_key, if the record was parked."),
  codes: described(v.optional(Texts), "With refused: the code of each reason in the report."),
  report: v.optional(AnyReport),
  key_url: v.optional(v.string()),
  canonical_sha256: v.optional(Sha256Hex),
  url: v.optional(v.string()),
  erased_at: v.optional(Time),
  reason: described(v.optional(v.string()), "The operator's reason for an erasure."),
  service_url: described(v.optional(v.string()), "With bad_signature: the URL that a signature must be for."),
  service_time: described(v.optional(Time), "With bad_signature: the service's clock."),
});
export type ErrorDocument = v.InferOutput<typeof ErrorShape>;

export const BulkLineShape = v.object({
  ...v.partial(ErrorShape).entries,
  http_status: described(v.number(), "The status that the route for one record would have answered with."),
  canonical_sha256: described(v.nullable(Sha256Hex), "Null if the line has no address, or was not read."),
  status: described(
    v.nullable(Status),
    "The record's status, or refused. Null if it was neither judged nor stored.",
  ),
  dedup: v.optional(v.boolean()),
  retry_after: described(v.optional(v.number()), "In seconds, where that route would have sent Retry-After."),
});
export type BulkLine = v.InferOutput<typeof BulkLineShape>;

export const ListingShape = v.object({
  agreements: v.array(
    v.object({
      canonical_sha256: Sha256Hex,
      url: v.string(),
      status: Status,
      filed_at: Time,
      parties: Texts,
    }),
  ),
  next: described(v.nullable(v.string()), "The cursor of the next page."),
});
export type Listing = v.InferOutput<typeof ListingShape>;

const FeedEntryShape = v.object({
  filed_at: described(
    Time,
    "The only member, unless the filing's key is the asking key or leads to it by handovers that each old key signed.",
  ),
  kind: v.optional(v.picklist(KINDS)),
  canonical_sha256: v.optional(Sha256Hex),
  record_canonical: v.optional(v.string()),
  bundle: described(v.optional(BundleShape), "With bundles=1. It holds the record's pinned files."),
});
export type FeedEntry = v.InferOutput<typeof FeedEntryShape>;

export const FeedPageShape = v.object({
  filings: described(
    v.array(FeedEntryShape),
    "In the log's order. After a restore of the log, entries can come again.",
  ),
  recorder: described(
    v.optional(v.string()),
    "The service's domain, if it has one. The page says nothing of offers that name another recorder.",
  ),
  cursor: described(v.string(), "Where to go on from, at once or on another day."),
  complete_until: described(
    v.optional(Time),
    "On the last page only. Each offer of this party whose file_by is earlier has been listed, or will never be filed.",
  ),
});
export type FeedPage = v.InferOutput<typeof FeedPageShape>;

export const ErasureListShape = v.object({
  erasures: described(
    v.array(v.object({ index: Count, kind: v.string(), erased_at: Time, reason: v.string() })),
    "By log index. A record's address is left out, since an unlisted record's is a secret.",
  ),
  next: described(v.nullable(v.string()), "The cursor of the next page."),
});
export type ErasureList = v.InferOutput<typeof ErasureListShape>;

export const ServiceShape = v.object({
  service: v.literal("chirograph"),
  verifier_version: v.string(),
  domain: described(
    v.optional(v.string()),
    "The name by which an agent card asks this service for walks, if it has one.",
  ),
  schemas: Texts,
  receipt_versions: Texts,
  log_key: described(v.string(), "The log's signed-note verifier key. Keep a copy."),
  network: v.picklist(NETWORKS),
  calendars: Texts,
  batch_seconds: v.number(),
  token_required: described(
    v.optional(v.boolean()),
    "True if filing needs a bearer token. Reading never does.",
  ),
  limits: v.record(v.string(), v.number()),
});
export type ServiceDocument = v.InferOutput<typeof ServiceShape>;

export const HealthShape = v.object({
  status: v.literal("ok"),
  redis: v.optional(v.picklist(["up", "down"])),
  degraded: described(v.optional(v.string()), "What does not work, though records are still filed."),
});
export type HealthDocument = v.InferOutput<typeof HealthShape>;

export const EnvelopeShape = v.object({ record_canonical: described(v.string(), "The record's text.") });

const Unconfirmed = described(v.optional(v.string()), "Says why the request is not confirmed.");

export const PinnedFileShape = v.object({
  sha256: Sha256Hex,
  held: described(
    v.nullable(v.boolean()),
    "True; or null for a private record, unless Chirograph-Holder was sent.",
  ),
  why: Unconfirmed,
});
export type PinnedFileDocument = v.InferOutput<typeof PinnedFileShape>;

export const SubscriptionRequestShape = v.object({
  url: described(v.string(), "An https URL on the domain of one of the record's parties."),
});

export const SubscriptionShape = v.object({
  url: v.string(),
  secret: described(
    v.string(),
    "The Standard Webhooks secret that signs each delivery. It is shown only here.",
  ),
  confirmed: described(v.boolean(), "False for a private record, unless Chirograph-Holder was sent."),
  why: Unconfirmed,
});
export type SubscriptionDocument = v.InferOutput<typeof SubscriptionShape>;

export const WebhookEventShape = v.object({
  type: described(
    v.string(),
    "agreement.anchored, receipt.anchored, receipt.superseded or receipt.contradicted.",
  ),
  timestamp: Time,
  data: described(
    v.object({ canonical_sha256: Sha256Hex, url: v.string() }),
    "The record that was subscribed to.",
  ),
});
export type WebhookEvent = v.InferOutput<typeof WebhookEventShape>;

/** What `/log/keys` serves. It is only the operator's claim, so no verifier takes a key from it. */
export const KeyListShape = openObject({
  /** The current one. Each key's text starts with the origin that it signed for. */
  origin: AnyString,
  /** Oldest first. */
  keys: listOf(
    openObject({
      key: AnyString,
      /** The sizes of the first and last checkpoints that it signed. Null if it signed none. */
      first_size: v.nullable(Count),
      last_size: v.nullable(Count),
      current: v.boolean(),
      /** Null for the log's first key. */
      started_at: v.nullable(AnyString),
    }),
  ),
});

export type KeyList = v.InferOutput<typeof KeyListShape>;
