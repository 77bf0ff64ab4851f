import { expect, test } from "vitest";
import { readJson } from "../../../src/core/base/json.js";
import { V1, V1_1 } from "../../../src/core/records/agreement/canonical.js";
import { describeAgreement } from "../../../src/core/records/agreement/describe.js";
import { priceInWords, timeInWords } from "../../../src/core/records/description.js";

const described = (schema, terms) => describeAgreement(readJson(JSON.stringify({ schema, terms })));
const minor = (units, scale, currency = "EUR") => ({
  amount_minor_units: units,
  minor_unit_scale: scale,
  currency,
});

test.each([
  [V1_1, minor(1_248_000, 2), "EUR 12,480.00"],
  [V1_1, minor(5, 3, "BHD"), "BHD 0.005"],
  [V1_1, minor(1_200_000, 0, "JPY"), "JPY 1,200,000"],
  [V1_1, minor(Number.MAX_SAFE_INTEGER, 2), "EUR 90,071,992,547,409.91"],
  [V1_1, { ...minor(100, 2), amount: "9999" }, "EUR 1.00"],
  [V1_1, { currency: "EUR", fee_basis: "by the hour", amount: "9999" }, undefined],
  [V1_1, { consideration: "none" }, undefined],
  [V1, { ...minor(100, 2), amount: "12480.00" }, "EUR 12,480.00"],
  [V1, { ...minor(100, 2), fee_basis: "by the hour" }, undefined],
  [V1, { amount: 1480.5, currency: "USD" }, "USD 1,480.5"],
  [V1, { amount: "12.480,00", currency: "EUR" }, undefined],
  [V1, { amount: "480", currency: "EUR cents" }, undefined],
  [V1, { amount: { most: 5 }, currency: "EUR" }, undefined],
])("the price under %s of %j is %s", (schema, terms, expected) => {
  const { price } = described(schema, terms);
  expect(price && priceInWords(price)).toBe(expected);
});

test("quotes an amount that is no plain figure, and a fee's basis", () => {
  expect(described(V1, { amount: "12.480,00", currency: "EUR" }).answers.howMuch.quotation).toBe(
    "12.480,00 EUR",
  );
  expect(described(V1_1, { ...minor(1, 0), fee_basis: "per page" }).answers.howMuch.quotation).toBe(
    "per page",
  );
});

test("lists the signed terms and no others, and no name can pass for another", () => {
  const terms = { ...minor(100, 2), "amount minor units": 7, "a › b": 1, a: { b: 2 } };
  expect(described(V1_1, terms).sections[0].rows).toEqual([
    ["amount minor units", "100"],
    ["minor unit scale", "2"],
    ["currency", "EUR"],
    ['"amount minor units"', "7"],
    ['"a › b"', "1"],
    ["a › b", "2"],
  ]);
});

test.each([
  ["2026-10-01T09:30:00Z", "1 October 2026, 09:30:00 UTC"],
  ["2027-01-01T00:30:05.25+02:00", "31 December 2026, 22:30:05 UTC"],
  ["2016-12-31T23:59:60Z", "31 December 2016, 23:59:60 UTC"],
])("%s reads as %s", (time, words) => {
  expect(timeInWords(time)).toBe(words);
});
