import { readdirSync, readFileSync } from "node:fs";
import Ajv from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { jsonSchemas } from "../../../src/core/api/json-schemas.js";
import { openApi } from "../../../src/core/api/openapi.js";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { newAgent, sampleAgreement } from "../../../src/sandbox/samples.js";
import { example, ROOT } from "../../support/examples.js";

const stored = (name) => JSON.parse(readFileSync(`${ROOT}schema/${name}`, "utf8"));
const validator = (name) => new Ajv({ strict: true }).compile(stored(`${name}.schema.json`));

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
