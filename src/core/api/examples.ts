// An example of each of the smaller documents, for the API reference. The hashes are made up.
import type * as v from "valibot";
import type { SCHEMAS, SchemaName } from "./operations.js";

const ADDRESS = "5d1f".repeat(16);
const FILE = "a93c".repeat(16);
const URL = `https://records.example/agreement/${ADDRESS}`;
const TIME = "2026-10-01T09:30:02.417Z";
const HOOK = "https://buyer.example/hooks/chirograph";
const record = { canonical_sha256: ADDRESS, url: URL };

export const EXAMPLES: { [Name in SchemaName]?: v.InferInput<(typeof SCHEMAS)[Name]> } = {
  Status: {
    ...record,
    kind: "agreement",
    status: "pending_anchor",
    filed_at: TIME,
    log: { index: 41, size: 44 },
    calendars: [{ url: "https://calendar.example", state: "pending" }],
    bitcoin: null,
    links: { record: `${URL}.json`, ots: `${URL}.json.ots`, bundle: `${URL}.bundle.json` },
  },
  Error: { error: "rate_limited", why: "The limit is 600 requests a minute." },
  Listing: {
    agreements: [
      { ...record, status: "anchored", filed_at: TIME, parties: ["buyer.example", "seller.example"] },
    ],
    next: null,
  },
  BulkLine: { http_status: 201, canonical_sha256: ADDRESS, status: "pending_anchor" },
  PinnedFile: { sha256: FILE, held: true },
  SubscriptionRequest: { url: HOOK },
  Subscription: { url: HOOK, secret: "whsec_QW4gZXhhbXBsZSwgYW5kIG5vdCBhIHJlYWwgb25lLiE=", confirmed: true },
  WebhookEvent: { type: "agreement.anchored", timestamp: TIME, data: record },
  Erasures: {
    erasures: [{ index: 17, kind: "agreement", erased_at: TIME, reason: "Court order 4 O 112/26" }],
    next: null,
  },
};
