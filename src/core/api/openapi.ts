import { toJsonSchemaDefs } from "@valibot/to-json-schema";
import { EXAMPLES } from "./examples.js";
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
        "Files co-signed agreements and Symbolon receipts, and anchors them to Bitcoin. Clients must tolerate members and statuses that they do not know.",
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
