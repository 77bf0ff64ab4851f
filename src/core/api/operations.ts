// Every route, as data. OpenAPI and the reference page are both made from this list.

import type { Kind } from "../records/format.js";
import { formatOf } from "../records/kinds.js";
import {
  AgreementReportShape,
  EnvelopeShape,
  ErrorShape,
  HealthShape,
  ListingShape,
  ReceiptReportShape,
  ServiceShape,
  StatusShape,
} from "./documents.js";
import { FORMATS } from "./json-schemas.js";

export const SCHEMAS = {
  Status: StatusShape,
  Error: ErrorShape,
  AgreementReport: AgreementReportShape,
  ReceiptReport: ReceiptReportShape,
  Listing: ListingShape,
  Service: ServiceShape,
  Health: HealthShape,
  Envelope: EnvelopeShape,
  Bundle: FORMATS.bundle,
  AgreementV1: FORMATS["agreement-v1"],
  AgreementV1_1: FORMATS["agreement-v1.1"],
  Receipt: FORMATS["symbolon-receipt"],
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
  method: "get" | "post";
  path: string;
  summary: string;
  body?: SchemaName[];
  answers: Record<number, Answer>;
}

export const PARAMETERS: Record<string, { in: "path" | "query"; means: string }> = {
  sha: { in: "path", means: "The record's address, in hex of either case." },
  tile: { in: "path", means: "A C2SP tile path, such as 0/x001/234.p/56 or entries/000." },
  name: { in: "path", means: "A file of schema/, such as bundle.schema.json." },
  domain: { in: "query", means: "Only records with this party." },
  cursor: { in: "query", means: "The next member of the page before." },
};

export const parametersOf = ({ id, path }: Operation): string[] =>
  id === "listAgreements"
    ? ["domain", "cursor"]
    : [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => name ?? "");

const error = (means: string, ...headers: string[]): Answer => ({ means, json: ["Error"], headers });
const UNAVAILABLE = {
  503: error("unavailable: the database is down, or the service is overloaded.", "Retry-After"),
};
const PRIVATE = { 403: error("private: its parties did not publish it.") };
const BODY_ERRORS = {
  408: error("slow_body: the body did not arrive in time."),
  413: error("too_large: the body is over 256 KiB."),
  429: error("rate_limited.", "Retry-After"),
};
const OCTETS = "application/octet-stream";

function operationsOn(kind: Kind, name: string, record: SchemaName[]): Operation[] {
  const mayBePrivate: Operation["answers"] = formatOf(kind).hasPublication ? PRIVATE : {};
  const bundleAnswers = {
    200: { means: "The bundle, as it stands now.", json: ["Bundle"] } satisfies Answer,
    404: error("not_found; or not_sealed_yet, with Retry-After."),
    ...UNAVAILABLE,
  };
  return [
    {
      id: `file${name}`,
      method: "post",
      path: `/${kind}`,
      summary: `File a signed ${kind}. Nobody is authenticated: the signatures speak. Sending it twice is safe.`,
      body: [...record, "Envelope"],
      answers: {
        200: {
          means: "Already on file: the first filing, with dedup true.",
          json: ["Status"],
          headers: ["Location"],
        },
        201: { means: "Filed, and on disk.", json: ["Status"], headers: ["Location"] },
        400: error("bad_request: record_canonical is not a string."),
        ...BODY_ERRORS,
        422: error("refused: the report says what to change. Nothing is stored."),
        503: error(
          "key_url_unreachable: with status waiting_for_key the record is parked and needs no further call; without, send it again. Or unavailable.",
          "Retry-After",
        ),
      },
    },
    {
      id: `get${name}Status`,
      method: "get",
      path: `/${kind}/{sha}`,
      summary: "Where the record stands. With Accept: text/html, its page.",
      answers: {
        200: { means: "Filed or parked.", json: ["Status"] },
        404: error("not_found."),
        ...UNAVAILABLE,
      },
    },
    {
      id: `get${name}`,
      method: "get",
      path: `/${kind}/{sha}.json`,
      summary: "The record's exact bytes.",
      answers: {
        200: { means: "They hash to the address.", json: record },
        ...mayBePrivate,
        404: error("not_found."),
        ...UNAVAILABLE,
      },
    },
    {
      id: `get${name}Proof`,
      method: "get",
      path: `/${kind}/{sha}.json.ots`,
      summary: "The best OpenTimestamps proof so far.",
      answers: {
        200: { means: "A detached proof of the record's bytes.", type: "application/vnd.opentimestamps.v1" },
        404: error("not_found; or not_stamped_yet, with Retry-After."),
        ...UNAVAILABLE,
      },
    },
    {
      id: `get${name}Bundle`,
      method: "get",
      path: `/${kind}/{sha}.bundle.json`,
      summary: "All that an auditor needs, in one file.",
      answers: { ...bundleAnswers, ...mayBePrivate },
    },
    {
      id: `claim${name}Bundle`,
      method: "post",
      path: `/${kind}/{sha}.bundle.json`,
      summary: "The bundle, for whoever shows the record. This is the only way to a private one.",
      body: [...record, "Envelope"],
      answers: {
        ...bundleAnswers,
        400: error("bad_request."),
        403: error("private: the body is not this record."),
        ...BODY_ERRORS,
      },
    },
  ];
}

const get = (id: string, path: string, summary: string, answers: Operation["answers"]): Operation => ({
  id,
  method: "get",
  path,
  summary,
  answers,
});

export const OPERATIONS: Operation[] = [
  get(
    "describeService",
    "/agreement",
    "What this service is: schemas, limits, calendars, network and log key.",
    { 200: { means: "The description.", json: ["Service"] } },
  ),
  ...operationsOn("agreement", "Agreement", ["AgreementV1", "AgreementV1_1"]),
  get("listAgreements", "/agreements", "Public records, newest first.", {
    200: { means: "One page.", json: ["Listing"] },
    400: error("bad_request: the domain or cursor is malformed."),
    ...UNAVAILABLE,
  }),
  ...operationsOn("receipt", "Receipt", ["Receipt"]),
  get("getCheckpoint", "/log/checkpoint", "The latest signed checkpoint.", {
    200: { means: "A C2SP signed note.", type: "text/plain" },
    ...UNAVAILABLE,
  }),
  get("getLogKey", "/log/key", "The log's verifier key.", {
    200: { means: "One line.", type: "text/plain" },
  }),
  get("getTile", "/log/tile/{tile}", "A tile of hashes, or of entries.", {
    200: { means: "It never changes.", type: OCTETS },
    404: error("not_found."),
    ...UNAVAILABLE,
  }),
  get("getSchema", "/schema/{name}", "A format's JSON Schema.", {
    200: { means: "Draft 2020-12.", type: "application/json" },
    404: error("not_found."),
  }),
  get("getOpenApi", "/openapi.json", "This description.", {
    200: { means: "OpenAPI 3.1.", type: "application/json" },
  }),
  get("getLiveness", "/healthz", "Whether the process runs.", {
    200: { means: "It does.", json: ["Health"] },
  }),
  get("getReadiness", "/readyz", "Whether it should be sent records.", {
    200: { means: "It should.", json: ["Health"] },
    503: error("unavailable, or sealing_halted.", "Retry-After"),
  }),
  get("getMetrics", "/metrics", "Prometheus metrics.", {
    200: { means: "The text format.", type: "text/plain" },
  }),
];
