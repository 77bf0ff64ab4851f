import { readdirSync, readFileSync } from "node:fs";
import Ajv from "ajv/dist/2020.js";
import * as v from "valibot";
import { expect, test } from "vitest";
import { REFUSALS } from "../../../src/core/api/codes.js";
import { jsonSchemas } from "../../../src/core/api/json-schemas.js";
import { EXAMPLES, openApi } from "../../../src/core/api/openapi.js";
import { SCHEMAS } from "../../../src/core/api/operations.js";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { newAgent, sampleAgreement } from "../../../src/sandbox/samples.js";
import { example, ROOT } from "../../support/examples.js";

const stored = (name) => JSON.parse(readFileSync(`${ROOT}schema/${name}`, "utf8"));
const ajv = new Ajv({ strict: true });
const validator = (name) =>
  ajv.getSchema(name) ?? ajv.addSchema(stored(`${name}.schema.json`), name).getSchema(name);

test("schema/ is what `npm run schema` writes", () => {
  const generated = JSON.parse(
    JSON.stringify({ ...Object.fromEntries(jsonSchemas()), "openapi.json": openApi() }),
  );
  expect(Object.fromEntries(readdirSync(`${ROOT}schema`).map((name) => [name, stored(name)]))).toEqual(
    generated,
  );
});

test("Ajv compiles every schema in strict mode", () => {
  for (const name of jsonSchemas().keys())
    expect(validator(name.replace(".schema.json", ""))(null)).toBe(false);
});

test.each([
  [
    "agreement-v1",
    await sampleAgreement(newAgent("a.example"), newAgent("b.example"), { schema: V1 }),
    ['"payer"', '"buyer"'],
  ],
  ["agreement-v1.1", example("agreement/agreement.json"), ['"basis":"none"', '"basis":"none","percent":2']],
  ["agreement-v1.1", example("agreement/agreement.json"), ['"minor_unit_scale":2', '"minor_unit_scale":5']],
  ["bundle", example("agreement/agreement.bundle.json"), ['"regtest"', '"testnet"']],
  ["filing-note", JSON.parse(example("agreement/agreement.bundle.json")).note, ['"salt":"', '"salt":"0']],
  ["symbolon-receipt", example("receipts/redeemed.json"), ['"150.00"', '"0.00"']],
  ["symbolon-receipt", example("receipts/redeemed.json"), ['"Q-118"', "{}"]],
  ["symbolon-receipt", example("receipts/redeemed.json"), ["customer-2041", "x".repeat(129)]],
  ["symbolon-keys", example("receipts/symbolon.json"), ['"alg"', '"use": "sig", "alg"']],
])("%s takes ours, and not a spoilt one (%#)", (name, text, [from, to]) => {
  const validate = validator(name);
  expect([validate(JSON.parse(text)), validate(JSON.parse(text.replace(from, to)))]).toEqual([true, false]);
});

test("the record schemas have the price and publication, and OpenAPI explains every refusal", () => {
  const [v1, v1_1] = ["v1", "v1.1"].map((name) => stored(`agreement-${name}.schema.json`).properties);
  expect(Object.keys({ ...v1, ...v1.terms.properties })).toEqual(
    expect.arrayContaining(["amount", "fee_basis", "publication"]),
  );
  expect(Object.keys({ ...v1_1, ...v1_1.terms.properties })).toEqual(
    expect.arrayContaining(["amount_minor_units", "minor_unit_scale", "fee_basis", "publication"]),
  );
  const { description } =
    stored("openapi.json").components.schemas.AgreementReport.properties.refusals.items.properties.code;
  expect(description.match(/(?<=^- `)\w+/gm)).toEqual(Object.keys(REFUSALS));
});

test("every example fits its schema", () => {
  for (const [name, document] of Object.entries(EXAMPLES))
    expect([name, v.is(SCHEMAS[name], document)]).toEqual([name, true]);
});
