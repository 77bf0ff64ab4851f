import type { JsonSchema } from "@valibot/to-json-schema";
import { html } from "hono/html";
import { jsonSchemas } from "../../core/api/json-schemas.js";
import { componentSchemas } from "../../core/api/openapi.js";
import {
  type Answer,
  OPERATIONS,
  type Operation,
  PARAMETERS,
  parametersOf,
} from "../../core/api/operations.js";
import type { Page } from "../../core/report/html/layout.js";
import type { Html } from "../../core/report/html/text.js";

const schemaLinks = (names: string[]) =>
  names.map((name, i) => html`${i > 0 && " or "}<a href="#${name}">${name}</a>`);
const row = (name: string, text: Html | string) => html`<dt><code>${name}</code></dt><dd>${text}</dd>`;
const answerRow = ([status, { means, json, type }]: [string, Answer]) =>
  row(status, html`${means} <span class="faint">${json ? schemaLinks(json) : type}</span>`);

const operationPart = (operation: Operation) => html`<section class="route">
  <h3 id="${operation.id}"><code>${operation.method.toUpperCase()} ${operation.path}</code></h3>
  <p>${operation.summary}</p>
  <dl>
    ${parametersOf(operation).map((name) => row(name, PARAMETERS[name]?.means ?? ""))}
    ${operation.body && row("body", html`${schemaLinks(operation.body)}`)}
    ${Object.entries(operation.answers).map(answerRow)}
  </dl></section>`;

function typeOf(schema: JsonSchema | boolean | undefined): string {
  if (typeof schema !== "object") return "any";
  if (schema.$ref) return schema.$ref.split("/").at(-1) ?? "";
  if (schema.const !== undefined) return JSON.stringify(schema.const);
  const options = schema.enum?.map((option) => JSON.stringify(option)) ?? schema.anyOf?.map(typeOf);
  if (options) return [...new Set(options)].join(" | ");
  if (schema.type === "array" && !Array.isArray(schema.items)) return `[${typeOf(schema.items)}]`;
  return schema.properties ? `{${Object.keys(schema.properties).join(", ")}}` : String(schema.type ?? "any");
}

const schemaPart = ([name, { properties = {}, required = [] }]: [string, JsonSchema]) => html`
  <h3 id="${name}">${name}</h3>
  <dl>${Object.entries(properties).map(([member, schema]) =>
    row(
      `${member}${required.includes(member) ? "" : "?"}`,
      html`<code>${typeOf(schema)}</code><br>${typeof schema === "object" && schema.description}`,
    ),
  )}</dl>`;

export function apiPage(root: string): Page {
  const body = html`
    <h1>HTTP API</h1>
    <p class="lede">The same description, for programs: <a href="${root}/openapi.json">openapi.json</a>.</p>
    <p>Any origin may call it. Clients must tolerate members and statuses that they do not know.
      The formats have JSON Schemas: ${[...jsonSchemas().keys()].map((name, i) => html`${i > 0 && ", "}<a href="${root}/schema/${name}">${name.replace(".schema.json", "")}</a>`)}.</p>
    <h2>Routes</h2>
    <ul class="contents">${OPERATIONS.map(({ id, method, path }) => html`<li><a href="#${id}"><code>${method.toUpperCase()} ${path}</code></a></li>`)}</ul>
    ${OPERATIONS.map(operationPart)}
    <h2>Documents</h2>
    <p>A member marked ? may be absent.</p>
    ${Object.entries(componentSchemas()).map(schemaPart)}`;
  return { title: "HTTP API", body };
}
