import { V1, V1_1 } from "../../core/records/agreement/canonical.js";
import { MAX_RECORD_BYTES } from "../../core/records/agreement/examine.js";
import { VALUE_LIMITS } from "../../core/records/agreement/rules/values.js";
import { MAX_EVENTS } from "../../core/records/receipt/shapes.js";
import { KEY_FETCH } from "../../net/key-fetcher.js";
import { PARKING } from "../store/parking.js";
import { DELIVERY, SUBSCRIPTIONS_PER_RECORD } from "../store/webhooks.js";
import { Failure } from "./failure.js";
import { FETCH_BUDGET } from "./fetch-budget.js";
import { KEY_CACHE } from "./key-cache.js";

const MIB = 1024 * 1024;

/** What a request holds besides its body: a socket, headers, promises. */
export const REQUEST_OVERHEAD_BYTES = 8 * 1024;
/** The room is apart from that for filing, so that those who wait cannot keep others from being admitted. */
export const BUNDLE_WAIT = { seconds: 10, bytes: 32 * MIB };
export const BODY = { bytes: 256 * 1024, seconds: 10 };
/** Of one file. An agreement pins at most five. */
export const MAX_PINNED_BYTES = MIB;
export const BULK = { lines: 1000, bytes: 8 * MIB, bytesInHand: 48 * MIB };
/** A page ends at whichever limit comes first. A request waits this long for the party's filings to be sealed. */
export const FEED = { entries: 500, bytes: 2 * MIB, waitSeconds: 3 };
/** On one agreement. Each party has its own allowance, so that neither can crowd out the other. */
export const STATEMENTS_PER_PARTY = 200;
export const tooLarge = (limit: number) =>
  new Failure(413, "too_large", `The body is over ${limit / 1024} KiB.`);
/** 24 MiB holds about 90 of the largest bodies, or two thousand ordinary ones. */
export const LOAD = {
  bytesArriving: 24 * MIB,
  largeBytesArriving: 40 * MIB,
  bytesInHand: 24 * MIB,
  additionBytesInHand: 16 * MIB,
  bytesAwaitingKeys: 12 * MIB,
  bytesLeaving: 64 * MIB,
  reads: 512,
  connections: 10_000,
  /** The longest that a request is held back while new connections are accepted. */
  acceptingMs: 250,
};

/** A body has room for the largest bundle, escaped as a JSON string. Each request builds a server, which takes memory too. */
export const MCP = {
  bodyBytes: 8 * MIB,
  bytesInHand: 32 * MIB,
  overheadBytes: 128 * 1024,
  batchAnswerBytes: 2 * MIB,
};

/** As stated at GET /agreement. */
export const statedLimits = (postsPerMinute: number): Record<string, number> => ({
  body_bytes: BODY.bytes,
  body_seconds: BODY.seconds,
  bulk_body_bytes: BULK.bytes,
  bulk_lines: BULK.lines,
  mcp_body_bytes: MCP.bodyBytes,
  record_bytes_v1: MAX_RECORD_BYTES[V1],
  record_bytes_v1_1: MAX_RECORD_BYTES[V1_1],
  record_depth: VALUE_LIMITS.depth - 1,
  record_values: VALUE_LIMITS.values,
  string_code_points: VALUE_LIMITS.codePoints,
  array_items: VALUE_LIMITS.items,
  receipt_events: MAX_EVENTS,
  statements_per_party: STATEMENTS_PER_PARTY,
  feed_page_entries: FEED.entries,
  pinned_file_bytes: MAX_PINNED_BYTES,
  subscriptions_per_record: SUBSCRIPTIONS_PER_RECORD,
  webhook_seconds: DELIVERY.seconds,
  webhook_days: DELIVERY.days,
  wait_seconds: BUNDLE_WAIT.seconds,
  posts_per_minute: postsPerMinute,
  key_document_bytes: KEY_FETCH.bytes,
  key_fetch_seconds: KEY_FETCH.seconds,
  key_fetches_at_once: KEY_CACHE.fetchesAtOnce,
  unproven_fetch_window_seconds: FETCH_BUDGET.seconds,
  unproven_fetches_per_client_and_host: FETCH_BUDGET.perClientAndHost,
  unproven_fetches_per_host: FETCH_BUDGET.perHost.most,
  unproven_fetches_reserved_per_host: FETCH_BUDGET.perHost.reserved,
  unproven_fetches_per_site: FETCH_BUDGET.perSite.most,
  unproven_fetches_reserved_per_site: FETCH_BUDGET.perSite.reserved,
  unproven_fetch_reserve_share: FETCH_BUDGET.perHost.share,
  parked_hours: PARKING.hours,
  parked_per_client: PARKING.perClient,
  parked_per_key_host: PARKING.perKeyHost.most,
  parked_reserved_per_key_host: PARKING.perKeyHost.reserved,
  parked_total: PARKING.total.most,
  parked_reserved_total: PARKING.total.reserved,
  parked_reserve_share: PARKING.total.share,
  bytes_arriving: LOAD.bytesArriving,
  bytes_in_hand: LOAD.bytesInHand,
  large_bytes_arriving: LOAD.largeBytesArriving,
  bulk_bytes_in_hand: BULK.bytesInHand,
  addition_bytes_in_hand: LOAD.additionBytesInHand,
  bytes_awaiting_bundles: BUNDLE_WAIT.bytes,
  bytes_leaving: LOAD.bytesLeaving,
  bytes_awaiting_keys: LOAD.bytesAwaitingKeys,
  bytes_charged_per_request: REQUEST_OVERHEAD_BYTES,
  reads_at_once: LOAD.reads,
  connections: LOAD.connections,
});
