// The API reference. It is made from the same data as openapi.json.

import type { JsonSchema } from "@valibot/to-json-schema";
import { html } from "hono/html";
import { ERRORS, FINDINGS, REFUSALS } from "../../core/api/codes.js";
import { jsonSchemas } from "../../core/api/json-schemas.js";
import { componentSchemas } from "../../core/api/openapi.js";
import {
  type Answer,
  OPERATIONS,
  type Operation,
  PARAMETERS,
  parametersOf,
} from "../../core/api/operations.js";
import type { Page } from "../../render/html/layout.js";
import type { Html } from "../../render/html/text.js";
import { apiGuide } from "./api-guide.js";

const CHAPTERS = {
  guide: "Sign and file an agreement",
  routes: "Routes",
  codes: "Codes",
  documents: "Documents",
};

const schemaLinks = (names: string[]) =>
  names.map((name, i) => html`${i > 0 && " or "}<a href="#${name}">${name}</a>`);
const row = (name: string, text: Html | string) => html`<dt><code>${name}</code></dt><dd>${text}</dd>`;
const answerRow = ([status, { means, json, type }]: [string, Answer]) =>
  row(status, html`${means} <span class="faint">${json ? schemaLinks(json) : type}</span>`);
const parameterRow = (name: string) =>
  row(name, html`${PARAMETERS[name]?.means} <span class="faint">In the ${PARAMETERS[name]?.in}.</span>`);

const operationPart = (operation: Operation) => html`<section class="route">
  <h3 id="${operation.id}"><code>${operation.method.toUpperCase()} ${operation.path}</code></h3>
  <p>${operation.summary}</p>
  <dl>
    ${parametersOf(operation).map(parameterRow)}
    ${operation.takesToken && row("Authorization", "Bearer, and a token from the operator. Only some services require one.")}
    ${operation.body && row("body", html`${schemaLinks(operation.body)}`)}
    ${operation.bodyType && row("body", operation.bodyType)}
    ${Object.entries(operation.answers).map(answerRow)}
  </dl></section>`;

const codesPart = (id: string, title: string, where: string, meanings: Record<string, string>) =>
  html`<h3 id="${id}">${title}</h3><p>${where}</p><dl class="members">${Object.entries(meanings).map(([code, means]) => row(code, means))}</dl>`;

type Schema = JsonSchema | boolean | undefined;

function typeOf(schema: Schema): string {
  if (typeof schema !== "object") return "any";
  if (schema.$ref) return schema.$ref.split("/").at(-1) ?? "";
  if (schema.const !== undefined) return JSON.stringify(schema.const);
  const options = schema.enum?.map((option) => JSON.stringify(option)) ?? schema.anyOf?.map(typeOf);
  if (options) return [...new Set(options)].join(" | ");
  if (schema.type === "array" && !Array.isArray(schema.items)) return `[${typeOf(schema.items)}]`;
  return String(schema.type ?? "any");
}

function descriptionOf(schema: Schema): string | undefined {
  return typeof schema === "object" ? (schema.description ?? descriptionOf(schema.anyOf?.[0])) : undefined;
}

/** A row for each member at any depth, named by its path, as in parties[].domain. */
function memberRows(schema: Schema, path = ""): Html[] {
  if (typeof schema !== "object") return [];
  const { properties = {}, required = [], anyOf = [], items } = schema;
  return [
    ...anyOf.flatMap((option) => memberRows(option, path)),
    ...(Array.isArray(items) ? [] : memberRows(items, `${path}[]`)),
    ...Object.entries(properties).flatMap(([name, member]) => {
      const own = path ? `${path}.${name}` : name;
      const text = html`<code class="faint">${typeOf(member)}</code> ${descriptionOf(member)}`;
      return [row(`${own}${required.includes(name) ? "" : "?"}`, text), ...memberRows(member, own)];
    }),
  ];
}

const documentPart = ([name, schema]: [string, JsonSchema]) => html`
  <h3 id="${name}">${name}</h3>
  <dl class="members">${memberRows(schema)}</dl>
  ${Array.isArray(schema.examples) && schema.examples.map((example) => html`<pre tabindex="0">${JSON.stringify(example, null, 2)}</pre>`)}`;

export function apiPage(root: string, publicUrl: string): Page {
  const schemaFiles = [...jsonSchemas().keys()].map(
    (name, i) =>
      html`${i > 0 && ", "}<a href="${root}/schema/${name}">${name.replace(".schema.json", "")}</a>`,
  );
  const body = html`
    <h1>HTTP API</h1>
    <p class="lede">How to file a record and fetch its evidence. Programs can read the same in <a href="${root}/openapi.json">openapi.json</a>.</p>
    <p>Any origin may call the API. Clients must tolerate members and statuses that they do not know.</p>
    <ul class="contents">${Object.entries(CHAPTERS).map(([id, title]) => html`<li><a href="#${id}">${title}</a></li>`)}</ul>
    ${apiGuide(publicUrl)}
    <h2 id="routes">Routes</h2>
    <ul class="contents">${OPERATIONS.map(({ id, method, path }) => html`<li><a href="#${id}"><code>${method.toUpperCase()} ${path}</code></a></li>`)}</ul>
    ${OPERATIONS.map(operationPart)}
    <h2 id="codes">Codes</h2>
    ${codesPart("errors", "Errors", "Any answer that is not a success has one of these as its error.", ERRORS)}
    ${codesPart("refusals", "Refusals", "The reasons for refusing an agreement. A report lists all that apply.", REFUSALS)}
    ${codesPart("findings", "Findings", "Things worth knowing about an agreement. They never change its verdict.", FINDINGS)}
    <h2 id="documents">Documents</h2>
    <p>A member marked ? may be absent. The formats also have JSON Schemas: ${schemaFiles}.</p>
    ${Object.entries(componentSchemas()).map(documentPart)}`;
  return { title: "HTTP API", body };
}
