import { toJsonSchemaDefs } from "@valibot/to-json-schema";
import type * as v from "valibot";
import { CONVERSION } from "./json-schemas.js";
import {
  type Answer,
  OPERATIONS,
  type Operation,
  PARAMETERS,
  parametersOf,
  SCHEMAS,
  type SchemaName,
} from "./operations.js";

const ADDRESS = "5d1f".repeat(16);
const FILE = "a93c".repeat(16);
const RECORD_URL = `https://records.example/agreement/${ADDRESS}`;
const TIME = "2026-10-01T09:30:02.417Z";
const HOOK = "https://buyer.example/hooks/chirograph";
const record = { canonical_sha256: ADDRESS, url: RECORD_URL };

/** One of each of the smaller documents. The hashes are made up. */
export const EXAMPLES: { [Name in SchemaName]?: v.InferInput<(typeof SCHEMAS)[Name]> } = {
  Status: {
    ...record,
    kind: "agreement",
    status: "pending_anchor",
    filed_at: TIME,
    log: { index: 41, size: 44 },
    calendars: [{ url: "https://calendar.example", state: "pending" }],
    bitcoin: null,
    links: {
      record: `${RECORD_URL}.json`,
      ots: `${RECORD_URL}.json.ots`,
      bundle: `${RECORD_URL}.bundle.json`,
    },
  },
  Error: { error: "rate_limited", why: "The limit is 600 requests a minute." },
  Listing: {
    agreements: [
      { ...record, status: "anchored", filed_at: TIME, parties: ["buyer.example", "seller.example"] },
    ],
    next: null,
  },
  FeedPage: { filings: [{ filed_at: TIME }], cursor: "41-9c0e5d1fa93c77b2", complete_until: TIME },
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

const referenceTo = (name: string) => `#/components/schemas/${name}`;

export function componentSchemas() {
  const schemas = toJsonSchemaDefs(SCHEMAS, {
    ...CONVERSION,
    overrideRef: ({ referenceId }) => referenceTo(referenceId),
  });
  for (const [name, example] of Object.entries(EXAMPLES))
    Object.assign(schemas[name as SchemaName], { examples: [example] });
  return schemas;
}

function jsonOf(names: SchemaName[]) {
  const references = names.map((name) => ({ $ref: referenceTo(name) }));
  return { "application/json": { schema: references.length === 1 ? references[0] : { anyOf: references } } };
}

const describeAnswer = ({ means, json, type = "", headers = [] }: Answer) => ({
  description: means,
  headers: Object.fromEntries(headers.map((name) => [name, { required: true, schema: { type: "string" } }])),
  content: json ? jsonOf(json) : { [type]: {} },
});

const describeOperation = (operation: Operation) => ({
  operationId: operation.id,
  summary: operation.summary,
  parameters: parametersOf(operation).map((name) => ({
    name,
    in: PARAMETERS[name]?.in,
    required: PARAMETERS[name]?.in === "path",
    description: PARAMETERS[name]?.means,
    schema: { type: "string" },
  })),
  ...(operation.body && { requestBody: { required: true, content: jsonOf(operation.body) } }),
  ...(operation.bodyType && { requestBody: { required: true, content: { [operation.bodyType]: {} } } }),
  ...(operation.takesToken && { security: [{}, { token: [] }] }),
  responses: Object.fromEntries(
    Object.entries(operation.answers).map(([status, answer]) => [status, describeAnswer(answer)]),
  ),
});

export function openApi(): object {
  const paths: Record<string, object> = {};
  for (const operation of OPERATIONS)
    paths[operation.path] = { ...paths[operation.path], [operation.method]: describeOperation(operation) };
  return {
    openapi: "3.1.0",
    info: {
      title: "Chirograph",
      version: "1",
      description:
        "Files co-signed agreements, statements about them and Symbolon receipts, and anchors them to Bitcoin. Clients must tolerate members and statuses that they do not know.",
      license: { name: "Apache-2.0", identifier: "Apache-2.0" },
    },
    servers: [{ url: "." }],
    paths,
    webhooks: {
      recordEvent: {
        post: {
          summary: "Sent to a subscription's URL, and signed as Standard Webhooks describes.",
          requestBody: { required: true, content: jsonOf(["WebhookEvent"]) },
          responses: { "2XX": { description: "Received." }, 410: { description: "Ends the subscription." } },
        },
      },
    },
    components: {
      schemas: componentSchemas(),
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
    },
  };
}
