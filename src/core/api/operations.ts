// Every route, as data. OpenAPI and the reference page are both made from this list.

import { SignedWalkShape } from "../conduct/walk.js";
import type { Kind } from "../records/format.js";
import { formatOf } from "../records/kinds.js";
import * as documents from "./documents.js";
import { FORMATS } from "./json-schemas.js";

export const SCHEMAS = {
  Status: documents.StatusShape,
  Error: documents.ErrorShape,
  AgreementReport: documents.AgreementReportShape,
  ReceiptReport: documents.ReceiptReportShape,
  BulkLine: documents.BulkLineShape,
  Listing: documents.ListingShape,
  FeedPage: documents.FeedPageShape,
  Service: documents.ServiceShape,
  Erasures: documents.ErasureListShape,
  LogKeys: documents.KeyListShape,
  Health: documents.HealthShape,
  Envelope: documents.EnvelopeShape,
  PinnedFile: documents.PinnedFileShape,
  SubscriptionRequest: documents.SubscriptionRequestShape,
  Subscription: documents.SubscriptionShape,
  WebhookEvent: documents.WebhookEventShape,
  Bundle: FORMATS.bundle,
  AgreementV1: FORMATS["agreement-v1"],
  AgreementV1_1: FORMATS["agreement-v1.1"],
  Receipt: FORMATS["symbolon-receipt"],
  Statement: FORMATS.statement,
  Walk: SignedWalkShape,
  MeasurerKey: FORMATS["agreement-key"],
};
export type SchemaName = keyof typeof SCHEMAS;

export interface Answer {
  means: string;
  /** JSON that fits any one of these. */
  json?: SchemaName[];
  /** Or this media type. */
  type?: string;
  headers?: string[];
}

export interface Operation {
  id: string;
  method: "get" | "post" | "put";
  path: string;
  summary: string;
  /** Those of PARAMETERS that are not in the path. */
  parameters?: string[];
  /** A bearer token may be sent, and some services require one. */
  takesToken?: boolean;
  /** JSON that fits any one of these. */
  body?: SchemaName[];
  /** Or this media type. */
  bodyType?: string;
  answers: Record<number, Answer>;
}

export const PARAMETERS: Record<string, { in: "path" | "query" | "header"; means: string }> = {
  sha: { in: "path", means: "The record's address, in hex of either case." },
  sha256: { in: "path", means: "The SHA-256 of a file that the record pins, in hex of either case." },
  tile: { in: "path", means: "A C2SP tile path, such as 0/x001/234.p/56 or entries/000." },
  name: { in: "path", means: "A file of schema/, such as bundle.schema.json." },
  party: { in: "path", means: "The party's domain." },
  walk: { in: "path", means: "The SHA-256 of a walk's record_canonical, in hex of either case." },
  domain: { in: "query", means: "Only records with this party." },
  cursor: { in: "query", means: "Where to go on from, as the page before gave it." },
  bundles: { in: "query", means: "With 1, each entry has its bundle, and pages are shorter." },
  "Signature-Input": {
    in: "header",
    means:
      "RFC 9421. It covers @method and @target-uri, and has created, expires (at most 300 seconds later) and keyid, which is the party's key_url.",
  },
  Signature: { in: "header", means: "RFC 9421. Ed25519, by the key that the party serves at that URL now." },
  pinned: {
    in: "query",
    means: "With 1, the bundle also holds the pinned files that were sent for the record.",
  },
  Prefer: {
    in: "header",
    means:
      "With wait=N, the answer is held for up to N seconds (at most 10) until the record is sealed, and then has its bundle.",
  },
  "Chirograph-Holder": {
    in: "header",
    means:
      "For a private record: its signing_sha256. Without it, the answer does not say whether the request was accepted.",
  },
};

export const parametersOf = ({ path, parameters = [] }: Operation): string[] => [
  ...[...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => name ?? ""),
  ...parameters,
];

type Route = Omit<Operation, "id" | "method" | "path">;

const get = (id: string, path: string, route: Route): Operation => ({ id, method: "get", path, ...route });
const post = (id: string, path: string, route: Route): Operation => ({ id, method: "post", path, ...route });
const put = (id: string, path: string, route: Route): Operation => ({ id, method: "put", path, ...route });

const json = (schema: SchemaName, means: string, ...headers: string[]): Answer => ({
  means,
  json: [schema],
  headers,
});
const error = (means: string, ...headers: string[]) => json("Error", means, ...headers);

const UNAVAILABLE = {
  503: error("unavailable: the database is down, or the service is overloaded.", "Retry-After"),
};
const PRIVATE = { 403: error("private: its parties did not publish it.") };
const UNAUTHORIZED = {
  401: error(
    "unauthorized: the service requires a bearer token, or the one sent is not valid.",
    "WWW-Authenticate",
  ),
};
const ERASED = {
  410: error("erased: the operator removed the record. The answer has the date and the reason."),
};
const RECORD_ERRORS = { 404: error("not_found."), ...ERASED, ...UNAVAILABLE };
const BODY_ERRORS = {
  408: error("slow_body: the body did not arrive in time."),
  413: error("too_large: the body is over 256 KiB."),
  429: error("rate_limited.", "Retry-After"),
};
const NDJSON = "application/x-ndjson";
const OCTETS = "application/octet-stream";

function operationsOn(kind: Kind, name: string, record: SchemaName[]): Operation[] {
  const { hasPublication } = formatOf(kind);
  const mayBePrivate: Operation["answers"] = hasPublication ? PRIVATE : {};
  const holderProof = hasPublication ? ["Chirograph-Holder"] : [];
  const bundleAnswers = {
    200: json("Bundle", "The bundle, as it stands now."),
    ...RECORD_ERRORS,
    404: error("not_found; or not_sealed_yet, with Retry-After."),
  };
  return [
    post(`file${name}`, `/${kind}`, {
      summary: `File a signed ${kind}. Sending it twice is safe.`,
      parameters: ["Prefer"],
      takesToken: true,
      body: [...record, "Envelope"],
      answers: {
        200: json("Status", "Already on file: the first filing, with dedup true.", "Location"),
        201: json("Status", "Filed, and on disk.", "Location"),
        400: error("bad_request: record_canonical is not a string."),
        ...UNAUTHORIZED,
        ...BODY_ERRORS,
        ...ERASED,
        422: error("refused: the report says what to change. Nothing is stored."),
        503: error(
          "key_url_unreachable: with status waiting_for_key the record is parked and needs no further call; without, send it again. Or unavailable.",
          "Retry-After",
        ),
      },
    }),
    post(`file${name}s`, `/${kind}s`, {
      summary: `File up to 1,000 ${kind}s, one a line. Each line counts against the rate limit, and one bad line affects no other.`,
      takesToken: true,
      bodyType: NDJSON,
      answers: {
        200: {
          means: "A BulkLine for each line that is not empty, in order. Every 201 among them is on disk.",
          type: NDJSON,
        },
        400: error("bad_request: the body is a JSON array, or holds an indented record."),
        ...UNAUTHORIZED,
        408: BODY_ERRORS[408],
        413: error("too_large: the body is over 8 MiB or 1,000 lines."),
        ...UNAVAILABLE,
      },
    }),
    get(`get${name}Status`, `/${kind}/{sha}`, {
      summary: "Where the record stands. With Accept: text/html, its page.",
      answers: { 200: json("Status", "Filed or parked."), ...RECORD_ERRORS },
    }),
    get(`get${name}`, `/${kind}/{sha}.json`, {
      summary: "The record's exact bytes.",
      answers: {
        200: { means: "They hash to the address.", json: record },
        ...mayBePrivate,
        ...RECORD_ERRORS,
      },
    }),
    get(`get${name}Proof`, `/${kind}/{sha}.json.ots`, {
      summary: "The best OpenTimestamps proof so far.",
      answers: {
        200: { means: "A detached proof of the record's bytes.", type: "application/vnd.opentimestamps.v1" },
        404: error("not_found; or not_stamped_yet, with Retry-After."),
        ...UNAVAILABLE,
      },
    }),
    get(`get${name}Bundle`, `/${kind}/{sha}.bundle.json`, {
      summary: "All that an auditor needs, in one file.",
      parameters: ["pinned"],
      answers: { ...bundleAnswers, ...mayBePrivate },
    }),
    post(`claim${name}Bundle`, `/${kind}/{sha}.bundle.json`, {
      summary: "The bundle, for whoever shows the record. This is the only way to a private one.",
      parameters: ["pinned"],
      body: [...record, "Envelope"],
      answers: {
        ...bundleAnswers,
        400: error("bad_request."),
        403: error("private: the body is not this record."),
        ...BODY_ERRORS,
      },
    }),
    put(`put${name}PinnedFile`, `/${kind}/{sha}/pinned/{sha256}`, {
      summary: "Keep a file that the record pins. The service never fetches these itself.",
      parameters: holderProof,
      bodyType: OCTETS,
      answers: {
        200: json("PinnedFile", "It was already held for this record."),
        201: json("PinnedFile", "Stored."),
        ...RECORD_ERRORS,
        ...BODY_ERRORS,
        413: error("too_large: the file is over 1 MiB."),
        422: error("not_pinned, or hash_mismatch."),
      },
    }),
    get(`get${name}PinnedFile`, `/${kind}/{sha}/pinned/{sha256}`, {
      summary: "A pinned file's exact bytes, as a download.",
      answers: {
        200: { means: "They hash to sha256.", type: OCTETS, headers: ["Content-Disposition"] },
        ...mayBePrivate,
        ...RECORD_ERRORS,
        404: error("not_found: the record is not on file, or the file was not sent for it."),
      },
    }),
    post(`subscribeTo${name}`, `/${kind}/{sha}/subscriptions`, {
      summary:
        "Ask for a webhook (a WebhookEvent, signed as Standard Webhooks describes) whenever something happens to the record.",
      parameters: holderProof,
      body: ["SubscriptionRequest"],
      answers: {
        201: json("Subscription", "Subscribed. What has already happened is delivered at once."),
        400: error("bad_request: the body has no url."),
        ...RECORD_ERRORS,
        ...BODY_ERRORS,
        422: error("bad_url, or too_many_subscriptions."),
      },
    }),
  ];
}

export const OPERATIONS: Operation[] = [
  get("describeService", "/agreement", {
    summary: "What this service is: schemas, limits, calendars, network and log key.",
    answers: { 200: json("Service", "The description.") },
  }),
  ...operationsOn("agreement", "Agreement", ["AgreementV1", "AgreementV1_1"]),
  get("listAgreements", "/agreements", {
    summary: "Public records, newest first.",
    parameters: ["domain", "cursor"],
    answers: {
      200: json("Listing", "One page."),
      400: error("bad_request: the domain or cursor is malformed."),
      ...UNAVAILABLE,
    },
  }),
  get("getFeed", "/party/{party}/filings", {
    summary: "A party's own agreements, private ones too, and the statements about them.",
    parameters: ["cursor", "bundles", "Signature-Input", "Signature"],
    answers: {
      200: json("FeedPage", "One page."),
      400: error("bad_request: the domain or cursor is malformed."),
      401: error("bad_signature: the request is not signed by the key that the domain serves now."),
      503: error("key_url_unreachable, sealing_halted or unavailable.", "Retry-After"),
    },
  }),
  // A statement is read through the feed, or by showing it.
  ...operationsOn("statement", "Statement", ["Statement"]).filter(({ id }) => /^(file|claim)/.test(id)),
  ...operationsOn("receipt", "Receipt", ["Receipt"]),
  get("getMeasurerKey", "/conduct/key", {
    summary: "The key that signs this service's walks.",
    answers: {
      200: json("MeasurerKey", "It is not the log's key, and does not change with it."),
      ...UNAVAILABLE,
    },
  }),
  get("getWalk", "/conduct/{party}", {
    summary: "A signed walk of a domain. It is reused for a day, unless the key changes.",
    answers: {
      200: json("Walk", "The walk. Its verdict is FAIL if the key or the endpoint did not answer."),
      400: error("bad_request: the domain is malformed."),
      403: error("not_named: the domain's card does not name this service."),
      404: error("no_measurer: this service has no domain."),
      422: error("self_witness: that is this service's own host."),
      429: error("rate_limited.", "Retry-After"),
      502: error("walk_failed: the domain's card could not be fetched."),
      ...UNAVAILABLE,
    },
  }),
  get("getEarlierWalk", "/conduct/{party}/{walk}", {
    summary: "Any walk that this service has made.",
    answers: {
      200: json("Walk", "It never changes."),
      400: error("bad_request: the domain is malformed."),
      404: error("not_found."),
      ...UNAVAILABLE,
    },
  }),
  get("getCheckpoint", "/log/checkpoint", {
    summary: "The newest signed checkpoint, with the cosignatures that it has so far.",
    answers: { 200: { means: "A C2SP signed note.", type: "text/plain" }, ...UNAVAILABLE },
  }),
  get("getWitnessedCheckpoint", "/log/witnessed", {
    summary: "The newest checkpoint that a quorum of witnesses has cosigned.",
    answers: {
      200: { means: "A C2SP signed note.", type: "text/plain" },
      404: error("not_found: there is none."),
      ...UNAVAILABLE,
    },
  }),
  get("listLogKeys", "/log/keys", {
    summary: "Every key that the log has had, with the sizes that it signed.",
    answers: { 200: json("LogKeys", "Oldest first."), ...UNAVAILABLE },
  }),
  get("getLogKey", "/log/key", {
    summary: "The log's current verifier key.",
    answers: { ...UNAVAILABLE, 200: { means: "One line.", type: "text/plain" } },
  }),
  get("listErasures", "/log/erasures", {
    summary: "The tombstones of the records that the operator has erased.",
    parameters: ["cursor"],
    answers: {
      200: json("Erasures", "Up to 1,000."),
      400: error("bad_request: the cursor is malformed."),
      ...UNAVAILABLE,
    },
  }),
  get("getTile", "/log/tile/{tile}", {
    summary: "A tile of hashes, or of entries.",
    answers: { 200: { means: "It never changes.", type: OCTETS }, 404: error("not_found."), ...UNAVAILABLE },
  }),
  post("callMcp", "/mcp", {
    summary:
      "The MCP tools verify, get_status, get_bundle and submit, over streamable HTTP with no sessions. Each call counts against the rate limit.",
    takesToken: true,
    bodyType: "application/json",
    answers: {
      200: {
        means: "The JSON-RPC answer, as JSON or as an event stream, depending on the protocol's revision.",
        type: "text/event-stream",
      },
      403: { means: "The Origin header names another site.", type: "application/json" },
      408: BODY_ERRORS[408],
      413: error("too_large: the body is over 8 MiB."),
      ...UNAVAILABLE,
    },
  }),
  get("getSchema", "/schema/{name}", {
    summary: "A format's JSON Schema.",
    answers: { 200: { means: "Draft 2020-12.", type: "application/json" }, 404: error("not_found.") },
  }),
  get("getOpenApi", "/openapi.json", {
    summary: "This description.",
    answers: { 200: { means: "OpenAPI 3.1.", type: "application/json" } },
  }),
  get("getLiveness", "/healthz", {
    summary: "Whether the process runs.",
    answers: { 200: json("Health", "It does.") },
  }),
  get("getReadiness", "/readyz", {
    summary: "Whether it should be sent records.",
    answers: {
      200: json("Health", "It should."),
      503: error("unavailable, or sealing_halted.", "Retry-After"),
    },
  }),
  get("getMetrics", "/metrics", {
    summary: "Prometheus metrics.",
    answers: {
      200: { means: "The text format.", type: "text/plain" },
      404: error("not_found: the operator serves them on another port."),
    },
  }),
];
